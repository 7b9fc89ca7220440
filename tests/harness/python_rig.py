"""Runs workers of the Python package in the test's own process, and others as programs."""

import asyncio
import threading
from contextlib import ExitStack
from typing import Any

from harness import PATIENCE, ROOT, System
from hotmesh import BlockingClient, Client, Worker
from http_worker import variables_of
from web import Api

PACKAGE = ROOT / "worker/python"


def variables(system: System) -> dict[str, str]:
    """The environment of a program that uses the package from the checkout."""
    return variables_of(Api.of(system)) | {"PYTHONPATH": str(PACKAGE),
                                           "PYTHONDONTWRITEBYTECODE": "1"}


class Rig(ExitStack):
    """One app. Each worker has its own thread and event loop, until the rig is closed."""

    def __init__(self, system: System, app: str) -> None:
        super().__init__()
        self.system, self.env = system, variables(system) | {"HOTMESH_APP": app}
        self.hub = system.app(app)
        self.options: dict[str, Any] = {"url": self.env["HOTMESH_URL"], "app": app,
                                        "token": self.env["HOTMESH_TOKEN"]}
        self.client = BlockingClient(**self.options)

    def serve(self, *, url: str | None = None, **options: Any) -> ExitStack:
        """Returns once the worker is ready. Closing the result stops it."""
        loop, stack = asyncio.new_event_loop(), self.enter_context(ExitStack())
        thread = threading.Thread(target=loop.run_forever, daemon=True)
        thread.start()
        stack.callback(loop.close)
        stack.callback(thread.join)
        stack.callback(loop.call_soon_threadsafe, loop.stop)

        connection: dict[str, Any] = self.options | {"url": url or self.options["url"]}
        options.setdefault("drain", 1)
        worker = Worker(Client(**connection), **options)
        asyncio.run_coroutine_threadsafe(worker.__aenter__(), loop).result(PATIENCE)
        stack.callback(
            lambda: asyncio.run_coroutine_threadsafe(worker.shutdown(), loop).result(PATIENCE))
        return stack
