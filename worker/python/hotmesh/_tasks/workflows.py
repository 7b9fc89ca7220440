"""Registers a worker's workflows, and answers their tasks."""

import asyncio
import logging
from collections.abc import Mapping
from functools import partial

from .._base.definition import Definition, on_queue
from .._base.jsontext import dumps
from .._replay.executor import Executor
from .._replay.history import Record
from .._transport.http import Http, Request
from ..errors import RETRY, NotFound, Unavailable
from .task import DATA, RELEASE, Answer, Task, error_answer
from .watchdog import Watchdog

_log = logging.getLogger("hotmesh")


class Workflows:
    def __init__(self, http: Http, app_path: str, definitions: Mapping[str, Definition],
                 build: str | None, most_cached: int) -> None:
        self._http, self._app_path, self._build = http, app_path, build
        self._definitions = list(definitions.values())
        self._by_topic: dict[str, Definition] = {}
        self._executor = Executor(most_cached)
        self._watchdog = Watchdog(self._executor)
        self._fetching: set[asyncio.Task[None]] = set()

    async def register(self, reconnect: bool) -> list[str]:
        """Gives the topics. Only the first call waits for a server that is away."""
        workflows = [{"name": on_queue(each.name, each.task_queue), "settings": each.settings}
                     for each in self._definitions]
        request = Request("POST", f"{self._app_path}/workflows", dumps(
            {"workflows": workflows, "build": self._build, "reconnect": reconnect}))
        answer = await (self._http.send(request) if reconnect
                        else self._http.retried(request, float("inf")))
        self._by_topic = dict(zip(answer["topics"], self._definitions, strict=True))
        return list(self._by_topic)

    def close(self) -> None:
        for fetching in self._fetching:
            fetching.cancel()
        self._watchdog.close()
        self._executor.close()

    def begin(self, task: Task) -> None:
        definition = self._by_topic[task.message["topic"]]
        try:
            reply = self._executor.answer_now(task.message["data"], definition)
        except Exception as error:
            _fail(task, definition, error)
            return
        if reply:
            task.end(DATA + reply)
            return
        fetching = asyncio.create_task(self._fetch_and_answer(task, definition))
        fetching.add_done_callback(self._fetching.discard)
        self._fetching.add(fetching)

    def continued(self, task: Task, answer: Answer) -> Answer:
        """Adds the next reply of an activity's function to its answer, if that can be done here."""
        offer = task.message["metadata"].get("continuation")
        if not offer or task.cancelled or not answer.startswith(DATA):
            return answer
        try:
            continuation = self._executor.continue_function(offer, task.taken, answer[len(DATA):])
        except Exception:  # the function gets a task of its own, which reports the failure
            return answer
        return f'{answer},"continuation":{continuation}' if continuation else answer

    async def _fetch_and_answer(self, task: Task, definition: Definition) -> None:
        try:
            reply = await self._executor.answer(task.message["data"], definition,
                                                partial(self._fetch, task))
        except (NotFound, Unavailable):  # the task was withdrawn, or the server is away
            task.end(RELEASE)
        except Exception as error:
            _fail(task, definition, error)
        else:
            task.end(DATA + reply)

    async def _fetch(self, task: Task, indexes: list[int] | None) -> list[Record]:
        body = dumps({"id": task.id, "steps": indexes})
        steps: list[Record] = (await self._http.retried(
            Request("POST", f"{self._app_path}/tasks/history", body)))["steps"]
        return steps


def _fail(task: Task, definition: Definition, error: Exception) -> None:
    _log.error('cannot run %s of job "%s"', definition.title, task.message["metadata"]["jid"],
               exc_info=error)
    task.end(error_answer(error, RETRY))
