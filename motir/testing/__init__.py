"""A kit for the application's own tests.

All but FakeClock load when they are first used: every pytest run imports this package for its plugin,
and only the factories need factory-boy.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from motir.testing.clock import FakeClock as FakeClock

_HOMES = {
    "Kit": "kit",
    "JobQueueFactory": "factories",
    "JobRunFactory": "factories",
    "ScheduledJobDefinitionFactory": "factories",
}

if TYPE_CHECKING:
    from motir.testing.factories import JobQueueFactory as JobQueueFactory
    from motir.testing.factories import JobRunFactory as JobRunFactory
    from motir.testing.factories import ScheduledJobDefinitionFactory as ScheduledJobDefinitionFactory
    from motir.testing.kit import Kit as Kit
else:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
