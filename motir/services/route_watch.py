"""Asking the routing predicate, and remembering since when it has said yes."""

from collections.abc import Iterable
from datetime import datetime

from motir.domain.errors import RoutingNotConfigured
from motir.domain.routing import Routing, is_configured, route_all, routed_to_engine


class RouteWatch:
    """After `ask`, each job is in one of `since`, `unrouted` and `errors`."""

    def __init__(self, routing: Routing | None, job_ids: Iterable[str]) -> None:
        self.since: dict[str, datetime] = {}
        self.unrouted: list[str] = []
        self.errors: dict[str, Exception] = {}
        self._routing = routing
        self._job_ids = list(job_ids)

    def ask(self, now: datetime) -> None:
        if self._routing is route_all and self.since:
            return
        before, self.since, self.unrouted, self.errors = self.since, {}, [], {}
        if not is_configured(self._routing):
            # Nobody said that another scheduler has these jobs, so health must not excuse them.
            self.errors = dict.fromkeys(self._job_ids, RoutingNotConfigured())
            return
        for job_id in self._job_ids:
            try:
                if (self._routing or routed_to_engine)(job_id):
                    self.since[job_id] = before.get(job_id, now)
                else:
                    self.unrouted.append(job_id)
            except Exception as error:
                self.errors[job_id] = error

    def routed_from(self, job_id: str, unrouted_at: datetime | None) -> datetime | None:
        """Earlier fires were the other scheduler's, since this one did not route the job then either."""
        return unrouted_at and min(unrouted_at, self.since[job_id])
