"""The operations on escalations, under Python's names. See docs/reference/escalations.md.

`claimMany` with `durationMinutes` is `claim_many(duration_minutes=...)`. A row is a dict. An answer
of the form {"ok": false} raises EscalationRefused.
"""

from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import aclosing
from typing import Any, Protocol

from ._base.jsontext import Json, dumps
from ._base.options import camel_cased
from ._transport.http import Http
from .errors import EscalationRefused


class _Operation(Protocol):
    def __call__(self, *args: Any, **parameters: Any) -> Coroutine[Any, Any, Json]: ...


def _operation(name: str, *positional: str) -> _Operation:
    """`positional` names the parameters that may also be given by position."""
    async def method(self: "Escalations", *args: Any, **parameters: Any) -> Json:
        if len(args) > len(positional):
            raise TypeError(f"{name} takes {len(positional)} argument(s) by position "
                            f"({', '.join(positional)}), but got {len(args)}")
        return await self._call(name, dict(zip(positional, args, strict=False)) | parameters)
    method.__doc__ = f"The operation {name}({', '.join([*positional, '...'])})."
    typed: Callable[..., Any] = method
    return typed


class Escalations:
    def __init__(self, http: Http, app: str) -> None:
        self._http, self._app = http, app

    async def create(self, **columns: Any) -> Json:
        """Makes a row of this app. Gives None if its signal_key is in use."""
        return await self._call("create", {"app_id": self._app} | columns)

    migrate = _operation("migrate", "id")
    get = _operation("get", "id")
    get_by_signal_key = _operation("getBySignalKey", "signal_key")
    list = _operation("list")
    count = _operation("count")
    stats = _operation("stats")
    list_distinct_types = _operation("listDistinctTypes")
    update = _operation("update", "id")
    append_milestones = _operation("appendMilestones", "id", "milestones")
    prune = _operation("prune", "older_than")

    claim = _operation("claim", "id", "assignee")
    claim_by_metadata = _operation("claimByMetadata", "key", "value", "assignee")
    claim_many = _operation("claimMany", "ids", "assignee")
    claim_many_by_query = _operation("claimManyByQuery", "query", "assignee")
    release = _operation("release", "id", "assignee")
    release_expired = _operation("releaseExpired")
    escalate_to_role = _operation("escalateToRole", "id", "target_role")
    escalate_many_to_role = _operation("escalateManyToRole", "ids", "target_role")
    update_many_priority = _operation("updateManyPriority", "ids", "priority")

    resolve = _operation("resolve", "id", "resolver_payload")
    resolve_by_metadata = _operation("resolveByMetadata", "key", "value", "resolver_payload")
    resolve_many = _operation("resolveMany", "ids", "resolver_payload")
    resolve_all_or_none = _operation("resolveAllOrNone", "items")
    cancel = _operation("cancel", "id")

    resolve_batch_item = _operation("resolveBatchItem", "id", "item_key", "payload")
    resolve_batch_item_by_metadata = _operation("resolveBatchItemByMetadata", "key", "value",
                                                "item_key", "payload")
    accumulate_item = _operation("accumulateItem", "id", "item_key", "payload")
    accumulate_item_by_metadata = _operation("accumulateItemByMetadata", "key", "value",
                                             "item_key", "payload")
    remove_accumulated_item = _operation("removeAccumulatedItem", "id", "item_key")
    remove_accumulated_item_by_metadata = _operation("removeAccumulatedItemByMetadata", "key",
                                                     "value", "item_key")

    async def roles(self) -> Json:
        """The roles that tokens and single sign-on groups have."""
        return await self._http.call("GET", "/v1/escalations/roles")

    async def events(self, role: str | None = None) -> AsyncIterator[tuple[str, Json]]:
        """Gives "ready", and then an "escalation" with its event for each change of a row."""
        async with aclosing(self._http.events("/v1/escalations/events", role=role)) as events:
            async for event in events:
                yield event

    async def _call(self, name: str, parameters: dict[str, Any]) -> Json:
        members = camel_cased(parameters)
        # The server ignores a name that it does not know, so an item would lose its answer.
        if name == "resolveAllOrNone":
            members["items"] = [camel_cased(dict(item)) for item in members.get("items", ())]
        if isinstance(members.get("reciprocal"), dict):
            members["reciprocal"] = camel_cased(members["reciprocal"])
        answer = await self._http.call("POST", f"/v1/escalations/{name}", dumps(members))
        if isinstance(answer, dict) and answer.get("ok") is False:
            why = answer.get("message") or answer.get("reason") or answer.get("outcome")
            raise EscalationRefused(409, f"{name} was refused: {why or dumps(answer)}", answer)
        return answer
