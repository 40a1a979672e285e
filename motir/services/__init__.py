"""Use cases: the domain's decisions, applied through the repository."""
