"""Logs a workflow that keeps its worker's thread, because no other task can run meanwhile."""

import logging
import sys
import threading
import traceback

from .._replay.executor import Executor

_PATIENCE_SECONDS = 2.0
_log = logging.getLogger("hotmesh")


class Watchdog:
    def __init__(self, executor: Executor) -> None:
        """Make it on the thread that runs the workflows."""
        self._executor, self._thread = executor, threading.get_ident()
        self._closed = threading.Event()
        threading.Thread(target=self._watch, name="hotmesh-watchdog", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _watch(self) -> None:
        before = reported = None
        while not self._closed.wait(_PATIENCE_SECONDS):
            run = self._executor.advancing
            # A long replay also keeps the thread, but its position moves.
            now = run and (id(run.task), run.position)
            if run and now == before != reported:
                reported = now
                _log.error('workflow "%s" of job "%s" has run for over %g s without waiting for a '
                           "step, and blocks its worker; move long work to an activity\n%s",
                           run.task["workflow"], run.task["job"]["id"], _PATIENCE_SECONDS,
                           self._stack())
            before = now

    def _stack(self) -> str:
        """The workflow's own frames, which follow those of the worker."""
        frames = traceback.extract_stack(sys._current_frames().get(self._thread))
        start = max((n for n, frame in enumerate(frames) if frame.name == "run_until_idle"),
                    default=-1)
        return "".join(traceback.format_list(frames[start + 1:])).rstrip()
