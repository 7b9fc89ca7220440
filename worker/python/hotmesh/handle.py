"""One job, of a workflow or a graph."""
# mypy: enable-incomplete-feature="Unpack"

import asyncio
from collections.abc import AsyncIterator, Awaitable, Mapping
from contextlib import aclosing
from typing import TYPE_CHECKING, Any, Generic, TypeVar, Unpack

from ._base import failures
from ._base.codec import decoded, encoded
from ._base.definition import Definition, Target, input_of, on_queue, resolve
from ._base.jsontext import Json
from ._base.options import Duration, Seconds, seconds
from ._base.readers import Reader, read
from ._transport.http import refusal_of, segment
from .errors import JobFailed
from .options import InterruptOptions

if TYPE_CHECKING:
    from .client import Client

R = TypeVar("R")

_WORKFLOW_DATA = {"response", "context", "done"}


class Handle(Generic[R]):
    """Client.start and Client.handle give one."""

    def __init__(self, client: "Client", id: str, reader: Reader, definition: Definition | None,
                 existing: bool = False) -> None:
        self.id = id
        self.existing = existing  # the start has found this job, and has made none
        self._client, self._reader, self._definition = client, reader, definition

    def __repr__(self) -> str:
        return f"<Handle {self.id!r}>"

    async def result(self, timeout: Seconds | None = None) -> R:
        """Waits through any outage, and gives what the workflow returned, or a graph's data.

        A job that has failed raises JobFailed. The timeout raises TimeoutError; the job goes on.
        """
        ending = self._client._batchers()[1].wait(self.id)
        job = await (ending if timeout is None else self._within(ending, seconds(timeout)))
        if error := job.get("error"):
            known = [self._definition.namespace] if self._definition else []
            raise failures.from_object(error, JobFailed, known)
        value = job["data"].get("response") if self._is_workflow(job) else job["data"]
        result: R = read(self._reader, decoded(value, self._client._codec),
                         f'the result of job "{self.id}"')
        return result

    async def _within(self, ending: Awaitable[Json], timeout: float) -> Json:
        try:
            async with asyncio.timeout(timeout):
                return await ending
        except TimeoutError:
            raise TimeoutError(f'job "{self.id}" has not ended after {timeout:g} s') from None

    def _is_workflow(self, job: Json) -> bool:
        """A workflow's job has a fixed trigger, and no time bucket for statistics."""
        metadata = job["metadata"]
        return bool(self._definition) or (metadata["aid"] == "trigger" and metadata["ts"] == "0"
                                          and job["data"].keys() <= _WORKFLOW_DATA)

    async def signal(self, signal_id: str, data: Any = None, *, expire: Duration | None = None
                     ) -> None:
        """Reaches a condition of this job or of a descendant. It is kept until one waits."""
        await self._client._call("POST", f"/notify/{segment(signal_id)}", self._client._text(data),
                                 job=self.id, descend=True, expire=expire)

    async def hook(self, workflow: Target, /, *args: Any, task_queue: str | None = None,
                   search: Mapping[str, Any] | None = None) -> None:
        """Starts another workflow function inside this job."""
        name, _, definition = resolve(workflow, "workflow", args)
        await self._call("POST", "/hook", encoded(input_of(args), self._client._codec),
                         name=on_queue(name, task_queue), search=search,
                         workflow=bool(definition or task_queue))

    async def progress(self) -> AsyncIterator[Json]:
        """Gives the kept reports of its activities, and then new ones until the job ends."""
        path = f"{self._client._path}/jobs/{segment(self.id)}/progress"
        async with aclosing(self._client._http.events(path)) as events:
            async for name, data in events:
                if name == "progress":
                    yield data
                elif name == "ended":
                    if "metadata" not in data:  # it was deleted
                        raise refusal_of(data["error"])
                    return

    async def describe(self) -> Json:
        """Its state, and what it is waiting for."""
        return await self._call("GET", "/describe")

    async def state(self) -> Json:
        """Its metadata and data as they are now. A workflow's entity is at data.context."""
        return await self._call("GET", "")

    async def export(self) -> Json:
        """Its whole history, which hotmesh.testing.check_history takes."""
        return await self._call("GET", "/export")

    async def cancel(self, reason: str | None = None) -> None:
        """The workflow gets CancelledError, and may clean up."""
        await self._call("POST", "/cancel", reason=reason)

    async def interrupt(self, reason: str | None = None, **options: Unpack[InterruptOptions]
                        ) -> None:
        """Ends the job at once. None of its code runs."""
        await self._call("POST", "/interrupt", reason=reason, **options)

    async def retry(self, from_step: int | str | None = None) -> None:
        """Reopens a failed job at the step that failed, or at an earlier one."""
        await self._call("POST", "/retry", **{"from": from_step})

    async def pause(self) -> None:
        """The job starts nothing more, and its timeouts stop counting, until `resume`."""
        await self._call("POST", "/pause")

    async def resume(self) -> None:
        await self._call("POST", "/resume")

    async def move(self, build: str | None = None) -> None:
        """Moves it to this build, or to the current one."""
        await self._call("POST", "/move", to=build)

    async def scrub(self) -> None:
        """Erases the job, running or not, from history too."""
        await self._call("DELETE", "")

    async def _call(self, method: str, path: str, body: str | None = None, /, **query: Any) -> Json:
        return await self._client._call(method, f"/jobs/{segment(self.id)}{path}", body, **query)
