"""The client for code that has no event loop, such as Django's views and scripts.

Each call runs that of the async client on one background loop, so the starts and waits of all
threads still share requests.
"""
# mypy: enable-incomplete-feature="Unpack"

import functools
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, Unpack, overload

from ._base.codec import Codec
from ._base.options import Seconds
from ._base.threads import block_on, start_in_background
from ._replay.guard import refuse_in_workflow
from .client import Client
from .dead_letters import DeadLetters
from .handle import Handle
from .options import StartOptions
from .schedules import Schedules

A = TypeVar("A")
R = TypeVar("R")
P = ParamSpec("P")


def _wait(method: Callable[..., Coroutine[Any, Any, R]], /, *args: Any, **options: Any) -> R:
    refuse_in_workflow("the client")
    return block_on(method(*args, **options))


def _iterate(items: Any) -> Iterator[Any]:
    async def advance() -> list[Any]:
        async for item in items:
            return [item]
        return []

    async def close() -> None:
        if not items.ag_running:  # after Ctrl-C, the cancel of `advance` ends it
            await items.aclose()

    try:
        while found := _wait(advance):
            yield found[0]
    finally:
        start_in_background(close())


def _blocking(method: Callable[Concatenate[Any, P], Coroutine[Any, Any, R]]
              ) -> Callable[Concatenate[Any, P], R]:
    @functools.wraps(method)
    def call(self: Any, /, *args: P.args, **options: P.kwargs) -> R:
        return _wait(method, self._async, *args, **options)
    return call


def _iterating(method: Callable[Concatenate[Any, P], AsyncIterator[R]]
               ) -> Callable[Concatenate[Any, P], Iterator[R]]:
    @functools.wraps(method)
    def call(self: Any, /, *args: P.args, **options: P.kwargs) -> Iterator[R]:
        return _iterate(method(self._async, *args, **options))
    return call


class BlockingClient:
    """It has the calls of Client. Threads may share one, and it still works after a fork."""

    def __init__(self, url: str | None = None, *, app: str | None = None, token: str | None = None,
                 ca_file: str | None = None, retry_for: Seconds = 30, codec: Codec | None = None
                 ) -> None:
        """It does not contact the server, so it can be made when a module is imported."""
        self._async = Client(url, app=app, token=token, ca_file=ca_file, retry_for=retry_for,
                             codec=codec)
        self.app = self._async.app
        self.escalations = _BlockingEscalations(self._async)
        self.dead_letters = _BlockingDeadLetters(self._async)
        self.schedules = _BlockingSchedules(self._async)

    @classmethod
    def connect(cls, url: str | None = None, **options: Any) -> "BlockingClient":
        """Also checks that the server accepts the token."""
        client = cls(url, **options)
        _wait(client._async._check)
        return client

    def __enter__(self) -> "BlockingClient":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @overload
    def start(self, workflow: Callable[[], Awaitable[R]], /,
              **options: Unpack[StartOptions]) -> "BlockingHandle[R]": ...
    @overload
    def start(self, workflow: Callable[[A], Awaitable[R]], arg: A, /,
              **options: Unpack[StartOptions]) -> "BlockingHandle[R]": ...
    @overload
    def start(self, workflow: Callable[..., Awaitable[R]], first: Any, second: Any, /,
              *args: Any, **options: Unpack[StartOptions]) -> "BlockingHandle[R]": ...
    @overload
    def start(self, workflow: str, /, *args: Any, **options: Unpack[StartOptions]
              ) -> "BlockingHandle[Any]": ...
    def start(self, workflow: Any, /, *args: Any, **options: Any) -> "BlockingHandle[Any]":
        return BlockingHandle(_wait(self._async.start, workflow, *args, **options))

    @overload
    def execute(self, workflow: Callable[[], Awaitable[R]], /,
                **options: Unpack[StartOptions]) -> R: ...
    @overload
    def execute(self, workflow: Callable[[A], Awaitable[R]], arg: A, /,
                **options: Unpack[StartOptions]) -> R: ...
    @overload
    def execute(self, workflow: Callable[..., Awaitable[R]], first: Any, second: Any, /,
                *args: Any, **options: Unpack[StartOptions]) -> R: ...
    @overload
    def execute(self, workflow: str, /, *args: Any, **options: Unpack[StartOptions]
                ) -> Any: ...
    def execute(self, workflow: Any, /, *args: Any, **options: Any) -> Any:
        return _wait(self._async.execute, workflow, *args, **options)

    @overload
    def handle(self, id: str, workflow: Callable[..., Awaitable[R]]) -> "BlockingHandle[R]": ...
    @overload
    def handle(self, id: str, *, result_type: type[R]) -> "BlockingHandle[R]": ...
    @overload
    def handle(self, id: str) -> "BlockingHandle[Any]": ...
    def handle(self, id: str, workflow: Any = None, **options: Any) -> "BlockingHandle[Any]":
        return BlockingHandle(self._async.handle(id, workflow, **options))

    close = _blocking(Client.close)
    jobs = _iterating(Client.jobs)
    count_jobs = _blocking(Client.count_jobs)
    cancel_jobs = _blocking(Client.cancel_jobs)
    interrupt_jobs = _blocking(Client.interrupt_jobs)
    retry_jobs = _blocking(Client.retry_jobs)
    pause_jobs = _blocking(Client.pause_jobs)
    resume_jobs = _blocking(Client.resume_jobs)
    scrub_jobs = _blocking(Client.scrub_jobs)
    counts = _blocking(Client.counts)
    trend = _blocking(Client.trend)
    queues = _blocking(Client.queues)
    events = _iterating(Client.events)
    signal = _blocking(Client.signal)
    signal_graph = _blocking(Client.signal_graph)
    reply = _blocking(Client.reply)
    deploy = _blocking(Client.deploy)
    activate = _blocking(Client.activate)
    versions = _blocking(Client.versions)
    activate_build = _blocking(Client.activate_build)
    move_build = _blocking(Client.move_build)
    forget_build = _blocking(Client.forget_build)
    request = _blocking(Client.request)


class BlockingHandle(Generic[R]):
    """It has the calls of Handle."""

    def __init__(self, handle: Handle[R]) -> None:
        self._async, self.id, self.existing = handle, handle.id, handle.existing

    def __repr__(self) -> str:
        return f"<BlockingHandle {self.id!r}>"

    def result(self, timeout: Seconds | None = None) -> R:
        return _wait(self._async.result, timeout)

    signal = _blocking(Handle.signal)
    hook = _blocking(Handle.hook)
    progress = _iterating(Handle.progress)
    describe = _blocking(Handle.describe)
    state = _blocking(Handle.state)
    export = _blocking(Handle.export)
    cancel = _blocking(Handle.cancel)
    interrupt = _blocking(Handle.interrupt)
    retry = _blocking(Handle.retry)
    pause = _blocking(Handle.pause)
    resume = _blocking(Handle.resume)
    move = _blocking(Handle.move)
    scrub = _blocking(Handle.scrub)


class _BlockingSchedules:
    def __init__(self, client: Client) -> None:
        self._async = client.schedules

    list = _blocking(Schedules.list)
    pause = _blocking(Schedules.pause)
    resume = _blocking(Schedules.resume)
    trigger = _blocking(Schedules.trigger)


class _BlockingDeadLetters:
    def __init__(self, client: Client) -> None:
        self._async = client.dead_letters

    list = _blocking(DeadLetters.list)
    resend = _blocking(DeadLetters.resend)
    dismiss = _blocking(DeadLetters.dismiss)


class _BlockingEscalations:
    def __init__(self, client: Client) -> None:
        self._async = client.escalations

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        return functools.partial(_wait, getattr(self._async, name))

    def events(self, role: str | None = None) -> Iterator[tuple[str, Any]]:
        return _iterate(self._async.events(role))
