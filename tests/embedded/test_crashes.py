import os
import signal
import subprocess
from contextlib import closing

import psycopg2
import pytest

from motir.domain.errors import DatabaseUnavailable
from motir.embedded import EmbeddedServer, find_url
from motir.embedded.binaries import find_binaries
from motir.embedded.cluster import Cluster
from tests.support.databases import execute
from tests.support.waiting import eventually


def pid_file(directory):
    return directory / "postgres/data/postmaster.pid"


def server_pid(directory):
    return int(pid_file(directory).read_text().split()[0])


def test_the_server_outlasts_signals_to_its_owners_group(start_owner, directory):
    owner, url = start_owner(directory)
    assert os.getpgid(server_pid(directory)) != owner.pid

    for number in (signal.SIGINT, signal.SIGTERM):
        os.killpg(owner.pid, number)
        assert owner.stdout.readline() == "signalled\n"
        assert execute(url, "SELECT 1") == [(1,)]


def test_killing_the_owner_stops_the_server_and_keeps_the_data(start_owner, directory, server):
    owner, url = start_owner(directory)
    execute(url, "CREATE TABLE kept AS SELECT 7 AS n")

    os.killpg(owner.pid, signal.SIGKILL)
    eventually(lambda: not pid_file(directory).exists())
    with pytest.raises(DatabaseUnavailable, match="not running"):
        find_url(directory)

    assert execute(server.start(), "SELECT n FROM kept") == [(7,)]


def test_a_killed_server_recovers_though_its_process_id_is_still_taken(start_owner, directory, server):
    _, url = start_owner(directory)
    execute(url, "CREATE TABLE kept AS SELECT 7 AS n")

    with closing(psycopg2.connect(url)):
        os.kill(server_pid(directory), signal.SIGKILL)
        # The owner lives on without reaping it, so the server stays a zombie, as under a container's init.
        (directory / "postgres/owner.lock").unlink()
        assert execute(server.start(), "SELECT n FROM kept") == [(7,)]


def test_a_server_that_lost_its_owner_and_watchdog_is_replaced(server, directory):
    abandoned = EmbeddedServer(directory)
    execute(abandoned.start(), "CREATE TABLE kept AS SELECT 7 AS n")
    old = server_pid(directory)
    # With its lock file gone, the first owner is as good as dead, and yet its watchdog never acts.
    (directory / "postgres/owner.lock").unlink()
    try:
        assert execute(server.start(), "SELECT n FROM kept") == [(7,)]
        assert server_pid(directory) != old
    finally:
        abandoned.stop()


def test_a_half_made_database_is_made_again(server, directory):
    with server:
        data = directory / "postgres/data"
    data.rename(directory / "postgres/data.new")

    assert find_url(directory) is None
    assert execute(server.start(), "SELECT 1") == [(1,)]


def test_a_server_that_was_started_by_hand_is_left_alone(server, directory, public):
    with server:
        cluster = Cluster((directory / "postgres").resolve())
    programs = find_binaries(cluster.account, None, directory.joinpath("postgres/binaries").resolve())
    sockets = public / "sockets"
    cluster.account.make_private_directory(sockets)
    url = f"postgresql://postgres@/postgres?host={sockets}&port=5432"
    command = [programs / "postgres", "-D", cluster.data, "-h", "", "-k", sockets]

    with subprocess.Popen(command, **cluster.account.process_options()) as by_hand:
        try:
            eventually(lambda: pid_file(directory).exists() and "ready" in pid_file(directory).read_text())
            with pytest.raises(DatabaseUnavailable, match="already exists"):
                server.start()
            assert server_pid(directory) == by_hand.pid
            assert execute(url, "SELECT 1") == [(1,)]
        finally:
            by_hand.terminate()
