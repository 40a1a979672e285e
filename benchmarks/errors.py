"""The harness's own error."""


class BenchmarkError(Exception):
    """A measurement could not be taken, or would not be a fair one."""
