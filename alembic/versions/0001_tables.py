"""The queue, the ledger, schedules, and what workers share."""

from typing import Any

import sqlalchemy as sa
from alembic.operations import Operations
from sqlalchemy.dialects.postgresql import JSONB

revision = "0001"
down_revision = None

NAME = sa.Text(collation="C")
TIME = sa.DateTime(timezone=True)
NOW = sa.func.now()
UNFINISHED = "(state = 'pending' OR state = 'running')"
BY_PRIORITY = [sa.text("priority DESC"), "run_at", "id"]

# Vacuum by the number of dead rows, not their share, and always in the indexes: dead entries at the head
# of the ready index slow the claim however large the history is. Truncating would lock the table.
CHURN = (
    "autovacuum_vacuum_scale_factor = 0.002, autovacuum_vacuum_threshold = 10000, "
    "autovacuum_analyze_scale_factor = 0.05, vacuum_index_cleanup = on, vacuum_truncate = off"
)


def required(name: str, kind: Any, default: Any = None) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, server_default=default)


def optional(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names]


def identity() -> sa.Column[Any]:
    return sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True)


def upgrade(op: Operations, schema: str) -> None:
    def index(table: str, name: str, columns: list[Any], where: str | None = None, **options: Any) -> None:
        predicate = sa.text(where) if where else None
        op.create_index(
            f"{table}_{name}", table, columns, schema=schema, postgresql_where=predicate, **options
        )

    op.create_table(
        "job_queue",
        identity(),
        required("job_id", NAME),
        required("state", NAME, "pending"),
        required("queue", NAME, "default"),
        required("stage", NAME, "time"),
        required("priority", sa.Integer, "0"),
        required("attempts", sa.Integer, "0"),
        required("max_attempts", sa.Integer, "3"),
        *(
            required(name, sa.Boolean, sa.false())
            for name in ("cancel_requested", "alone", "serial", "holds_key")
        ),
        required("run_at", TIME, NOW),
        required("created_at", TIME, NOW),
        *optional(TIME, "started_at", "finished_at", "scheduled_for", "expires_at", "unfit_since"),
        *optional(sa.BigInteger, "worker_id", "token"),
        *optional(sa.Double, "key_ttl"),
        *optional(NAME, "schedule_id", "event_id", "event_name", "workspace_id", "key", "limit_key"),
        *optional(NAME, "timezone", "trace_context"),
        required("payload", JSONB, "{}"),
        schema=schema,
    )
    index("job_queue", "key", ["job_id", "key"], "holds_key", unique=True)
    index("job_queue", "ready", ["queue", *BY_PRIORITY], "state = 'pending' AND stage = 'ready'")
    index("job_queue", "time", ["run_at"], "state = 'pending' AND stage = 'time'")
    index("job_queue", "running", ["worker_id"], "state = 'running'")
    index("job_queue", "serial", ["stage", "schedule_id", "scheduled_for", "id"], f"serial AND {UNFINISHED}")
    limited = f"limit_key IS NOT NULL AND {UNFINISHED}"
    index("job_queue", "limited", ["stage", "job_id", "limit_key", *BY_PRIORITY], limited)
    index("job_queue", "given_up", ["state", "id"], "state = 'dead' OR state = 'cancelled'")
    op.execute(f'ALTER TABLE "{schema}".job_queue SET ({CHURN})')
    # Room for a job's three versions, so that its claim and its settle split no page.
    op.execute(f'ALTER INDEX "{schema}".job_queue_pkey SET (fillfactor = 32)')

    op.create_table(
        "job_run",
        sa.Column("job_queue_id", sa.BigInteger, primary_key=True, autoincrement=False),
        identity(),
        required("started_at", TIME),
        required("finished_at", TIME),
        *optional(TIME, "scheduled_for"),
        *optional(sa.BigInteger, "worker_id"),
        required("attempt", sa.Integer),
        required("job_id", NAME),
        required("status", NAME),
        *optional(NAME, "event_name", "limit_key"),
        *optional(sa.Text, "error"),
        *optional(JSONB, "result"),
        schema=schema,
    )
    index("job_run", "event", ["event_name", "started_at"], "event_name IS NOT NULL")
    index("job_run", "limit", ["job_id", "limit_key", "started_at"], "limit_key IS NOT NULL")
    index(
        "job_run",
        "finished",
        ["finished_at"],
        postgresql_using="brin",
        postgresql_with={"autosummarize": "on"},
    )

    op.create_table(
        "scheduled_job_definition",
        sa.Column("id", NAME, primary_key=True),
        required("job_id", NAME),
        required("cron", NAME),
        required("timezone", NAME, "UTC"),
        required("catch_up", NAME),
        required("overlap", NAME, "allow"),
        *optional(sa.Double, "jitter", "max_delay", "deadline"),
        required("kwargs", JSONB, "{}"),
        *optional(NAME, "workspace_id", "digest"),
        *optional(TIME, "last_scheduled_for", "last_enqueued_for", "paused_at"),
        required("next_fire_at", TIME, sa.text("to_timestamp(0)")),
        required("created_at", TIME, NOW),
        required("active_since", TIME, NOW),
        schema=schema,
    )
    index("scheduled_job_definition", "due", ["next_fire_at", "id"], "paused_at IS NULL")
    op.execute(f'ALTER TABLE "{schema}".scheduled_job_definition SET ({CHURN})')

    op.create_table(
        "schedule_version",
        sa.Column("schedule_id", NAME, primary_key=True),
        sa.Column("digest", NAME, primary_key=True),
        sa.Column("introduced", sa.BigInteger, sa.Identity(), nullable=False),
        schema=schema,
    )
    op.create_table(
        "dropped_fires",
        identity(),
        required("schedule_id", NAME),
        *(required(name, TIME) for name in ("first_fire", "last_fire", "recorded_at")),
        required("reason", NAME),
        schema=schema,
    )
    index("dropped_fires", "schedule", ["schedule_id", "last_fire"])

    op.create_table(
        "worker_lease",
        sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
        required("host", NAME),
        *(required(name, sa.Integer) for name in ("pid", "concurrency")),
        *optional(JSONB, "queues"),
        *(required(name, JSONB) for name in ("job_ids", "digests")),
        *optional(NAME, "machine_zone"),
        *(required(name, TIME) for name in ("started_at", "renewed_at", "expires_at")),
        schema=schema,
    )
    op.create_table(
        "known_job",
        sa.Column("job_id", NAME, primary_key=True),
        required("queue", NAME),
        *(required(name, sa.Integer) for name in ("priority", "max_attempts")),
        *optional(NAME, "limit_by"),
        required("routed", sa.Boolean, sa.true()),
        *optional(TIME, "unrouted_at"),
        schema=schema,
    )
    op.create_table(
        "paused_queue", sa.Column("name", NAME, primary_key=True), required("paused_at", TIME), schema=schema
    )
    op.create_table(
        "gate",
        sa.Column("stage", NAME, primary_key=True),
        required("admissions", sa.BigInteger),
        schema=schema,
    )


def downgrade(op: Operations, schema: str) -> None:
    fleet = ("gate", "paused_queue", "known_job", "worker_lease")
    for table in (
        *fleet,
        "dropped_fires",
        "schedule_version",
        "scheduled_job_definition",
        "job_run",
        "job_queue",
    ):
        op.drop_table(table, schema=schema)
