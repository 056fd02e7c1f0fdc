"""`/health` and `/ready`, for load balancers, and `/`, for people."""

from fastapi import APIRouter, Request
from fastapi.responses import RedirectResponse

from oddsmith.api.problems import NotReadyError
from oddsmith.api.routes.describe import problems
from oddsmith.api.service import service_of
from oddsmith.errors import BucketError
from oddsmith.schemas.bodies import Health

router = APIRouter(tags=["Service"])


@router.get("/health", response_description="It is running", responses=problems())
async def health() -> Health:
    """Whether the service is running."""
    return Health()


@router.get("/ready", response_description="It can take requests", responses=problems(503))
def ready(request: Request) -> Health:
    """Whether the service can use its store."""
    try:
        service_of(request).store.check()
    except BucketError:
        raise
    except OSError as error:
        detail = f"The store cannot be used: {error.strerror}. Check its disk and permissions."
        raise NotReadyError("store_unavailable", detail) from None
    return Health()


@router.get("/", include_in_schema=False)
async def home() -> RedirectResponse:
    return RedirectResponse("/docs")
