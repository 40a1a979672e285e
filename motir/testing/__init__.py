"""A kit for the application's own tests."""

from motir.testing.clock import FakeClock

__all__ = ["FakeClock"]
