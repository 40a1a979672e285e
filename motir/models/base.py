"""What all models share."""

from datetime import datetime

from sqlalchemy import BigInteger, DateTime, Double, MetaData, Text
from sqlalchemy.orm import DeclarativeBase

# The models name this schema; each statement translates it to the app's own.
SCHEMA = "motir"

# Ids are compared byte by byte: faster, and untouched by an upgrade of the system's collations.
Name = Text(collation="C")


class Base(DeclarativeBase):
    """Apart from the application's own metadata, so that its Alembic sees nothing of motir."""

    metadata = MetaData(schema=SCHEMA)
    type_annotation_map = {  # noqa: RUF012 (SQLAlchemy declares it as a class variable)
        datetime: DateTime(timezone=True),
        float: Double,
        int: BigInteger,
        str: Name,
    }
