"""${message}"""

import sqlalchemy as sa
from alembic.operations import Operations
${imports if imports else ""}
revision = "${up_revision}"
down_revision = "${down_revision}"


def upgrade(op: Operations, schema: str) -> None:
    ${(upgrades or "pass").replace("schema='motir'", "schema=schema")}


def downgrade(op: Operations, schema: str) -> None:
    ${(downgrades or "pass").replace("schema='motir'", "schema=schema")}
