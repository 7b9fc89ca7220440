"""The warehouse."""

from typing import Any

from once import enter, serve


def reserve(task: Any) -> object:
    return {"reservation": enter(f"reserved {task['line']}")}


def release(task: Any) -> object:
    """A compensation is given the input and the output of the task that it undoes."""
    return {"release": enter(f"released {task['input']['line']}")}


serve({"stock.reserve": reserve, "stock.release": release})
