import pytest

from motir.worker import contact

LEASE = 3


@pytest.fixture
def time(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(contact, "monotonic", lambda: now[0])
    return now


def renew_for_a_lease(subject, time):
    for _ in range(3):
        assert not subject.is_steady
        time[0] += LEASE / 3
        subject.renewed()
    assert subject.is_steady


def test_a_worker_that_wakes_from_a_freeze_judges_nobody_even_before_it_renews(time):
    subject = contact.Contact(LEASE)
    renew_for_a_lease(subject, time)
    time[0] += 2 * LEASE
    assert not subject.is_steady
    subject.renewed()
    renew_for_a_lease(subject, time)


def test_retries_stay_within_a_third_of_the_lease_and_restart_the_wait_to_reap(time):
    subject = contact.Contact(LEASE)
    renew_for_a_lease(subject, time)
    for _ in range(2000):
        subject.failed(OSError("down"))
        assert 0 < subject.retry_at - time[0] <= LEASE / 3
    subject.renewed()
    subject.worked()
    renew_for_a_lease(subject, time)
