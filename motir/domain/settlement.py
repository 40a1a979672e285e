"""What becomes of a queued job once a worker lets go of it."""

from enum import IntEnum, auto

import msgspec

from motir.domain.job_spec import JobSpec
from motir.domain.retry import retry_delay
from motir.domain.run import Claim
from motir.domain.states import JobState, RunStatus

# How long a payload that does not fit waits for code that it does fit.
UNFIT_PATIENCE = 3600.0


class Ending(IntEnum):
    """Why a worker lets go of a claim."""

    SUCCEEDED = auto()
    FAILED = auto()
    ABORTED = auto()
    TIMED_OUT = auto()
    CANCELLED = auto()
    LOST = auto()  # its worker or process died
    DRAINED = auto()  # stopped at the drain limit
    BYSTANDER = auto()  # its process died, perhaps for another job's sake
    UNSTARTED = auto()
    UNFIT = auto()  # the payload does not fit this code
    EXPIRED = auto()  # past its schedule's max_delay
    UNLIMITED = auto()  # enqueued by code that did not know the job's limits


class Outcome(msgspec.Struct, array_like=True, gc=False):
    """How an attempt went. Its times are on the monotonic clock, and `result` is JSON."""

    ending: Ending
    started: float = 0.0
    finished: float = 0.0
    error: str | None = None
    result: str | None = None
    retry_after: float | None = None


class Verdict(msgspec.Struct, frozen=True, gc=False):
    """The job's next state, and the ledger's word for the attempt if there was one."""

    state: JobState
    status: RunStatus | None = None
    delay: float | None = None
    refund: bool = False
    alone: bool = False
    unfit: bool = False
    limit_by: str | None = None


SUCCESS = Verdict(JobState.SUCCEEDED, RunStatus.SUCCEEDED)

Settlement = tuple[Claim, Outcome, Verdict]


def screen(claim: Claim, spec: JobSpec) -> Ending | None:
    """Why a job that was just claimed must not start, if it must not."""
    if claim.expired:
        return Ending.EXPIRED
    return Ending.UNLIMITED if claim.limit_key is None and spec.defaults.limit_by is not None else None


def judge(claim: Claim, outcome: Outcome, spec: JobSpec | None) -> Verdict:
    """`spec` is None when a worker reaps a job that it does not know."""
    ending = outcome.ending
    if ending is Ending.SUCCEEDED:
        return SUCCESS
    spent = claim.attempt >= claim.max_attempts
    match ending:
        case Ending.FAILED | Ending.ABORTED | Ending.TIMED_OUT:
            status = RunStatus.TIMED_OUT if ending is Ending.TIMED_OUT else RunStatus.FAILED
            if spent or ending is Ending.ABORTED:
                return Verdict(JobState.DEAD, status)
            delay = outcome.retry_after
            if delay is None:
                delay = retry_delay(spec.backoff, claim.attempt) if spec else 0.0
            return Verdict(JobState.PENDING, status, delay)
        case Ending.LOST:
            return Verdict(JobState.DEAD if spent else JobState.PENDING, RunStatus.LOST, alone=True)
        case Ending.DRAINED | Ending.BYSTANDER:
            if claim.max_attempts == 1:
                return Verdict(JobState.DEAD, RunStatus.INTERRUPTED)
            suspect = ending is Ending.BYSTANDER
            return Verdict(JobState.PENDING, RunStatus.INTERRUPTED, refund=True, alone=suspect)
        case Ending.CANCELLED:
            return Verdict(JobState.CANCELLED, RunStatus.CANCELLED)
        case Ending.EXPIRED:
            return Verdict(JobState.CANCELLED, refund=True)
        case Ending.UNFIT:
            waited = claim.unfit_for or 0.0
            if waited >= UNFIT_PATIENCE:
                return Verdict(JobState.DEAD, RunStatus.FAILED)
            return Verdict(JobState.PENDING, None, min(max(waited, 1.0), 60.0), refund=True, unfit=True)
        case Ending.UNLIMITED:
            return Verdict(JobState.PENDING, refund=True, limit_by=spec.defaults.limit_by if spec else None)
        case Ending.UNSTARTED:
            return Verdict(JobState.PENDING, refund=True)
