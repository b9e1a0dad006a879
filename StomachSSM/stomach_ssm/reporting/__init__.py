"""Result files and HTML reports of fits, sleeve plans and comparisons."""
