"""`GET /models/{id}/report`."""

import asyncio

from fastapi import APIRouter, Request, Response

from oddsmith.api.answering import answer_in_worker
from oddsmith.api.openapi_parts import HTML_CONTENT, ModelName, problems
from oddsmith.api.service import service_of
from oddsmith.handlers.report_model import ReportRequest
from oddsmith.workers.pool import Lane

router = APIRouter(tags=["Models"])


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
    stored = await asyncio.to_thread(service_of(request).store.find, name)
    async for _ in request.stream():  # From here on, a message means that the client has left.
        pass
    return await answer_in_worker(request, Lane.SMALL_SCORING, ReportRequest(stored.model_id))
