"""The messages of an app that could not be delivered."""

from ._base.jsontext import Json
from ._transport.http import Http, segment


class DeadLetters:
    def __init__(self, http: Http, app_path: str) -> None:
        self._http, self._path = http, f"{app_path}/dead-letters"

    async def list(self, *, text: str | None = None, limit: int | None = None,
                   after: str | None = None) -> Json:
        """Newest first. For the next page, pass the last id as `after`."""
        return await self._http.call("GET", self._path, text=text, limit=limit, after=after)

    async def resend(self, id: str) -> None:
        """Sends the message again, and removes it from the list."""
        await self._http.call("POST", f"{self._path}/{segment(id)}/resend")

    async def dismiss(self, id: str) -> None:
        await self._http.call("DELETE", f"{self._path}/{segment(id)}")
