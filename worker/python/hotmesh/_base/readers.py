"""Makes a reader for a type annotation. A reader converts parsed JSON to that type."""

import base64
import dataclasses
import functools
import reprlib
import types
import typing
from collections import abc, deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from ..errors import ConversionError
from .jsontext import LongFloat, decimal_of, dumps, loads

Reader = Callable[[Any], Any]


class _Mismatch(Exception):
    def __init__(self, problem: str) -> None:
        self.problem, self.path = problem, ""


def _expected(wanted: str, value: Any) -> _Mismatch:
    return _Mismatch(f"must be {wanted}, not {reprlib.repr(value)}")


def read(reader: Reader, value: Any, what: str) -> Any:
    """`what` names the value in the error."""
    try:
        return reader(value)
    except _Mismatch as mismatch:
        place = f" at {mismatch.path.lstrip('.')}" if mismatch.path else ""
        raise ConversionError(f"{what}{place} {mismatch.problem}") from None


def _part(reader: Reader, value: Any, key: str | int) -> Any:
    try:
        return reader(value)
    except _Mismatch as mismatch:
        mismatch.path = (f"[{key}]" if isinstance(key, int) else f".{key}") + mismatch.path
        raise


def unchanged(value: Any) -> Any:
    return value


# Single values


def _scalar(wanted: str, accepted: tuple[type, ...], make: Reader, same: type | None = None
            ) -> Reader:
    def reader(value: Any) -> Any:
        if type(value) is same:
            return value
        if type(value) in accepted:
            with suppress(ValueError, ArithmeticError):
                return make(value)
        raise _expected(wanted, value)
    return reader


def _whole(value: float) -> int:
    exact = decimal_of(value)
    if exact != exact.to_integral_value() or exact.adjusted() > 4000:
        raise ValueError(value)
    return int(exact)


_NUMBERS = (int, float, LongFloat)
_SCALARS: dict[Any, Reader] = {
    types.NoneType: _scalar("null", (), unchanged, types.NoneType),
    bool: _scalar("true or false", (), unchanged, bool),
    int: _scalar("an integer", _NUMBERS, _whole, int),
    float: _scalar("a number", _NUMBERS, float, float),
    str: _scalar("a string", (), unchanged, str),
    bytes: _scalar("a string in base64", (str,), functools.partial(base64.b64decode,
                                                                   validate=True)),
    Decimal: _scalar("a decimal number", (str, *_NUMBERS), decimal_of),
    UUID: _scalar("a UUID", (str,), UUID),
    datetime: _scalar("a date and time in ISO 8601", (str,), datetime.fromisoformat),
    date: _scalar("a date in ISO 8601", (str,), date.fromisoformat),
    time: _scalar("a time in ISO 8601", (str,), time.fromisoformat),
    timedelta: _scalar("a number of seconds", _NUMBERS, lambda value: timedelta(seconds=value)),
}


def _choice(choices: Iterable[Any], otherwise: Reader | None = None) -> Reader:
    by_text = {dumps(choice): choice for choice in choices}

    def reader(value: Any) -> Any:
        if (text := dumps(value)) in by_text:
            return by_text[text]
        if otherwise:
            with suppress(ValueError, TypeError):
                return otherwise(value)
        raise _expected(f"one of {', '.join(by_text)}", value)
    return reader


def _union(options: tuple[Any, ...]) -> Reader:
    readers = [(reader_for(option), _member_names(option)) for option in options]

    def reader(value: Any) -> Any:
        if type(value) in options and not isinstance(value, str):
            return value
        ranked = readers
        if isinstance(value, dict):  # the class whose fields differ least from the keys goes first
            ranked = sorted(readers, key=lambda each: len(each[1] ^ value.keys()))
        mismatches = []
        for option, _ in ranked:
            try:
                return option(value)
            except _Mismatch as mismatch:
                mismatches.append(mismatch)
        raise max(mismatches, key=lambda mismatch: len(mismatch.path))
    return reader


# Collections


def _items(make: Reader, item: Reader) -> Reader:
    def reader(value: Any) -> Any:
        if not isinstance(value, list):
            raise _expected("a list", value)
        return make([_part(item, each, index) for index, each in enumerate(value)])
    return reader


def _row(make: Reader, hints: Iterable[Any]) -> Reader:
    readers = [reader_for(hint) for hint in hints]

    def reader(value: Any) -> Any:
        if not isinstance(value, list) or len(value) != len(readers):
            raise _expected(f"a list of {len(readers)} items", value)
        return make([_part(readers[index], each, index) for index, each in enumerate(value)])
    return reader


def _mapping(key: Reader, item: Reader) -> Reader:
    def read_key(text: str) -> Any:
        try:
            return key(text)
        except _Mismatch:
            with suppress(ValueError):  # JSON has made text of a number or a boolean
                return key(loads(text))
            raise

    def reader(value: Any) -> Any:
        if not isinstance(value, dict):
            raise _expected("an object", value)
        return {_part(read_key, name, name): _part(item, each, name)
                for name, each in value.items()}
    return reader


# Classes with fields


def _member_names(hint: Any) -> set[str]:
    cls = typing.get_origin(hint) or hint
    for attribute in ("__dataclass_fields__", "model_fields", "__fields__", "__annotations__"):
        if isinstance(names := getattr(cls, attribute, None), dict):
            return set(names)
    return set()


def _field_readers(cls: type, arguments: tuple[Any, ...]) -> Callable[[], dict[str, Reader]]:
    """The readers are made at first use, because a class may refer to itself."""
    bound = dict(zip(getattr(cls, "__parameters__", ()), arguments, strict=False))

    def resolved(hint: Any) -> Any:
        if typing.get_origin(hint) and (variables := getattr(hint, "__parameters__", ())):
            return hint[tuple(bound.get(variable, Any) for variable in variables)]
        return bound.get(hint, hint)

    @functools.cache
    def readers() -> dict[str, Reader]:
        names = [each.name for each in dataclasses.fields(cls)] if hasattr(
            cls, "__dataclass_fields__") else None
        return {name: reader_for(resolved(hint)) for name, hint in hints_of(cls).items()
                if names is None or name in names}
    return readers


def _record(cls: Any, arguments: tuple[Any, ...], required: set[str], make: Reader) -> Reader:
    readers = _field_readers(cls, arguments)

    def reader(value: Any) -> Any:
        if not isinstance(value, dict):
            raise _expected(f"an object for {cls.__name__}", value)
        if not required <= value.keys():
            raise _Mismatch(f'has no "{min(required - value.keys())}", which {cls.__name__} needs')
        members = {name: _part(field, value[name], name) for name, field in readers().items()
                   if name in value}
        try:
            return make(members)
        except (ValueError, TypeError) as error:
            raise _Mismatch(f"is not a valid {cls.__name__}: {error}") from None
    return reader


def _dataclass(cls: Any, arguments: tuple[Any, ...]) -> Reader:
    fields = dataclasses.fields(cls)
    required = {each.name for each in fields if each.init and each.default is dataclasses.MISSING
                and each.default_factory is dataclasses.MISSING}
    set_later = [each.name for each in fields if not each.init]

    def make(members: dict[str, Any]) -> Any:
        later = [(name, members.pop(name)) for name in set_later if name in members]
        made = cls(**members)
        for name, value in later:
            object.__setattr__(made, name, value)
        return made
    return _record(cls, arguments, required, make)


def _model(cls: Any) -> Reader:
    def reader(value: Any) -> Any:
        try:
            if hasattr(cls, "model_validate_json"):
                return cls.model_validate_json(dumps(value))
            return cls.parse_obj(value)  # pydantic 1
        except ValueError as error:
            raise _Mismatch(f"is not a valid {cls.__name__}: {error}") from None
    return reader


# Annotations


_COLLECTIONS: dict[Any, Reader] = {
    list: unchanged, abc.Sequence: unchanged, abc.MutableSequence: unchanged,
    abc.Collection: unchanged, abc.Iterable: unchanged, deque: deque,
    set: set, abc.Set: set, abc.MutableSet: set, frozenset: frozenset,
}


def hints_of(target: Any) -> dict[str, Any]:
    try:
        return typing.get_type_hints(target)
    except NameError as error:
        raise ConversionError(f"the annotations of {target.__qualname__} cannot be read: {error}; "
                              "define or import that type at the top of its module") from None


def _class_reader(cls: Any, arguments: tuple[Any, ...]) -> Reader:
    if hasattr(cls, "__dataclass_fields__"):
        return _dataclass(cls, arguments)
    if issubclass(cls, Enum):
        return _choice(cls, cls)
    if hasattr(cls, "model_validate_json") or hasattr(cls, "__json_encoder__"):
        return _model(cls)
    if hasattr(cls, "__required_keys__"):
        return _record(cls, arguments, set(cls.__required_keys__), unchanged)
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        hints = hints_of(cls)
        return _row(lambda items: cls(*items), [hints.get(name, Any) for name in cls._fields])
    if issubclass(cls, PurePath | str):
        return _scalar("a string", (str,), cls)
    raise ConversionError(f"the type {cls.__name__} cannot be read from JSON; use a dataclass")


def reader_for(hint: Any) -> Reader:
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)

    if hint in (Any, object, typing.NoReturn, typing.Never) or isinstance(
            hint, typing.TypeVar | typing.ForwardRef | str):
        return unchanged
    if origin is typing.Annotated:
        return reader_for(arguments[0])
    if hasattr(hint, "__supertype__"):  # NewType
        return reader_for(hint.__supertype__)
    if type(origin).__name__ == "TypeAliasType":  # it may refer to itself
        aliased = functools.cache(lambda: reader_for(
            origin.__value__[arguments] if arguments else origin.__value__))
        return lambda value: aliased()(value)
    if origin is None or origin in _SCALARS:
        return _SCALARS[origin or types.NoneType]
    if origin in (typing.Union, types.UnionType):
        return _union(arguments)
    if origin is typing.Literal:
        return _choice(arguments)
    if origin is tuple and arguments and arguments[-1] is not ...:
        return _row(tuple, arguments)
    if origin is tuple or origin in _COLLECTIONS:
        return _items(_COLLECTIONS.get(origin, tuple), reader_for((*arguments, Any)[0]))
    if origin in (dict, abc.Mapping, abc.MutableMapping):
        return _mapping(*map(reader_for, arguments or (Any, Any)))
    if isinstance(origin, type):
        return _class_reader(origin, arguments)
    raise ConversionError(f"the annotation {hint} cannot be read from JSON")
