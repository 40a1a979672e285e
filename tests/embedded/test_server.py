import os
import shutil
import subprocess

import pytest
from sqlalchemy import NullPool, create_engine, make_url, text

from motir.domain.errors import DatabaseUnavailable
from motir.embedded import EmbeddedServer, find_url, places
from tests.support.databases import execute

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def test_it_is_private_durable_and_utf8_whatever_the_environment_says(server, monkeypatch):
    monkeypatch.setenv("PGPORT", "1")
    monkeypatch.setenv("LANG", "xx_XX.nonsense")
    url = make_url(server.start())

    with create_engine(url.set(drivername="postgresql+psycopg2"), poolclass=NullPool).connect() as connection:
        settings = dict(connection.execute(text("SELECT name, setting FROM pg_settings")).all())

    assert (settings["listen_addresses"], settings["fsync"], settings["server_encoding"]) == (
        "",
        "on",
        "UTF8",
    )
    assert os.stat(url.query["host"]).st_mode & 0o777 == 0o700


def test_data_and_url_outlast_a_restart_and_find_url_follows(server, directory):
    assert find_url(directory) is None
    assert not directory.exists()

    with server:
        url = find_url(directory)
        execute(url, "CREATE TABLE kept AS SELECT 'żółw' AS word")
    with pytest.raises(DatabaseUnavailable, match="`motir dev`"):
        find_url(directory)
    assert not os.path.exists(make_url(url).query["host"])

    assert server.start() == url
    assert execute(url, "SELECT word FROM kept") == [("żółw",)]


def test_a_long_path_with_awkward_characters_works_and_git_ignores_it(public):
    project = public.joinpath(*['it\'s a "long", $odd 100% päth'] * 10)
    project.mkdir(parents=True)
    subprocess.run(["git", "init", "--quiet", project], check=True)

    with EmbeddedServer(project / ".motir") as server:
        assert execute(server.url, "SELECT 1") == [(1,)]

    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=project) == b""


def test_a_second_owner_is_refused_and_the_first_is_unharmed(server, directory):
    url = server.start()
    for attempt in (EmbeddedServer(directory).start, EmbeddedServer(directory).destroy, server.start):
        with pytest.raises(DatabaseUnavailable, match="already running"):
            attempt()
    assert execute(url, "SELECT 1") == [(1,)]


def test_destroy_leaves_no_data_anywhere(server, directory, public):
    server.start()
    server.destroy()
    assert find_url(directory) is None
    assert list(public.rglob("PG_VERSION")) == []


def test_a_file_in_the_directorys_place_is_a_clear_error(server, directory):
    directory.touch()
    with pytest.raises(DatabaseUnavailable, match=r"Cannot use .*\.motir.*DATABASE_URL"):
        server.start()


def test_a_failed_start_quotes_the_log_and_can_be_retried(server, directory):
    with server:
        settings = directory / "postgres/data/postgresql.auto.conf"
        settings.write_text("shared_buffers = plenty\n")
    with pytest.raises(DatabaseUnavailable, match=r"(?s)did not start.*plenty"):
        server.start()

    settings.write_text("")
    assert execute(server.start(), "SELECT 1") == [(1,)]


def test_a_socket_directory_that_others_can_enter_is_refused(server, directory):
    sockets = places.SocketDirectory(places.make_home(directory))
    sockets.path.mkdir()
    sockets.path.chmod(0o777)
    try:
        with pytest.raises(DatabaseUnavailable, match="private to the server's user"):
            server.start()
    finally:
        sockets.remove()


@as_root
def test_root_keeps_unreachable_data_in_the_store_and_opens_nothing(server, directory):
    umask = os.umask(0o077)
    try:
        [(data,)] = execute(server.start(), "SHOW data_directory")
    finally:
        os.umask(umask)

    assert data.startswith(str(places.ROOT_STORE))
    assert os.stat(data).st_uid != 0
    assert directory.parent.stat().st_mode & 0o777 == 0o700


@as_root
def test_data_that_has_gone_from_the_store_is_not_silently_replaced(server, directory):
    shutil.rmtree(places.make_home(directory))
    with pytest.raises(DatabaseUnavailable, match="which is gone"):
        server.start()


@as_root
def test_an_ordinary_user_keeps_the_data_in_the_project(start_owner, directory):
    shutil.chown(directory.parent, "nobody")
    _, url = start_owner(directory, user="nobody")
    assert execute(url, "SHOW data_directory") == [(str(directory.resolve() / "postgres/data"),)]
