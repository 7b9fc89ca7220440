"""The entity and the search fields of a simulated job. See docs/reference/functions.md."""

from collections.abc import Callable
from decimal import Decimal, localcontext
from typing import Any

from .._base.jsontext import decimal_of, dumps, loads

_ABSENT: Any = object()


class Refused(Exception):
    """The step fails with 400."""


def _expect(value: Any, kind: type, default: Any = _ABSENT) -> Any:
    if default is not _ABSENT and value in (None, _ABSENT):
        return default
    if not isinstance(value, kind):
        raise Refused(f"a value is not of the type {kind.__name__}")
    return value


def _decimal(value: Any, default: int) -> Decimal:
    if value is None or value is _ABSENT:
        return Decimal(default)
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise Refused("a value is not a number")
    return decimal_of(value)


def _calculate(old: Any, by: Any, multiply: bool = False) -> Any:
    with localcontext(prec=100):
        left, right = _decimal(old, multiply), _decimal(by, 1)
        return loads(f"{(left * right if multiply else left + right).normalize():f}")


def _merged(old: Any, new: Any, depth: float) -> Any:
    if not depth or not isinstance(old, dict) or not isinstance(new, dict):
        return new
    return old | {key: _merged(old.get(key), value, depth - 1) for key, value in new.items()}


def _without(items: list[Any], index: Any) -> list[Any]:
    if index not in range(len(items)):
        raise Refused(f"its value is not an index of the list, which has {len(items)} items")
    return items[:index] + items[index + 1:]


# Each gives the new value at the path, from the old one and the step's input.
_ACTIONS: dict[str, Callable[[Any, dict[str, Any]], Any]] = {
    "get": lambda old, _: old,
    "set": lambda _, given: given["value"],
    "setIfNotExists": lambda old, given: given["value"] if old is _ABSENT else old,
    "merge": lambda old, given: _merged(_expect(old, dict, {}), _expect(given["value"], dict),
                                        given.get("depth") or float("inf")),
    "delete": lambda *_: _ABSENT,
    "append": lambda old, given: [*_expect(old, list, []), given["value"]],
    "prepend": lambda old, given: [given["value"], *_expect(old, list, [])],
    "remove": lambda old, given: _without(_expect(old, list), given["value"]),
    "increment": lambda old, given: _calculate(old, given.get("value")),
    "toggle": lambda old, _: not _expect(old, bool, False),
}


def _index(container: Any, key: str) -> int | None:
    is_item = isinstance(container, list) and key.isdecimal() and int(key) < len(container)
    return int(key) if is_item else None


def _get(value: Any, path: list[str]) -> Any:
    for key in path:
        index = _index(value, key)
        value = (value[index] if index is not None else value.get(key, _ABSENT)
                 if isinstance(value, dict) else _ABSENT)
    return value


def _put(root: Any, path: list[str], value: Any) -> Any:
    if not path:
        return value
    child = _put(_get(root, path[:1]), path[1:], value)
    if (index := _index(root, path[0])) is not None:
        return [*root[:index], *([] if child is _ABSENT else [child]), *root[index + 1:]]
    members = _expect(root, dict, {}) | {path[0]: child}
    return {key: each for key, each in members.items() if each is not _ABSENT}


class JobData:
    def __init__(self) -> None:
        self.entity: Any = {}
        self.search: dict[str, str] = {}

    def do_entity(self, action: str, given: dict[str, Any]) -> Any:
        path = given["path"].split(".") if given.get("path") else []
        old = _get(self.entity, path)
        new = _ACTIONS[action](old, given)
        if new is not old:
            self.entity = {} if new is _ABSENT and not path else _put(self.entity, path, new)
        return old is not _ABSENT if action == "delete" else None if new is _ABSENT else new

    def set_fields(self, fields: dict[str, Any] | None) -> None:
        self.search.update((name, value if isinstance(value, str) else dumps(value))
                           for name, value in (fields or {}).items())

    def do_search(self, action: str, given: dict[str, Any]) -> Any:
        field, value = given.get("field", ""), given.get("value")
        if action == "get":
            return self.search.get(field)
        if action == "mget":
            return [self.search.get(each) for each in _expect(value, list)]
        if action == "del":
            return sum(self.search.pop(each, None) is not None for each in _expect(value, list))
        if action == "set":
            return self.set_fields(_expect(value, dict))
        try:
            old = loads(self.search.get(field, "null"))
        except ValueError:
            raise Refused("the stored value is not a number") from None
        self.set_fields({field: (new := _calculate(old, value, action == "mult"))})
        return new
