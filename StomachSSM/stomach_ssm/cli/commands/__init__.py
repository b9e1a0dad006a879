"""One module per subcommand, each listed in `cli.parser`.

A module's `register_command` declares the arguments and the handler, which returns the exit status.
Handlers import the library inside their body, so that `--help` imports no numeric package.
"""
