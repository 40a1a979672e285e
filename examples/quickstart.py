"""Run with: motir dev examples/quickstart.py"""

import motir

app = motir.App(routing=motir.route_all)


@app.job("heartbeat", cron="*/2 * * * * *", catch_up="skip")
def heartbeat() -> None:
    fire = motir.current_run().scheduled_for
    greet.enqueue(name=f"the fire of {fire:%H:%M:%S}")


@app.job("greet", max_attempts=5)
async def greet(name: str) -> None:
    print(f"Hello from {name}")


@app.job("reports.daily", cron="0 7 * * *", timezone="Europe/Berlin", catch_up="all")
def daily_report() -> None:
    print(f"Building the report for {motir.current_run().scheduled_for:%Y-%m-%d}")
