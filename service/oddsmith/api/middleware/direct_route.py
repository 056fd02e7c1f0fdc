"""Routes for which FastAPI's own layers would cost as much as the work."""

from fastapi import Request
from fastapi.routing import APIRoute
from starlette.types import Receive, Scope, Send

from oddsmith.api.problems import expected_answer, failure_answer


class DirectRoute(APIRoute):
    """A route whose endpoint the gate calls with the request alone: no parameters or `Depends`."""

    async def answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            response = await self.endpoint(request)
        except Exception as error:
            if (response := expected_answer(request, error)) is None:
                await failure_answer(request)(scope, receive, send)
                raise
        await response(scope, receive, send)
