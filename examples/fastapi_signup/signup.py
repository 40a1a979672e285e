"""Mail and a digest schedule that commit together. Run `motir migrate`, then `uvicorn signup:api`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI

import motir

app = motir.App(routing=motir.route_all, require_schedules=False)


@app.job("mail.send")
def send_mail(to: str, subject: str) -> None:
    print(f"To {to!r}: {subject}")


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[None]:
    async with app.worker():
        yield


api = FastAPI(lifespan=lifespan)


@api.post("/signup", status_code=201)
def sign_up(email: str) -> None:
    with app.session() as session, session.begin():
        send_mail.using(session=session, key=email).enqueue(email, "Welcome")
        digest = {"to": email, "subject": "Your digest"}
        app.schedules.put(
            f"digest:{email}",
            job=send_mail,
            cron="0 7 * * *",
            catch_up="latest",
            kwargs=digest,
            session=session,
        )
