"""The app that these tests' workers run. Handlers leave their traces in the working directory."""

import asyncio
import atexit
import ctypes
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

import motir

app = motir.App(routing=motir.route_all, require_schedules=False)


def mark(name, *values):
    with open(f"{name}.marks", "a") as file:
        file.write(" ".join(map(str, values or [os.getpid()])) + "\n")


def wait_at(gate):
    mark(gate)
    while not Path(f"{gate}.open").exists():
        time.sleep(0.02)
    mark(f"{gate}-passed")


def start_subprocess():
    mark("subprocess", subprocess.Popen(["sleep", "300"]).pid)


def hold_gil(seconds):
    ctypes.PyDLL(None).sleep(seconds)


@app.on_startup
def startup():
    if Path("startup.fails").exists():
        raise RuntimeError("no pool today")
    mark("startup")
    atexit.register(lambda: (time.sleep(0.2), mark("atexit")))


@app.on_shutdown
async def shutdown():
    mark("shutdown")


@app.job("quick")
def quick():
    return os.getpid()


@app.job("gated", backoff=0)
def gated(gate: str = "gate", subprocess: bool = False):
    if subprocess:
        start_subprocess()
    wait_at(gate)
    return os.getpid()


@app.job("gated.by.attempt")
def gated_by_attempt(name: str):
    attempt = motir.current_run().attempt
    wait_at(f"{name}{attempt}")
    return attempt


@app.job("once", max_attempts=1)
def once(gate: str = "once"):
    wait_at(gate)
    return os.getpid()


@app.job("crash", max_attempts=2)
def crash():
    os.kill(os.getpid(), signal.SIGKILL)


@app.job("hog")
def hog(seconds: int, subprocess: bool = False):
    if subprocess:
        start_subprocess()
    mark("hog")
    hold_gil(seconds)


@app.job("hog.async")
async def hog_async(seconds: int):
    mark("hog")
    time.sleep(seconds)


@app.job("stuck", timeout=1, max_attempts=2, backoff=0)
def stuck():
    start_subprocess()
    mark("stuck")
    ours, _theirs = socket.socketpair()
    ours.recv(1)


@app.job("stuck.async", timeout=0.5, max_attempts=2, backoff=600)
async def stuck_async(blocks: bool = False, subprocess: bool = False):
    if subprocess:
        start_subprocess()
    try:
        if blocks:
            time.sleep(300)
        await asyncio.sleep(300)
    finally:
        mark("finally")


@app.job("greedy", max_attempts=2, backoff=0)
def greedy(mb: int, fails: bool = False):
    data = b"x" * (mb << 20)
    mark("greedy")
    if fails:
        raise MemoryError(len(data))
    return os.getpid()


def span(seconds):
    started = time.monotonic()
    if seconds:
        time.sleep(seconds)
    return [started, time.monotonic()]


@app.job("span")
def span_sync(seconds: float = 0):
    return span(seconds)


@app.job("span.alone", timeout=60)
def span_alone(seconds: float = 0):
    return span(seconds)


@app.job("span.async")
async def span_async(seconds: float = 0):
    started = time.monotonic()
    await asyncio.sleep(seconds)
    return [started, time.monotonic()]
