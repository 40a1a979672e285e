"""The dedupe key: one row for each fire of a schedule, however many workers tick."""

import sqlalchemy as sa
from alembic.operations import Operations

revision = "0002"
down_revision = "0001"


def upgrade(op: Operations, schema: str) -> None:
    op.create_index(
        "job_queue_dedupe",
        "job_queue",
        ["schedule_id", "scheduled_for"],
        unique=True,
        schema=schema,
        postgresql_where=sa.text("schedule_id IS NOT NULL"),
    )


def downgrade(op: Operations, schema: str) -> None:
    op.drop_index("job_queue_dedupe", "job_queue", schema=schema)
