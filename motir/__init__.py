"""Cron for applications that run on several machines."""
