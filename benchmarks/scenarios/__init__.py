"""Every scenario, one family to a module."""

from benchmarks.scenarios import (
    drain,
    enqueue,
    fires,
    history,
    idle,
    latency,
    operations,
    pages,
    transactions,
)

SCENARIOS = {
    scenario.name: scenario
    for family in (drain, enqueue, latency, fires, idle, history, operations, pages, transactions)
    for scenario in family.SCENARIOS
}
