"""Finds jobs by filters, or acts on them, a page at a time."""

from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, time
from typing import Any

from .._base.definition import definition_of
from .._base.jsontext import Json, dumps
from ..errors import HotMeshError, Unavailable
from .http import Http, refusal_of

_PAGE = 200
_JSON_FILTERS = {"input", "data", "entity", "search", "where"}
_ALWAYS_IN_REDIS = {"pending", "running", "paused", "stuck"}


@dataclass
class BulkResult:
    """What a call on many jobs has done."""

    jobs: list[str] = field(default_factory=list)  # those that it has changed, or would change
    refused: dict[str, HotMeshError] = field(default_factory=dict)


def _parameter(name: str, value: Any) -> Any:
    if name in _JSON_FILTERS:
        return dumps(value)
    if name == "topic" and not isinstance(value, str):
        return definition_of(value, "workflow").name
    if isinstance(value, date) and not isinstance(value, datetime):
        return datetime.combine(value, time())
    return value


class Searches:
    def __init__(self, http: Http, app_path: str) -> None:
        self._http, self._path = http, f"{app_path}/jobs"

    async def page(self, method: str, path: str, filters: Mapping[str, Any], partial: bool,
                   **more: Any) -> Json:
        query = {name: _parameter(name, value) for name, value in filters.items()
                 if value is not None}
        page = await self._http.call(method, self._path + path, **query, **more)
        if page.get("partial") and not partial and query.get("state") not in _ALWAYS_IN_REDIS:
            raise Unavailable(503, "history is unavailable, so only the jobs in Redis were found")
        return page

    async def rows(self, method: str, path: str, filters: Mapping[str, Any], limit: int | None,
                   partial: bool = False) -> AsyncIterator[Json]:
        after = None
        while limit is None or limit > 0:
            page = await self.page(method, path, filters, partial, after=after,
                                   limit=min(limit or _PAGE, _PAGE))
            for row in page["jobs"]:
                yield row
            if not (after := page["next"]):
                return
            limit = limit and limit - len(page["jobs"])

    async def change(self, method: str, path: str, options: Mapping[str, Any]) -> BulkResult:
        result, query = BulkResult(), dict(options)
        limit = query.pop("limit", None)
        async for row in self.rows(method, path, query, limit):
            if row.get("error") and not query.get("dry_run"):  # a listed job has its own error
                result.refused[row["jid"]] = refusal_of(row["error"])
            else:
                result.jobs.append(row["jid"])
        return result
