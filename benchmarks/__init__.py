"""Times motir beside its peers on one PostgreSQL. See `python -m benchmarks --help`."""
