"""A sign-up whose user, mail and digest schedule commit or roll back together.

With DATABASE_URL set, run `motir migrate`, then `uvicorn signup:api`. It needs fastapi, uvicorn, asyncpg
and greenlet.
"""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI, HTTPException, Request
from pydantic import BaseModel
from sqlalchemy import make_url
from sqlalchemy.exc import IntegrityError
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

import motir

app = motir.App(routing=motir.route_all, require_schedules=False)


class Base(DeclarativeBase):
    pass


class User(Base):
    __tablename__ = "users"

    id: Mapped[int] = mapped_column(primary_key=True)
    email: Mapped[str] = mapped_column(unique=True)


class SignUp(BaseModel):
    email: str
    timezone: str = "UTC"


@app.job("mail.send", max_attempts=5)
def send_mail(to: str, subject: str) -> None:
    print(f"To {to!r}: {subject}", flush=True)


@asynccontextmanager
async def database(api: FastAPI) -> AsyncIterator[None]:
    url = make_url(os.environ["DATABASE_URL"]).set(drivername="postgresql+asyncpg")
    api.state.engine = engine = create_async_engine(url)
    async with engine.begin() as connection:
        await connection.run_sync(Base.metadata.create_all)
    yield
    await engine.dispose()


@asynccontextmanager
async def database_and_worker(api: FastAPI) -> AsyncIterator[None]:
    async with database(api), app.worker():
        yield


api = FastAPI(lifespan=database_and_worker)


@api.post("/signup", status_code=201)
async def sign_up(form: SignUp, request: Request) -> dict[str, int]:
    try:
        async with AsyncSession(request.app.state.engine) as session, session.begin():
            await send_mail.using(session=session).enqueue_async(form.email, "Welcome")
            session.add(user := User(email=form.email))
            await session.flush()
            await app.schedules.put_async(
                f"digest:{user.id}",
                job=send_mail,
                cron="0 7 * * *",
                timezone=form.timezone,
                catch_up="latest",
                kwargs={"to": form.email, "subject": "Your digest"},
                session=session,
            )
            return {"id": user.id}
    except IntegrityError:
        raise HTTPException(409, "That address has signed up already.") from None
    except motir.InvalidArgument as error:
        raise HTTPException(422, str(error)) from None
