"""Running the `stomach-ssm` command in the test process."""

from stomach_ssm.cli.main import main


def run_command(*arguments):
    """Run the command with `arguments` converted to strings, and return its exit status."""
    return main([str(argument) for argument in arguments])
