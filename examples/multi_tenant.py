"""A digest for each tenant, in the tenant's own time zone.

Run with: motir dev examples/multi_tenant.py
Then, in the same directory: python examples/multi_tenant.py acme Europe/Berlin
"""

import sys

from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

import motir

app = motir.App(routing=motir.route_all, require_schedules=False)


class Base(DeclarativeBase):
    pass


class Tenant(Base):
    __tablename__ = "tenant"

    name: Mapped[str] = mapped_column(primary_key=True)


@app.job("digest.send")
def send_digest(tenant: str) -> str:
    digest = f"Digest of {motir.current_run().scheduled_for:%Y-%m-%d %H:%M %Z} for {tenant}"
    print(digest)
    return digest


def sign_up(session: Session, name: str, timezone: str) -> None:
    """The tenant, its schedule and its first digest commit together, or not at all."""
    session.merge(Tenant(name=name))
    app.schedules.put(
        f"digest:{name}",
        job=send_digest,
        cron="0 8 * * *",
        timezone=timezone,
        catch_up="latest",
        jitter=300,  # so that the tenants of one zone do not all start in the same second
        kwargs={"tenant": name},
        workspace_id=name,
        session=session,
    )
    app.schedules.run_now(f"digest:{name}", session=session)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with app.session() as session, session.begin():
        Base.metadata.create_all(session.connection())
        sign_up(session, *sys.argv[1:])
