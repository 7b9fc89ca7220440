"""The objects through which a test reads and steers one job or escalation."""

import math
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from .._base import failures
from .._base.definition import Definition, Function, input_of, resolve
from .._base.jsontext import dumps, loads
from .._base.readers import Reader, read
from ..errors import WITHDRAWN, Conflict, JobFailed
from ._state import JobState, Signal, Stalled, StepState, failure

if TYPE_CHECKING:
    from .environment import Environment

R = TypeVar("R")


class Escalation:
    """A condition that asks a person. `options` has the server's names."""

    def __init__(self, environment: "Environment", step: StepState) -> None:
        self._environment, self._step = environment, step
        self.job_id: str = step.function.job.id
        self.signal_id: str = step.record["name"]
        self.role: str | None = step.options.get("role")
        self.options = step.options

    def __repr__(self) -> str:
        return f"<Escalation {self.signal_id!r} of job {self.job_id!r} for {self.role!r}>"

    def resolve(self, answer: Any) -> None:
        self._check_pending()
        self._give(answer)
        self._environment.skip(0)

    def cancel(self) -> None:
        self._check_pending()
        self._environment._engine.settle(
            self._step, failure(WITHDRAWN, f"{self._step.title}: its escalation was cancelled"))
        self._environment.skip(0)

    def _check_pending(self) -> None:
        if not self._step.is_open:
            raise Conflict(409, f"{self!r} is no longer pending")

    def _give(self, answer: Any) -> None:
        signal = Signal(self.signal_id, loads(dumps(answer)), self._step.function.job)
        self._environment._engine.signals.give(self._step, signal)


class Job(Generic[R]):
    """A job of an Environment. Only `result` moves the clock."""

    def __init__(self, environment: "Environment", state: JobState, reader: Reader,
                 definition: Definition | None, existing: bool = False) -> None:
        self.id, self.existing = state.id, existing
        self._environment, self._engine, self._state = environment, environment._engine, state
        self._reader, self._definition = reader, definition

    @property
    def done(self) -> bool:
        return self._state.outcome is not None

    @property
    def entity(self) -> Any:
        return self._state.data.entity

    @property
    def search(self) -> dict[str, str]:
        return self._state.data.search

    def result(self) -> R:
        """Skips time until the job has ended. Raises JobFailed, or Stalled if it cannot end."""
        self._environment._work(math.inf, lambda: self.done)
        if not (outcome := self._state.outcome):
            waits = ["its resume"] if self._state.paused_at is not None else self.waiting_for()
            raise Stalled(f'job "{self.id}" cannot end: it waits for '
                          f"{', '.join(waits) or 'nothing that can happen'}")
        if "error" in outcome:
            known = [self._definition.namespace] if self._definition else []
            raise failures.from_object(outcome["error"], JobFailed, known)
        result: R = read(self._reader, outcome["value"], f'the result of job "{self.id}"')
        return result

    def waiting_for(self) -> list[str]:
        """The open steps of the job and its descendants, such as 'condition "paid"'."""
        return [step.title for job in self._engine.jobs.values()
                if self._state.runner in job.lineage()
                for function in job.functions for step in function.steps[1:] if step.is_open]

    def signal(self, signal_id: str, data: Any = None) -> None:
        self._check_running()
        self._engine.signals.send(Signal(signal_id, loads(dumps(data)), self._state))
        self._environment.skip(0)

    def hook(self, workflow: Function, /, *args: Any) -> None:
        name, _, definition = resolve(workflow, "workflow", args)
        assert definition
        if not self._engine.hook(self._state, name, definition, loads(input_of(args)),
                                 lambda _: None):
            raise Conflict(409, f'job "{self.id}" takes no hooks')
        self._environment.skip(0)

    def cancel(self, reason: str = "the job was cancelled") -> None:
        self._check_running()
        self._engine.cancel(self._state, reason)
        self._environment.skip(0)

    def pause(self) -> None:
        self._check_running(pending=False)
        self._engine.pause(self._state)

    def resume(self) -> None:
        self._check_running(pending=False)
        self._engine.resume(self._state)
        self._environment.skip(0)

    def export(self) -> dict[str, Any]:
        """Its history, which check_history takes."""
        return {"history": [each.task() for each in self._state.functions]}

    def _check_running(self, pending: bool = True) -> None:
        state = self._state
        if state.outcome and not any(each.is_open for each in state.functions):
            raise Conflict(409, f'job "{self.id}" has ended')
        if not state.functions and not pending:
            raise Conflict(409, f'job "{self.id}" is pending')
