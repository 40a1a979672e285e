"""The worker: a parent loop that talks to the database, and hosts that run handlers."""
