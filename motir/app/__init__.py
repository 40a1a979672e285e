"""Wiring: what an application holds, and how a command or a child process finds it."""
