from tests.cli.terminal import cli, offline  # noqa: F401
