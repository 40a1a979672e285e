"""Fixtures that build apps."""
