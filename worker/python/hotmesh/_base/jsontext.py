"""Writes Python values as JSON, and reads JSON without losing digits."""

import base64
import dataclasses
import functools
import json
from collections import deque
from collections.abc import Mapping, Set
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from ..errors import ConversionError

Json = Any  # what `loads` gives


class LongFloat(float):
    """A number with more digits than a float has. A Decimal or an int gets them all."""

    exact: Decimal


def decimal_of(value: Any) -> Decimal:
    """A number that was read from JSON, with all its digits."""
    return value.exact if isinstance(value, LongFloat) else Decimal(str(value))


def _read_float(text: str) -> float:
    number = float(text)
    if len(text) < 16 or repr(number) == text or Decimal(repr(number)) == Decimal(text):
        return number
    long = LongFloat(number)
    long.exact = Decimal(text)
    return long


_decode = json.JSONDecoder(parse_float=_read_float).decode


def loads(text: str) -> Any:
    try:
        return _decode(text)
    except ValueError:  # int() refuses over 4,300 digits, which must not fail a whole batch
        return json.loads(text, parse_float=_read_float, parse_int=lambda n: int(Decimal(n)))


@functools.lru_cache(maxsize=1024)
def _field_names(cls: Any) -> tuple[str, ...]:
    return tuple(field.name for field in dataclasses.fields(cls))


def _pydantic_1_form(model: Any) -> Any:
    def encode(value: Any) -> Any:
        return str(value) if isinstance(value, Decimal) else model.__json_encoder__(value)
    return loads(model.json(by_alias=True, encoder=encode))


def _simpler(value: Any) -> Any:
    cls: Any = type(value)
    if hasattr(cls, "__dataclass_fields__"):
        return {name: getattr(value, name) for name in _field_names(cls)}
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal | UUID | PurePath):
        return str(value)
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, bytes | bytearray):
        return base64.b64encode(value).decode()
    if isinstance(value, Set):
        return sorted(value, key=dumps)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, deque):
        return list(value)
    if hasattr(cls, "model_dump"):
        return value.model_dump(mode="json", by_alias=True, round_trip=True)
    if hasattr(cls, "__json_encoder__"):
        return _pydantic_1_form(value)
    raise ConversionError(f"a value of type {cls.__name__} cannot be sent as JSON")


def _with_plain_keys(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, dict):
        return {_with_plain_keys(key): _with_plain_keys(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_with_plain_keys(each) for each in value]
    return _with_plain_keys(_simpler(value))


# A value that contains itself raises RecursionError, which costs the others nothing.
_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"),
                           check_circular=False, default=_simpler).encode


def dumps(value: Any) -> str:
    try:
        try:
            return _encode(value)
        except TypeError:  # the encoder does not convert keys, such as a UUID
            return _encode(_with_plain_keys(value))
    except ConversionError:
        raise
    except (TypeError, ValueError, RecursionError) as error:
        raise ConversionError(f"the value cannot be sent as JSON: {error}") from None


def to_bytes(text: str) -> bytes:
    """A lone surrogate becomes its JSON escape."""
    return text.encode(errors="backslashreplace")


def size_of(text: str) -> int:
    return len(text) if text.isascii() else len(to_bytes(text))
