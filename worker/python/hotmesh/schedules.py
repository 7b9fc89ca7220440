"""The schedules of an app."""

from ._base.definition import Target, definition_of
from ._base.jsontext import Json
from ._transport.http import Http, segment


class Schedules:
    """The schedules of the app's graphs and workflows. A topic may be given as a workflow."""

    def __init__(self, http: Http, app_path: str) -> None:
        self._http, self._path = http, f"{app_path}/schedules"

    async def list(self) -> Json:
        return await self._http.call("GET", self._path)

    async def pause(self, topic: Target) -> None:
        await self._change(topic, "pause")

    async def resume(self, topic: Target) -> None:
        await self._change(topic, "resume")

    async def trigger(self, topic: Target) -> str | None:
        """Adds a tick now. Gives its job's id, or None if the tick is queued."""
        job: str | None = (await self._change(topic, "trigger"))[0].get("jid")
        return job

    async def _change(self, topic: Target, action: str) -> Json:
        name = topic if isinstance(topic, str) else definition_of(topic, "workflow").name
        return await self._http.call("POST", f"{self._path}/{segment(name)}/{action}")
