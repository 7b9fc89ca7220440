"""Answers function tasks: from a cached run where it can, and otherwise by a replay."""

import itertools
import secrets
import time
from collections import OrderedDict
from typing import Any

from .._base.definition import Definition
from .._base.jsontext import loads
from .history import Fetch, FunctionTask, History
from .reply import reply_of
from .run import Run

_MOST_CACHED_STEPS = 100_000
# The time of a continued step leaves out its wait in the queue, so that must be short.
_LONGEST_QUEUE_WAIT = 0.5


class Executor:
    """The runs that have waited longest leave the cache first. Replies are JSON."""

    def __init__(self, most_runs: int) -> None:
        self._most_runs = most_runs
        self.advancing: Run | None = None  # the run whose code is running, for other threads
        self._runs: OrderedDict[str, Run] = OrderedDict()
        self._steps = 0
        self._name, self._secret = secrets.token_urlsafe(6), secrets.token_urlsafe(12)
        self._numbers = itertools.count()
        # The runs that wait for one new activity, by the id of their continuation.
        self._waiting: dict[str, tuple[Run, float]] = {}
        self._continuation_ids: dict[str, str] = {}

    def answer_now(self, task: FunctionTask, definition: Definition) -> str | None:
        """Gives None if steps must be fetched first."""
        run = self._runs.get(task["history"])
        if run and run.history.provisional and task.get("cancelled"):
            # A continuation that came too late may have seen its outcome before the cancel.
            self._evict(task["history"])
        elif run:
            run.history.merge(task["steps"])
            if not run.history.matches(task):
                return None
            self._take(task["history"])
            if run.resume(task):
                return self._advance(run)
            run.close()
            return None
        history = History(task["steps"])
        return self._advance(Run(task, history, definition)) if history.matches(task) else None

    async def answer(self, task: FunctionTask, definition: Definition, fetch: Fetch) -> str:
        """Call this after `answer_now` has given None."""
        if run := self._take(task["history"]):
            resumed = False
            try:
                complete = await run.history.complete(task, fetch, run.moved_signals())
                resumed = complete and run.resume(task)
            finally:
                if not resumed:
                    run.close()
            if resumed:
                return self._advance(run)
        # A function may change the values that it is given, so a replay never reuses a history.
        history = History(await fetch(None))
        if not history.matches(task):
            raise RuntimeError("the function's history does not match its checksum")
        return self._advance(Run(task, history, definition))

    def continue_function(self, offer: dict[str, Any], taken: float, result: str) -> str | None:
        """Gives an activity's result to its function, if that is cached. Returns the
        `continuation` of the activity's reply. `taken` is when the activity's task arrived."""
        run, since = self._waiting.get(offer["id"], (None, 0))
        if not run or taken - since > _LONGEST_QUEUE_WAIT or len(result) * 8 > run.task["limit"]:
            return None
        self._take(run.task["history"])
        step, at = run.unrecorded[0], offer["at"] + int((time.monotonic() - taken) * 1000)
        run.history.assume({"step": step.index, "kind": step.kind, "name": step.name,
                            "order": offer["order"], "at": at, "value": loads(result)})
        if not run.resume({**run.task, "attempt": 1}):
            run.close()
            return None
        return f'{{"key":"{offer["id"]}.{self._secret}","at":{at},"data":{self._advance(run)}}}'

    def close(self) -> None:
        while self._runs:
            self._evict(next(iter(self._runs)))

    def _take(self, key: str) -> Run | None:
        if run := self._runs.pop(key, None):
            self._steps -= run.position
            self._waiting.pop(self._continuation_ids.pop(key, ""), None)
        return run

    def _evict(self, key: str) -> None:
        if run := self._take(key):
            run.close()

    def _advance(self, run: Run) -> str:
        suspended, self.advancing = False, run
        try:
            run.advance()
            text, suspended = reply_of(run)
        finally:
            self.advancing = None
            if suspended:
                self._store(run)
            else:
                run.close()
        return self._with_continuation(run, text) if run.task["history"] in self._runs else text

    def _with_continuation(self, run: Run, text: str) -> str:
        if (len(run.unrecorded) != 1 or run.unrecorded[0].kind != "activity"
                or len(text) * 5 > run.task["limit"]):
            return text
        name = self._continuation_ids[run.task["history"]] = f"{self._name}{next(self._numbers):x}"
        self._waiting[name] = run, time.monotonic()
        return f'{text[:-1]},"continuation":"{name}.{self._secret}"}}'

    def _store(self, run: Run) -> None:
        self._evict(run.task["history"])
        self._runs[run.task["history"]] = run
        self._steps += run.position
        while len(self._runs) > self._most_runs or self._steps > _MOST_CACHED_STEPS:
            self._evict(next(iter(self._runs)))
