"""Types and utilities that every layer uses: errors, findings, arrays and parallel execution."""
