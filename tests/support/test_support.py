import psycopg2
import pytest

from tests.support.databases import execute, fresh_database
from tests.support.waiting import eventually


def test_databases_share_nothing(server_url, database_url):
    execute(database_url, "CREATE TABLE mine ()")
    with fresh_database(server_url) as other:
        assert execute(other, "SELECT to_regclass('mine')") == [(None,)]


def test_own_server_comes_back_at_the_same_url_with_its_data(own_server):
    execute(own_server.url, "CREATE TABLE kept AS SELECT 7 AS n")
    own_server.stop()
    with pytest.raises(psycopg2.OperationalError):
        execute(own_server.url, "SELECT 1")
    own_server.start()
    assert execute(own_server.url, "SELECT n FROM kept") == [(7,)]


def test_eventually_returns_the_value_or_names_the_condition():
    assert eventually(iter([None, 0, "there"]).__next__) == "there"
    with pytest.raises(pytest.fail.Exception, match=r"Still False after 0 s: .*lambda: 1 > 2"):
        eventually(lambda: 1 > 2, timeout=0)
