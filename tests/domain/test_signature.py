from __future__ import annotations

import enum
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Literal  # noqa: F401 (named in annotations given as text)
from uuid import UUID
from zoneinfo import ZoneInfo

import msgspec
import pydantic
import pytest

import motir
from motir.domain.signature import Signature
from tests.support.databases import execute

if TYPE_CHECKING:
    from fractions import Fraction  # noqa: F401

NOON = datetime(2027, 3, 1, 12, 0, 0, 123456, tzinfo=UTC)
NAIVE = NOON.replace(tzinfo=None)


class Plan(enum.Enum):
    FREE = "free"


@dataclass
class Line:
    price: Decimal
    day: date


@dataclass
class Loose:
    anything: Any


class Order(pydantic.BaseModel):
    id: UUID = pydantic.Field(alias="orderId")
    lines: list[Line]
    at: datetime


class Bag(pydantic.BaseModel):
    anything: Any = None
    ratio: float | None = None
    password: pydantic.SecretStr | None = None


class Stamp(msgspec.Struct):
    at: datetime


LINE = Line(Decimal("0.10"), date(2027, 3, 1))
ORDER = Order(orderId=UUID(int=7), lines=[LINE], at=NOON)


def signature(annotation):
    def handler(value): ...

    if annotation:
        handler.__annotations__ = {"value": annotation}
    return Signature("job", handler)


def nested(depth):
    value = []
    for _ in range(depth - 1):
        value = [value]
    return value


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        ("datetime", NOON),
        ("datetime", NOON.astimezone(ZoneInfo("Europe/Berlin"))),
        ("date", NOON.date()),
        ("timedelta", timedelta(days=1, microseconds=1)),
        ("UUID", UUID(int=7)),
        ("Decimal", Decimal("1.10")),
        ("Plan", Plan.FREE),
        ("Line", LINE),
        ("Order", ORDER),
        ("Order | None", ORDER),
        ("Order | None", None),
        ("Bag", Bag(anything={"a": [1]})),
        ("Stamp", Stamp(NOON)),
        ("dict[UUID, list[Order]]", {UUID(int=1): [ORDER]}),
        ("dict[int, str]", {1: "a"}),
        ("tuple[date, Plan]", (NOON.date(), Plan.FREE)),
        ("set[UUID]", {UUID(int=1), UUID(int=2)}),
        ("bytes", b"\x00\xff"),
        ("Literal['a', 'b']", "a"),
        ("int", 2**70),
        ("float", 1e300),
        ("str", "'; \\u0000 %s :name \N{SNOWMAN}"),
        ("Fraction", {"plain": ["json"]}),
        ("any text at all", 1),
        (None, nested(100)),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isascii() else "",
)
def test_an_argument_arrives_through_postgresql_as_it_was_sent(server_url, annotation, value):
    checked = signature(annotation)
    [(stored,)] = execute(server_url, "SELECT %s::jsonb::text", [checked.dump({"value": value})])
    received = checked.load(stored)["value"]
    assert (received, type(received)) == (value, type(value))


@pytest.mark.parametrize(
    ("annotation", "value", "cause"),
    [
        ("int", "1", "Expected `int`, got `str`"),
        ("list[int]", [1, None], r"at `value\[1\]`"),
        ("Plan", "gold", "Invalid enum value"),
        ("Order", {"lines": []}, "orderId"),
        (None, NOON, "datetime in 'value' would reach the handler as another type"),
        (None, {1: "a"}, "int in 'value'"),
        ("dict[str, Any]", {"a": [Decimal(1)]}, "Decimal in 'value'"),
        ("Loose", Loose(NOON), "datetime in 'value'"),
        ("Bag", Bag(anything=NOON), "datetime in 'value'"),
        ("set[Any]", {NOON}, "datetime in 'value'"),
        ("Bag", Bag(password="hunter2"), "SecretStr"),
        ("Fraction", Decimal(1), "annotation cannot be used.*Fraction"),
        ("Line | Loose", LINE, "annotation cannot be used"),
        ("datetime", NAIVE, "naive"),
        ("datetime", NAIVE.isoformat(), "naive"),
        ("set[datetime]", {NAIVE}, "naive"),
        ("Stamp", Stamp(NAIVE), "naive"),
        ("Order", Order(orderId=UUID(int=7), lines=[], at=NAIVE), "naive"),
        ("float", float("nan"), "no number nan"),
        ("Bag", Bag(ratio=float("inf")), "no number inf"),
        ("str", "a\x00", "NUL"),
        ("str", "\ud800", "surrogate"),
        (None, object(), "type object"),
        (None, Line, "type type"),
        ("str", "x" * 2**20, "limit is 1 MiB"),
        (None, nested(101), "limit of 100"),
        (None, nested(100_000), "limit of 100"),
        ("Bag", Bag(anything=nested(101)), "limit of 100"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isprintable() and len(value) < 30 else "",
)
def test_an_argument_that_would_not_arrive_is_refused(annotation, value, cause):
    with pytest.raises(motir.InvalidPayload, match=cause) as refusal:
        signature(annotation).dump({"value": value})
    assert "hunter2" not in str(refusal.value)


def test_a_payload_of_exactly_the_limit_is_taken():
    assert len(signature("str").dump({"value": "x" * (2**20 - len('{"value":""}'))})) == 2**20


def test_a_cycle_is_refused():
    cycle = []
    cycle.append(cycle)
    with pytest.raises(motir.InvalidPayload, match="limit of 100"):
        signature(None).dump({"value": cycle})


def test_further_keywords_are_kept_and_defaults_are_not_stored():
    def handler(day: date, size: int = 3, **rest): ...

    checked = Signature("job", handler)
    sent = {"day": NOON.date(), "other": [1]}
    assert checked.load(checked.dump(sent)) == sent
