"""The fast path of `enqueue_many` may decline a batch, but must never differ from `dump`."""

import enum
from collections import OrderedDict
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Annotated, Any, Literal, TypedDict
from uuid import UUID

import msgspec
import pydantic
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from motir.domain.errors import InvalidPayload
from motir.domain.signature import Signature


class Level(enum.IntEnum):
    ONE = 1


class Letter(enum.StrEnum):
    A = "a"


class Plan(enum.Enum):
    A = "a"


@dataclass
class Point:
    a: int


class Model(pydantic.BaseModel):
    a: int


class Fields(TypedDict):
    a: int


def nested(depth):
    return [nested(depth - 1)] if depth else 1


ANNOTATIONS = [
    *(Any, int, float, bool, str, bytes, Decimal, datetime, date, UUID, Level, Letter, Plan, Point, Model),
    *(Fields, list, list[int], list[float], tuple[int, ...], set[int], dict[str, Any], dict[int, int]),
    *(int | None, str | list[str], Literal["a", 1], Annotated[int, msgspec.Meta(gt=0)], "Unknown"),
]
EDGES = [
    *(None, True, 0, 1, 2**53 + 1, 2**64, 10**400, 1.0, -0.0, 1e308, float("nan"), float("inf")),
    *("", "a", "1", "\n", "\u2028", "\x00", "\\u0000", "\udc80", "[" * 300, b"a", Decimal(1), UUID(int=1)),
    *("2027-03-01T07:00:00", "2027-03-01T07:00:00Z", datetime(2027, 3, 1, tzinfo=UTC), date(2027, 3, 1)),
    *(Level.ONE, Letter.A, Plan.A, Point(1), Model(a=1), pydantic.SecretStr("a"), msgspec.Raw(b"1")),
    *([], [1], (1,), {1}, {}, {"a": 1}, {1: 1}, {"1": 1}, {Letter.A: 1}, OrderedDict(a=1), [Level.ONE]),
    *(nested(depth) for depth in (99, 100, 101)),
]
VALUES = st.recursive(
    st.sampled_from(EDGES) | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=3),
    max_leaves=4,
)
ITEMS = st.fixed_dictionaries({"value": VALUES}, optional={"other": VALUES}) | VALUES


def signature(annotation, kind="closed"):
    handler = {
        "closed": lambda value: None,
        "default": lambda value, other=None: None,
        "open": lambda value, **rest: None,
    }[kind]
    handler.__annotations__ = {"value": annotation}
    return Signature("job", handler)


def takes_and_agrees(signature, batch):
    fast = signature.dump_plain(batch)
    if fast is not None:
        assert fast == [signature.dump(item) for item in batch]
    return fast is not None


@pytest.mark.parametrize("annotation", ANNOTATIONS, ids=str)
def test_each_edge_under_each_annotation(annotation):
    checked = signature(annotation)
    for value in EDGES:
        takes_and_agrees(checked, [{"value": value}])


@settings(max_examples=400, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])
@given(
    st.just(Any) | st.sampled_from(ANNOTATIONS),
    st.sampled_from(["closed", "default", "open"]),
    st.lists(ITEMS, min_size=1, max_size=3),
)
def test_any_batch(annotation, kind, batch):
    takes_and_agrees(signature(annotation, kind), batch)


def test_plain_batches_take_the_fast_path_but_not_past_the_size_limit():
    assert takes_and_agrees(signature(Any), [{"value": value} for value in (1, "é\n", None, {"a": [1.5]})])
    too_large = {"value": "\N{GRINNING FACE}" * 2**18}
    assert not takes_and_agrees(signature(str), [too_large])
    with pytest.raises(InvalidPayload, match="1 MiB"):
        signature(str).dump(too_large)
