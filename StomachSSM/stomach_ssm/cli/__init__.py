"""The `stomach-ssm` command."""
