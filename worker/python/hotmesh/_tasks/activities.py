"""Calls an activity for a task, and writes its reply."""

import asyncio
import contextvars
import inspect
import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from .._base.codec import Codec, decoded, encoded, is_encoded
from .._base.definition import Definition
from .._base.jsontext import dumps, size_of
from .._base.threads import call_in_loop, run_on_thread
from ..errors import FAILED, RETRY, TOO_BIG, ConversionError, Failure
from .task import DATA, PENDING, RELEASE, Answer, Message, Task, error_answer

Interceptor = Callable[[Any], AbstractContextManager[object]]

_LARGEST_PROGRESS = 64 * 1024
_NOTHING = nullcontext()
_log = logging.getLogger("hotmesh")
_current: contextvars.ContextVar["Call"] = contextvars.ContextVar("activity")


@dataclass(frozen=True)
class Info:
    """The facts of one attempt of an activity."""

    name: str
    job_id: str
    idempotency_key: str  # the same in every attempt
    attempt: int  # from 1
    checkpoint: Any  # the last progress of an earlier attempt, or None
    traceparent: str | None
    tracestate: str | None
    metadata: Mapping[str, Any]  # names the task in Client.reply


class CompleteLater(BaseException):
    """Raise this to leave the task open. Client.reply completes it, from any process."""


def current() -> "Call":
    if call := _current.get(None):
        return call
    raise RuntimeError("this call works only inside an activity that a worker or "
                       "hotmesh.testing runs")


class Call:
    """One attempt. Run it in a context of its own, in which `current` then finds it."""

    def __init__(self, definition: Definition, message: Message, on_progress: Callable[[str], None],
                 interceptors: Sequence[Interceptor] = (), codec: Codec | None = None) -> None:
        self.definition, self._message, self._codec = definition, message, codec
        self._on_progress, self._interceptors = on_progress, interceptors

    @cached_property
    def info(self) -> Info:
        message = self._message
        return Info(self.definition.name, message["metadata"]["jid"], message["key"],
                    message["attempt"], message.get("checkpoint"), message.get("traceparent"),
                    message.get("tracestate"), message["metadata"])

    @property
    def cancelled(self) -> threading.Event:
        """It is made at first use, by either thread, because most activities never ask."""
        event: threading.Event = vars(self).get("_cancelled") or vars(self).setdefault(
            "_cancelled", threading.Event())
        return event

    def report(self, value: Any) -> None:
        if size_of(text := dumps(value)) > _LARGEST_PROGRESS:
            raise ConversionError(f"a report of progress may have {_LARGEST_PROGRESS} bytes, but "
                                  f"this one has {size_of(text)}", TOO_BIG)
        self._on_progress(text)

    def run(self) -> Answer:
        _current.set(self)
        result = None  # an interceptor may suppress an exception
        try:
            arguments = self.definition.arguments(self._message["data"])
            with self._intercepted():
                result = self.definition.function(*arguments)
                if inspect.iscoroutine(result):  # a plain decorator has wrapped an `async def`
                    result = asyncio.run(result)
            return self._succeeded(result)
        except BaseException as error:
            return self._failed(error)

    async def run_async(self) -> Answer:
        _current.set(self)
        result = None  # an interceptor may suppress an exception
        try:
            arguments = self.definition.arguments(self._message["data"])
            with self._intercepted():
                result = await self.definition.function(*arguments)
            return self._succeeded(result)
        except (KeyboardInterrupt, GeneratorExit):
            raise
        except BaseException as error:
            if isinstance(error, asyncio.CancelledError) and not self.cancelled.is_set() and (
                    task := asyncio.current_task()) and task.cancelling():
                raise  # the program is ending its event loop, which is no failure of the activity
            return self._failed(error)

    def _intercepted(self) -> AbstractContextManager[object]:
        if not self._interceptors:
            return _NOTHING
        with ExitStack() as stack:
            for interceptor in self._interceptors:
                stack.enter_context(interceptor(self.info))
            entered = stack.pop_all()
        return entered

    def _succeeded(self, result: Any) -> Answer:
        return DATA + encoded(dumps(result), self._codec)

    def _failed(self, error: BaseException) -> Answer:
        if isinstance(error, CompleteLater):
            return PENDING
        if not self.cancelled.is_set():
            _log.warning('%s of job "%s" failed on attempt %s: %r', self.definition.title,
                         self.info.job_id, self.info.attempt, error,
                         exc_info=None if isinstance(error, Failure) else error)
        return error_answer(error, FAILED)


class Activities:
    """Starts the activities of one worker."""

    def __init__(self, definitions: Mapping[str, Definition], task_queue: str | None,
                 interceptors: Sequence[Interceptor], codec: Codec | None,
                 continued: Callable[[Task, Answer], Answer]) -> None:
        self._continued = continued
        self._definitions, self._task_queue = definitions, task_queue
        self._interceptors, self._codec = interceptors, codec
        self._loop = asyncio.get_running_loop()
        self._context = contextvars.copy_context()  # for functions, which must not see an activity

    def _call_for(self, task: Task) -> Call:
        message = task.message
        codec = self._codec if is_encoded(message["data"]) else None  # a graph needs a plain result
        data = message["data"] = decoded(message["data"], codec)
        name = message["topic"]
        if self._task_queue:
            name = str(data.get("$activity")) if isinstance(data, dict) else None
        if name not in self._definitions:
            raise Failure(f'the worker of the task queue "{self._task_queue}" has no activity '
                          f'named "{name}"', RETRY)
        return Call(self._definitions[name], message,
                    partial(call_in_loop, self._loop, task.report), self._interceptors, codec)

    def begin(self, task: Task) -> None:
        try:
            call = self._call_for(task)
        except Exception as error:
            _log.warning('task "%s" of job "%s" failed on attempt %s: %r', task.message["topic"],
                         task.message["metadata"]["jid"], task.message["attempt"], error)
            task.end(error_answer(error, FAILED))
            return
        if call.definition.is_async:
            running = self._loop.create_task(self._run_on_loop(call, task))
            task.on_cancel = partial(_cancel, call, running)
        else:
            task.on_cancel = partial(_cancel, call, None)
            run_on_thread(partial(self._run_blocking, call, task, contextvars.copy_context()))

    def _run_blocking(self, call: Call, task: Task, context: contextvars.Context) -> None:
        call_in_loop(self._loop, partial(self._end, task), context.run(call.run))

    async def _run_on_loop(self, call: Call, task: Task) -> None:
        try:
            answer = await call.run_async()
        except asyncio.CancelledError:
            task.end(RELEASE)
            raise
        self._context.copy().run(self._end, task, answer)

    def _end(self, task: Task, answer: Answer) -> None:
        task.end(self._continued(task, answer))


def _cancel(call: Call, running: asyncio.Task[None] | None) -> None:
    call.cancelled.set()
    if running:
        running.cancel("the activity was cancelled")
