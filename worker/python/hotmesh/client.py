"""The client of one app. Reports, such as that of `describe`, are the server's JSON."""
# mypy: enable-incomplete-feature="Unpack"

import asyncio
import os
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import aclosing
from pathlib import Path
from typing import Any, TypeVar, Unpack, overload

from ._base import failures
from ._base.codec import Codec, encoded
from ._base.definition import Target, definition_of, input_of, on_queue, resolve
from ._base.jsontext import Json, dumps
from ._base.options import Duration, Seconds, policy_of, seconds
from ._base.readers import reader_for, unchanged
from ._replay.guard import refuse_in_workflow
from ._transport.http import Http, Request, segment
from ._transport.searches import BulkResult, Searches
from ._transport.starts import Starts
from ._transport.waits import Waits
from .dead_letters import DeadLetters
from .errors import FAILED
from .escalations import Escalations
from .handle import Handle
from .options import BulkInterruptOptions, BulkOptions, JobFilter, StartOptions
from .schedules import Schedules

A = TypeVar("A")
R = TypeVar("R")

_CONNECT_SECONDS = 10


class Client:
    """Any number of tasks, threads and event loops may share one.

    A call is sent again, with an idempotency key, while the server is unavailable. After
    `retry_for` it raises Unavailable.
    """

    def __init__(self, url: str | None = None, *, app: str | None = None, token: str | None = None,
                 ca_file: str | None = None, retry_for: Seconds = 30, codec: Codec | None = None
                 ) -> None:
        """Like `connect`, but it does not contact the server."""
        app = app or os.environ.get("HOTMESH_APP")
        if not app:
            raise ValueError("no app is given: pass app, or set HOTMESH_APP")
        self.app, self._codec = app, codec
        self._http = Http(url, token, ca_file, seconds(retry_for))
        self._path = f"/v1/apps/{segment(app)}"
        self._by_loop: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, tuple[Starts, Waits]]
        self._by_loop = weakref.WeakKeyDictionary()
        self._searches = Searches(self._http, self._path)
        self.escalations = Escalations(self._http, app)
        self.dead_letters = DeadLetters(self._http, self._path)
        self.schedules = Schedules(self._http, self._path)

    @classmethod
    async def connect(cls, url: str | None = None, *, app: str | None = None,
                      token: str | None = None, ca_file: str | None = None,
                      retry_for: Seconds = 30, codec: Codec | None = None) -> "Client":
        """Checks that the server accepts the token.

        What is left out comes from HOTMESH_URL, HOTMESH_APP, HOTMESH_TOKEN (or HOTMESH_TOKEN_FILE)
        and HOTMESH_CA_FILE.
        """
        refuse_in_workflow("the client")
        client = cls(url, app=app, token=token, ca_file=ca_file, retry_for=retry_for, codec=codec)
        await client._check()
        return client

    async def close(self) -> None:
        """Closes the idle connections. Garbage collection does that too."""
        self._http.close_idle()

    async def __aenter__(self) -> "Client":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    # Jobs

    @overload
    async def start(self, workflow: Callable[[], Awaitable[R]], /,
                    **options: Unpack[StartOptions]) -> Handle[R]: ...
    @overload
    async def start(self, workflow: Callable[[A], Awaitable[R]], arg: A, /,
                    **options: Unpack[StartOptions]) -> Handle[R]: ...
    @overload
    async def start(self, workflow: Callable[..., Awaitable[R]], first: Any, second: Any, /,
                    *args: Any, **options: Unpack[StartOptions]) -> Handle[R]: ...
    @overload
    async def start(self, workflow: str, /, *args: Any, **options: Unpack[StartOptions]
                    ) -> Handle[Any]: ...
    async def start(self, workflow: Target, /, *args: Any, **options: Any) -> Handle[Any]:
        """Starts a workflow, or by its topic a graph, and returns once the job is stored.

        An id that is in use raises DuplicateJob, unless `if_exists` or `signal` is given.
        """
        task_queue, retry = options.pop("task_queue", None), options.pop("retry", None)
        name, reader, definition = resolve(workflow, "workflow", args,
                                           options.pop("result_type", None))
        if options.get("signal") is not None or options.get("signal_data") is not None:
            options["signal_data"] = self._text(options.get("signal_data"))
        members = {option.replace("_", "-"): value for option, value in options.items()}
        members["topic"] = on_queue(name, task_queue)
        if definition or task_queue:
            members["workflow"] = True
        if retry:
            members["retry"] = policy_of(retry)
        data = encoded(input_of(args) if args or definition else "{}", self._codec)
        stored = await self._batchers()[0].start(f'{dumps(members)[:-1]},"data":{data}}}')
        return Handle(self, stored["jid"], reader, definition, bool(stored.get("existing")))

    @overload
    async def execute(self, workflow: Callable[[], Awaitable[R]], /,
                      **options: Unpack[StartOptions]) -> R: ...
    @overload
    async def execute(self, workflow: Callable[[A], Awaitable[R]], arg: A, /,
                      **options: Unpack[StartOptions]) -> R: ...
    @overload
    async def execute(self, workflow: Callable[..., Awaitable[R]], first: Any, second: Any, /,
                      *args: Any, **options: Unpack[StartOptions]) -> R: ...
    @overload
    async def execute(self, workflow: str, /, *args: Any, **options: Unpack[StartOptions]
                      ) -> Any: ...
    async def execute(self, workflow: Any, /, *args: Any, **options: Any) -> Any:
        """Starts a job, and gives its result."""
        return await (await self.start(workflow, *args, **options)).result()

    @overload
    def handle(self, id: str, workflow: Callable[..., Awaitable[R]]) -> Handle[R]: ...
    @overload
    def handle(self, id: str, *, result_type: type[R]) -> Handle[R]: ...
    @overload
    def handle(self, id: str) -> Handle[Any]: ...
    def handle(self, id: str, workflow: Any = None, *, result_type: Any = None) -> Handle[Any]:
        """A job by its id. With its workflow or a result_type, its result is converted."""
        segment(id)
        definition = definition_of(workflow, "workflow") if workflow else None
        reader = (reader_for(result_type) if result_type is not None
                  else definition.result if definition else unchanged)
        return Handle(self, id, reader, definition)

    # Many jobs

    def jobs(self, *, limit: int | None = None, partial: bool = False,
             **filters: Unpack[JobFilter]) -> AsyncIterator[Json]:
        """The rows of `hotmeshctl jobs`, newest first.

        While history is unavailable it raises Unavailable, unless `partial` accepts only the jobs
        in Redis.
        """
        return self._searches.rows("GET", "", filters, limit, partial)

    async def count_jobs(self, *, partial: bool = False, **filters: Unpack[JobFilter]) -> int:
        page = await self._searches.page("GET", "", filters, partial, limit=1, count=True)
        return int(page["count"])

    async def cancel_jobs(self, *, reason: str | None = None, **options: Unpack[BulkOptions]
                          ) -> BulkResult:
        """Cancels the jobs that match, by default the running ones. It needs a filter."""
        return await self._searches.change("POST", "/cancel", {**options, "reason": reason})

    async def interrupt_jobs(self, *, reason: str | None = None,
                             **options: Unpack[BulkInterruptOptions]) -> BulkResult:
        """Ends the jobs that match at once, by default the running ones."""
        return await self._searches.change("POST", "/interrupt", {**options, "reason": reason})

    async def retry_jobs(self, *, from_step: int | str | None = None,
                         **options: Unpack[BulkOptions]) -> BulkResult:
        """Reopens the jobs that match, by default the failed ones."""
        return await self._searches.change("POST", "/retry", {**options, "from": from_step})

    async def pause_jobs(self, **options: Unpack[BulkOptions]) -> BulkResult:
        """Pauses the jobs that match, by default the running ones."""
        return await self._searches.change("POST", "/pause", options)

    async def resume_jobs(self, **options: Unpack[BulkOptions]) -> BulkResult:
        """Resumes the jobs that match, by default the paused ones."""
        return await self._searches.change("POST", "/resume", options)

    async def scrub_jobs(self, **options: Unpack[BulkOptions]) -> BulkResult:
        """Erases the jobs that match, by default those that are done, from history too."""
        return await self._searches.change("DELETE", "", options)

    async def counts(self) -> Json:
        """The number of stored jobs, by state and by topic."""
        return await self._call("GET", "/counts")

    async def trend(self, period: Duration | None = None) -> Json:
        """Counts the jobs that started and ended over time, by default in the last hour."""
        return await self._call("GET", "/trend", period=period)

    async def queues(self) -> Json:
        """Each worker topic's backlog and workers."""
        return await self._call("GET", "/queues")

    async def events(self, pattern: str | None = None) -> AsyncIterator[tuple[str, Json]]:
        """Follows the app. It gives "ready", and then each "published" and "ended" with its data.

        Events are not stored. "ready" comes again after an outage, in which some may be lost.
        """
        async with aclosing(self._http.events(f"{self._path}/events", pattern=pattern)) as events:
            async for event in events:
                yield event

    # Signals and replies

    async def signal(self, signal_id: str, data: Any = None, *, expire: Duration | None = None
                     ) -> None:
        """Signals whichever workflow waits on this id. Handle.signal addresses one job."""
        await self._call("POST", f"/notify/{segment(signal_id)}", self._text(data), expire=expire)

    async def signal_graph(self, /, topic: str, data: Any, **options: Any) -> None:
        """Signals a graph's hook. The options are job, code and status."""
        await self._call("POST", f"/signal/{segment(topic)}", dumps(data), **options)

    async def reply(self, metadata: Mapping[str, Any], result: Any = None, *,
                    error: Exception | None = None) -> None:
        """Completes an activity that raised CompleteLater. `metadata` is from its Info."""
        failure = error and failures.to_object(error, FAILED)
        await self._call("POST", "/reply", dumps(failure) if failure else self._text(result),
                         metadata=metadata, status=failure and "error",
                         code=failure and failure["code"])

    # Deployment

    async def deploy(self, manifest: str | os.PathLike[str] | Mapping[str, Any], *,
                     activate: bool = False) -> Json:
        """Stores a version, which is YAML text, a Path or a mapping."""
        text = (manifest if isinstance(manifest, str) else dumps(manifest)
                if isinstance(manifest, Mapping) else Path(manifest).read_text("utf-8-sig"))
        return await self._call("POST", "/versions", text, activate=activate)

    async def activate(self, version: str) -> Json:
        return await self._call("POST", f"/versions/{segment(version)}/activate")

    async def versions(self) -> Json:
        """The versions, and the builds of each workflow."""
        return await self._call("GET", "/versions")

    async def activate_build(self, build: str, *, topic: str | None = None) -> Json:
        return await self._call("POST", f"/builds/{segment(build)}/activate", topic=topic)

    async def move_build(self, build: str, *, to: str | None = None, topic: str | None = None
                         ) -> Json:
        return await self._call("POST", f"/builds/{segment(build)}/move", to=to, topic=topic)

    async def forget_build(self, build: str, *, topic: str | None = None) -> Json:
        return await self._call("DELETE", f"/builds/{segment(build)}", topic=topic)

    async def request(self, method: str, path: str, body: Any = None, /, **query: Any) -> Json:
        """Calls any route of the HTTP API. A path that does not begin with "/" is under the app."""
        whole = path if path.startswith("/") else f"{self._path}/{path}"
        return await self._http.call(method, whole, None if body is None else dumps(body), **query)

    async def _call(self, method: str, path: str, body: str | None = None, /, **query: Any) -> Json:
        return await self._http.call(method, self._path + path, body, **query)

    def _text(self, value: Any) -> str:
        return encoded(dumps(value), self._codec)

    async def _check(self) -> None:
        await self._http.retried(Request("GET", "/v1/me", timeout=_CONNECT_SECONDS),
                                 min(self._http.retry_for, _CONNECT_SECONDS))

    def _batchers(self) -> tuple[Starts, Waits]:
        refuse_in_workflow("the client")
        loop = asyncio.get_running_loop()
        if loop not in self._by_loop:
            self._by_loop[loop] = Starts(self._http, self._path), Waits(self._http, self._path)
        return self._by_loop[loop]
