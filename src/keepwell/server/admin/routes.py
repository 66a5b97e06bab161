"""All of them together, with the one that Prometheus scrapes."""

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from keepwell.server.admin import actions, cost, documents, quality, users
from keepwell.server.services import Shared

router = APIRouter()
for module in (documents, quality, cost, users, actions):
    router.include_router(module.router)


@router.get("/metrics", include_in_schema=False)
def read_metrics(shared: Shared) -> Response:
    return Response(generate_latest(shared.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)
