"""Asking the routing predicate, and remembering since when it has said yes."""

from datetime import datetime

from motir.domain.errors import RoutingNotConfigured
from motir.domain.registry import Registry
from motir.domain.routing import Routing, is_configured, route_all, routed_command, routed_to_engine


class RouteWatch:
    """After `ask`, each job is in one of `since`, `unrouted` and `errors`."""

    def __init__(self, routing: Routing | None, registry: Registry) -> None:
        self.since: dict[str, datetime] = {}
        self.unrouted: list[str] = []
        self.errors: dict[str, Exception] = {}
        self._routing = routing
        # Outlasts a spell of errors, which is no sign that the job went back to the other scheduler.
        self._first_yes: dict[str, datetime] = {}
        self._job_ids = list(registry.jobs)
        self._commands = registry.commands

    def ask(self, now: datetime) -> None:
        if self._routing is route_all and self.since and not self._commands:
            return
        self.since, self.unrouted, self.errors = {}, [], {}
        for job_id in self._job_ids:
            routing = routed_command if job_id in self._commands else self._routing
            try:
                if not is_configured(routing):
                    # Nobody said that another scheduler has this job, so health must not excuse it.
                    self.errors[job_id] = RoutingNotConfigured()
                elif (routing or routed_to_engine)(job_id):
                    self.since[job_id] = self._first_yes.setdefault(job_id, now)
                else:
                    self.unrouted.append(job_id)
                    self._first_yes.pop(job_id, None)
            except Exception as error:
                self.errors[job_id] = error

    def routed_from(self, job_id: str, unrouted_at: datetime | None) -> datetime | None:
        """Earlier fires were the other scheduler's, since this one did not route the job then either."""
        return unrouted_at and min(unrouted_at, self.since[job_id])
