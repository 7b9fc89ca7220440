"""Runs workflows in the test's own thread, with no server."""
# mypy: enable-incomplete-feature="Unpack"

import atexit
from collections.abc import Awaitable, Callable, Iterable
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar, Unpack, overload

from .._base.definition import (
    Definition,
    Function,
    Target,
    definition_of,
    find_definition,
    input_of,
    resolve,
)
from .._base.jsontext import dumps, loads
from .._base.options import Seconds, given, policy_of, seconds
from .._base.readers import unchanged
from .._replay.executor import Executor
from ..errors import INVALID, BadRequest, DuplicateJob, NotFound
from ..options import StartOptions
from ._engine import Engine
from ._handles import Escalation, Job
from ._job_data import Refused
from ._state import JobState, Signal, Stalled, failure
from ._world import ActivityCall, FakeWorld

R = TypeVar("R")

_MOST_EVENTS = 200_000  # in one call
_NOT_GIVEN: Any = object()

# Garbage collection would run the `finally` blocks of an unclosed environment's workflows.
_open: set[Executor] = set()


@atexit.register
def _close_all() -> None:
    for executor in _open:
        executor.close()


class Environment:
    """Its calls block, and do all the work that is due before they return.

    Only the activities that are added or replaced can run. They take no time on its clock. With
    `replay=True` a workflow runs from the top after every step, as it would after a restart.
    """

    def __init__(self, *, workflows: Iterable[Function] = (), activities: Iterable[Function] = (),
                 now: datetime | None = None, replay: bool = False) -> None:
        self.calls: list[ActivityCall] = []
        self.emitted: list[tuple[str, Any]] = []
        self._world = FakeWorld(self)
        self._engine = Engine(self._world, round((now or datetime.now(UTC)).timestamp() * 1000),
                              0 if replay else 1000)
        _open.add(self._engine.executor)
        self.add(*workflows, *activities)

    def __enter__(self) -> "Environment":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Drops the workflows that still wait. None of their code runs again."""
        self._engine.executor.close()
        _open.discard(self._engine.executor)

    # What runs

    def add(self, *functions: Function) -> None:
        """Adds real activities, and workflows that are started by name."""
        for function in functions:
            definition = _definition_of(function)
            if definition.kind == "workflow":
                self._world.workflows[definition.name] = definition
            else:
                self._world.performers["activity", definition.name] = definition, 0

    def replace(self, target: Target, function: Function | None = None, *,
                returns: Any = _NOT_GIVEN, takes: Seconds = 0) -> None:
        """Replaces an activity or a child with any callable, or with a fixed result.

        `takes` is how long each attempt lasts on the clock.
        """
        if (function is None) == (returns is _NOT_GIVEN):
            raise TypeError("replace needs either a function or `returns`")
        stand_in = function or (lambda *_: returns)
        # The annotations of the real function still convert the arguments.
        real = None if isinstance(target, str) else _definition_of(target)
        name = real.name if real else str(target)
        definition = (real or Definition("activity", name, stand_in)).replaced(stand_in)
        for kind in [real.kind] if real else ["activity", "workflow"]:
            self._world.performers[kind, name] = definition, round(seconds(takes) * 1000)

    def answer(self, answer: Any, *, role: str | None = None, after: Seconds = 0) -> None:
        """Answers every escalation, or those of a role, now and in future. The newest rule wins.

        `answer` may be a function of the Escalation.
        """
        self._world.answers.insert(0, (role, answer, round(seconds(after) * 1000)))
        for escalation in self.escalations(role):
            self._world.arrange_answer(escalation)
        self.skip(0)

    # Jobs

    @overload
    def start(self, workflow: Callable[..., Awaitable[R]], /, *args: Any,
              **options: Unpack[StartOptions]) -> Job[R]: ...
    @overload
    def start(self, workflow: str, /, *args: Any, **options: Unpack[StartOptions]) -> Job[Any]: ...
    def start(self, workflow: Target, /, *args: Any, **options: Any) -> Job[Any]:
        """Runs the workflow until it waits for time, a signal or a person.

        It takes the options of Client.start, and ignores those that need a server.
        """
        if unknown := options.keys() - StartOptions.__annotations__.keys():
            raise BadRequest(INVALID, f'a start has no option "{min(unknown)}"')
        name, reader, definition = resolve(workflow, "workflow", args, options.get("result_type"))
        if not (definition := definition or self._world.workflows.get(name)):
            raise NotFound(404, f'the workflow "{name}" is unknown; add it to the environment')
        self._world.workflows.setdefault(name, definition)
        job_id = str(options.get("id") or f"job-{len(self._engine.jobs) + 1}")
        existing = self._existing(job_id, name, options.get("if_exists"), options.get("signal"))
        try:
            state = existing or self._engine.start(name, definition, loads(input_of(args)), job_id,
                                                   _job_options(**options))
        except Refused as refusal:
            raise BadRequest(INVALID, str(refusal)) from None
        if signal := options.get("signal"):
            data = loads(dumps(options.get("signal_data")))
            self._engine.signals.send(Signal(signal, data, state))
        self.skip(0)
        return Job(self, state, reader, definition, bool(existing))

    def _existing(self, job_id: str, name: str, if_exists: str | None, signal: str | None
                  ) -> JobState | None:
        """The job that a start uses. Without one, the id is free or its job has been ended."""
        if if_exists not in (None, "fail", "use", "replace"):
            raise BadRequest(INVALID, f'if_exists is "{if_exists}", not fail, use or replace')
        if not (old := self._engine.jobs.get(job_id)):
            return None
        mode = if_exists or ("use" if signal else "fail")
        if mode == "fail" or old.name != name:
            raise DuplicateJob(409, f'the job "{job_id}" exists')
        if mode == "use" and not (signal and old.outcome):
            return old
        if not old.outcome:
            self._engine.end(old, failure(404, f'job "{job_id}" was replaced'))
        return None

    @overload
    def execute(self, workflow: Callable[..., Awaitable[R]], /, *args: Any,
                **options: Unpack[StartOptions]) -> R: ...
    @overload
    def execute(self, workflow: str, /, *args: Any, **options: Unpack[StartOptions]) -> Any: ...
    def execute(self, workflow: Any, /, *args: Any, **options: Any) -> Any:
        return self.start(workflow, *args, **options).result()

    def handle(self, id: str) -> Job[Any]:
        if id not in self._engine.jobs:
            raise NotFound(404, f'there is no job "{id}"')
        return Job(self, self._engine.jobs[id], unchanged, None)

    def signal(self, signal_id: str, data: Any = None) -> None:
        """Signals whichever job waits on this id."""
        self._engine.signals.send(Signal(signal_id, loads(dumps(data)), None))
        self.skip(0)

    def escalations(self, role: str | None = None) -> list[Escalation]:
        """The pending ones, oldest first."""
        return [each for each in self._world.escalations
                if each._step.is_open and role in (None, each.role)]

    # Time

    @property
    def now(self) -> datetime:
        return datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=self._engine.now_ms)

    def skip(self, duration: Seconds) -> None:
        """Moves the clock, and runs all that becomes due on the way."""
        if seconds(duration) < 0:
            raise ValueError("the clock cannot go back")
        until_ms = self._engine.now_ms + round(seconds(duration) * 1000)
        self._work(until_ms, lambda: False)
        self._engine.now_ms = until_ms

    def _work(self, until_ms: float, is_done: Callable[[], bool]) -> None:
        for _ in range(_MOST_EVENTS):
            if not self._engine.advance(self._engine.now_ms if is_done() else until_ms):
                return
        raise Stalled(f"the jobs are still busy after {_MOST_EVENTS} events; for a workflow that "
                      "never ends, use skip instead of result")


def _job_options(**start: Any) -> dict[str, Any]:
    """The options of a start that the engine uses, named as those of a child."""
    fairness = given(key=start.get("fairness_key"), weight=start.get("fairness_weight"))
    options: dict[str, Any] = loads(dumps(policy_of(start.get("retry")) | given(
        search=start.get("search"), hooks=start.get("hooks"), priority=start.get("priority"),
        fairness=fairness)))
    return options


def _definition_of(function: Function) -> Definition:
    found = find_definition(function)
    return definition_of(function, found.kind if found else "activity")
