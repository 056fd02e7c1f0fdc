"""`GET /models/{id}/report`."""

import asyncio

from fastapi import APIRouter, Request, Response

from oddsmith.api.routes.describe import problems
from oddsmith.api.routes.model_routes import ModelName
from oddsmith.api.service import service_of
from oddsmith.schemas.pages import CONTENT_SECURITY_POLICY
from oddsmith.workers.messages import Report
from oddsmith.workers.pool import Lane

HTML = "text/html"
HTML_CONTENT = {HTML: {"schema": {"type": "string"}}}

router = APIRouter(tags=["Models"])


def page_response(content: bytes) -> Response:
    return Response(content, 200, {"Content-Security-Policy": CONTENT_SECURITY_POLICY}, HTML)


@router.get(
    "/models/{id}/report",
    response_class=Response,
    responses={
        200: {"description": "One page, with no script and no links", "content": HTML_CONTENT},
        **problems(404, 409, 413, 422, 503, 507),
    },
)
async def get_report(request: Request, name: ModelName) -> Response:
    """A model as a page to read and forward: how well it does, what drives it, how it was made."""
    service = service_of(request)
    stored = await asyncio.to_thread(service.store.find, name)
    async for _ in request.stream():  # From here on, a message means that the client has left.
        pass
    task = Report(stored.model_id, service.scratch)
    return page_response(await service.run(request, Lane.SMALL_SCORING, task))
