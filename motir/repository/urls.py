"""Database URLs, as people have them."""

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from motir.domain.errors import DatabaseNotConfigured

_FORM = "postgresql://user:password@host:5432/database"


def psycopg2_url(given: str | URL) -> URL:
    """The URL for motir's own connections, whichever driver it names. No error repeats the text given."""
    try:
        url = make_url(given.strip() if isinstance(given, str) else given)
    except (ArgumentError, ValueError):
        raise DatabaseNotConfigured(f"The database URL cannot be read. Write it as {_FORM}.") from None
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise DatabaseNotConfigured(
            f"motir needs PostgreSQL, but the database URL is for {url.get_backend_name()!r}. "
            f"Write it as {_FORM}."
        )
    if "@" in f"{url.host}{url.database}":
        raise DatabaseNotConfigured("The database URL has an '@' too many. In a password, write it as %40.")
    if url.drivername.endswith("+asyncpg"):
        ssl = {"sslmode": url.query["ssl"]} if "ssl" in url.query else {}
        url = url.difference_update_query(["ssl", "prepared_statement_cache_size"]).update_query_dict(ssl)
    return url.set(drivername="postgresql+psycopg2")


def describe(url: URL) -> str:
    """Enough to tell which database is meant, and no credentials."""
    host = url.host or url.query.get("host") or "the local socket"
    port = f":{url.port}" if url.port else ""
    return f"{url.database or url.username or 'the default database'} at {host}{port}"
