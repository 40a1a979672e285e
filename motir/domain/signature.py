"""A handler's arguments on their way to JSON and back."""

import inspect
import typing
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from types import GenericAlias, SimpleNamespace
from typing import Any, TypedDict

import msgspec

from motir.domain.errors import InvalidArgument, InvalidPayload, did_you_mean
from motir.domain.json_values import check_values, lost_type, to_json, to_plain_json

_decode = msgspec.json.Decoder().decode


def _load_model(kind: Any, value: Any) -> Any:
    if hasattr(kind, "model_validate_json"):
        return kind.model_validate_json(msgspec.json.encode(value))
    return value


class Signature:
    """Checks arguments against a handler's parameters and annotations."""

    def __init__(self, job_id: str, handler: Callable[..., Any]) -> None:
        self._job_id = job_id
        self._handler = handler
        self._unusable: dict[str, str] = {}
        parameters = inspect.signature(handler).parameters.values()
        for parameter in parameters:
            if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.VAR_POSITIONAL):
                raise InvalidArgument(
                    f"The handler takes {str(parameter)!r} by position only, but arguments are stored "
                    "by name. Give the handler named parameters."
                )
        self.parameters = {p.name: p for p in parameters if p.kind is not p.VAR_KEYWORD}
        self.open = len(self.parameters) < len(parameters)
        self.required = frozenset(name for name, p in self.parameters.items() if p.default is p.empty)
        self._positional = [name for name, p in self.parameters.items() if p.kind is not p.KEYWORD_ONLY]

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """All arguments by name."""
        if not args:
            return kwargs
        named = dict(zip(self._positional, args, strict=False))
        if len(named) < len(args):
            raise self._refusal(f"it takes {len(named)} positional arguments, not {len(args)}")
        if twice := named.keys() & kwargs.keys():
            raise self._refusal(f"{min(twice)!r} is given twice")
        return named | kwargs

    def dump(self, kwargs: Mapping[str, Any]) -> str:
        """The payload, provided that the handler would receive what was passed."""
        if type(kwargs) is not dict:
            if not isinstance(kwargs, Mapping):
                raise self._refusal(f"they must be a dict by name, not a {type(kwargs).__name__}")
            kwargs = dict(kwargs)
        try:
            payload, rich = to_json(kwargs)
        except InvalidPayload as error:
            raise self._refusal(str(error)) from None
        received = self._fit(_decode(payload) if rich else kwargs)
        if rich or received != kwargs:
            try:
                check_values(received)  # text passed for a datetime may lack its offset
            except InvalidPayload as error:
                raise self._refusal(str(error)) from None
        if rich:
            for name, value in kwargs.items():
                if lost := lost_type({name: value}, {str(name): received.get(name)}):
                    fix = self._unusable.get(name, "Annotate the parameter with its type")
                    raise self._refusal(
                        f"the {lost.__name__} in {name!r} would reach the handler as another type. "
                        f"{fix}, or pass plain JSON"
                    )
        return payload

    def dump_plain(self, batch: list[Any]) -> list[str] | None:
        """What `dump` gives for each, at a fraction of the cost; None if any needs its closer look."""
        if stored := to_plain_json(batch):
            with suppress(msgspec.ValidationError):
                if msgspec.convert(batch, self._shapes, str_keys=True, dec_hook=_load_model) == batch:
                    return stored
        return None

    def load(self, payload: str) -> dict[str, Any]:
        """The handler's arguments, each as the type that it is annotated with."""
        if payload == "{}" and not self.required:
            return {}
        arguments = _decode(payload)
        if type(arguments) is not dict:
            raise self._refusal("the payload is not a JSON object")
        return self._fit(arguments)

    def _fit(self, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            typed: dict[str, Any] = msgspec.convert(
                arguments, self._shape, str_keys=True, dec_hook=_load_model
            )
        except msgspec.ValidationError as error:
            self._refuse_unknown(arguments)
            raise self._refusal(str(error).replace("`$.", "`")) from None
        if len(typed) == len(arguments):
            return typed
        self._refuse_unknown(arguments)
        return arguments | typed

    def _refuse_unknown(self, arguments: dict[str, Any]) -> None:
        if not self.open and (unknown := arguments.keys() - self.parameters.keys()):
            name = min(unknown)
            hint = did_you_mean(name, self.parameters)
            raise self._refusal(f"it has no parameter {name!r}", hint) from None

    def _refusal(self, cause: str, hint: str = "") -> InvalidPayload:
        return InvalidPayload(f"The arguments do not fit job {self._job_id!r}: {cause}.{hint}")

    @cached_property
    def _shape(self) -> Any:
        # Built at first use, when the names in postponed annotations exist.
        presence: Any = {True: typing.Required, False: typing.NotRequired}
        fields = {name: presence[name in self.required][self._type_of(name)] for name in self.parameters}
        return typing.cast(Any, TypedDict)("Arguments", fields)

    @cached_property
    def _shapes(self) -> Any:
        return GenericAlias(list, self._shape)

    def _type_of(self, name: str) -> Any:
        """The annotation, or Any (plain JSON only) if it cannot be resolved or decoded."""
        parameter = self.parameters[name]
        if parameter.annotation is parameter.empty:
            return Any
        scope = getattr(inspect.unwrap(self._handler), "__globals__", {})
        holder = SimpleNamespace(__annotations__={name: parameter.annotation})
        try:
            annotation = typing.get_type_hints(holder, scope, include_extras=True)[name]
            msgspec.json.Decoder(annotation)
        except (AttributeError, NameError, SyntaxError, TypeError) as error:
            self._unusable[name] = f"Its annotation cannot be used ({error}). Name one imported type"
            return Any
        return Any if annotation is object else annotation
