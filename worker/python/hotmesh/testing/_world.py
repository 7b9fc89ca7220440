"""What a test's engine calls: its activities, and the rules that answer its escalations."""

import contextvars
import inspect
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from .._base.definition import Definition, find_definition
from .._base.jsontext import dumps, loads
from .._base.threads import block_on
from .._tasks.activities import Call
from . import _state
from ._handles import Escalation
from ._policy import precedence_of
from ._state import Outcome, Stalled, StepState

if TYPE_CHECKING:
    from .environment import Environment


@dataclass
class ActivityCall:
    """One attempt of an activity, or of a replaced child."""

    name: str
    args: list[Any]
    attempt: int
    job_id: str
    at: datetime
    priority: int
    fairness_key: str | None
    fairness_weight: float
    progress: list[Any] = field(default_factory=list)


class FakeWorld:
    """The activities and the people, as the engine sees them."""

    def __init__(self, environment: "Environment") -> None:
        self._environment = environment
        self.workflows: dict[str, Definition] = {}
        self.performers: dict[tuple[str, str], tuple[Definition, int]] = {}
        self.escalations: list[Escalation] = []
        self.answers: list[tuple[str | None, Any, int]] = []

    def find_workflow(self, name: str, caller: _state.Function | None) -> Definition | None:
        """A workflow that its caller's module can name need not be added."""
        if ("workflow", name) in self.performers:
            return None
        for value in caller.definition.namespace.values() if caller else ():
            found = find_definition(value) if inspect.isfunction(value) else None
            if found and found.kind == "workflow":
                self.workflows.setdefault(found.name, found)
        return self.workflows.get(name)

    def perform(self, step: StepState) -> tuple[Outcome, int] | None:
        name, function = step.record["name"], step.function
        kind = "activity" if step.record["kind"] == "activity" else "workflow"
        if (kind, name) not in self.performers:
            raise Stalled(f'job "{function.job.id}" needs the {kind} "{name}", which is unknown; '
                          "pass it to the environment's add or replace")
        definition, ms = self.performers[kind, name]
        data = dumps(step.request["input"])
        try:
            arguments = definition.arguments(loads(data))
        except TypeError:  # the call fails with the same error
            arguments = []
        precedence = function.job.precedence | precedence_of(step.options)
        record = ActivityCall(name, arguments, max(step.attempt, 1), function.job.id,
                              self._environment.now, precedence.get("priority", 3),
                              precedence.get("key"), precedence.get("weight", 1))
        self._environment.calls.append(record)

        def on_progress(text: str) -> None:
            record.progress.append(loads(text))
            step.checkpoint = loads(text)

        call = Call(definition, {
            "data": loads(data), "attempt": record.attempt, "checkpoint": step.checkpoint,
            "key": f"{function.job.id}.{function.number}.{step.record['step']}",
            "metadata": {"jid": function.job.id}}, on_progress)
        answer = (block_on(call.run_async()) if definition.is_async
                  else contextvars.copy_context().run(call.run))
        reply = loads(f"{{{answer}}}")
        if "status" in reply:  # CompleteLater
            return None
        return ({"value": reply["data"]} if "data" in reply else reply), ms

    def on_condition(self, step: StepState) -> None:
        if step.options.keys() - {"timeout", "shield"}:
            self.escalations.append(escalation := Escalation(self._environment, step))
            self.arrange_answer(escalation)

    def arrange_answer(self, escalation: Escalation) -> None:
        def give(answer: Any) -> None:
            escalation._give(answer(escalation) if callable(answer) else answer)

        for role, answer, ms in self.answers:
            if role in (None, escalation.role):
                self._environment._engine.after(ms, lambda: escalation._step.is_open,
                                                partial(give, answer))
                return

    def on_emit(self, topic: str, message: Any) -> None:
        self._environment.emitted.append((topic, message))
