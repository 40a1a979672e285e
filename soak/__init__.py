"""Real workers under seeded faults, then an audit of the database against what the handlers recorded."""
