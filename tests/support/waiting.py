"""Waiting on a condition, in place of sleeping."""

import inspect
import time

import pytest


def eventually(condition, timeout=20.0, *, interval=0.02):
    """Call `condition` until it returns something true, and return that. Fails the test on timeout."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"Still {value!r} after {timeout} s: {_describe(condition)}")
        time.sleep(interval)
    return value


def _describe(condition):
    return inspect.getsource(condition).strip() if inspect.isfunction(condition) else repr(condition)
