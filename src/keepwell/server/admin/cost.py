"""Tokens, and what they cost at the prices in the settings."""

from collections.abc import Mapping
from dataclasses import asdict

from fastapi import APIRouter
from pydantic import BaseModel, Field

from keepwell.records import Usage
from keepwell.server.admin.period import Days
from keepwell.server.services import Shared
from keepwell.settings import Price
from keepwell.storage import people, usage

router = APIRouter(prefix="/v1/admin", tags=["admin"])


class Spending(BaseModel):
    key: str = Field(description="The day, the user's id or the model's name.")
    input_tokens: int
    cached_tokens: int = Field(description="Those of the input tokens that came from the provider's cache.")
    output_tokens: int
    model_calls: int
    cost: float | None = Field(description="Of the models that have a price; null if none of those used has.")


class CostReport(BaseModel):
    currency: str
    total: Spending
    days: list[Spending]
    users: list[Spending]
    models: list[Spending]
    names: dict[str, str] = Field(description="The names of those users who have one.")
    unpriced: list[str] = Field(description="The models whose tokens no cost includes.")


@router.get("/usage")
def report_cost(shared: Shared, days: Days) -> CostReport:
    """Every day of the period, oldest first; users and models with the dearest first."""
    settings = shared.assistant.settings
    with shared.db.read() as connection:
        by_day, by_user = (usage.split_by_model(connection, key, days[0]) for key in ("day", "user_id"))
        by_model = usage.by_model(connection, since=days[0])
        names = people.names(connection)

    def ranked(spent: Mapping[str, Mapping[str, Usage]]) -> list[Spending]:
        rows = [_priced(key, models, settings.prices) for key, models in spent.items()]
        return sorted(rows, key=lambda row: (-(row.cost or 0), -row.input_tokens - row.output_tokens))

    return CostReport(
        currency=settings.currency,
        total=_priced("", by_model, settings.prices),
        days=[_priced(day, by_day.get(day, {}), settings.prices) for day in days],
        users=ranked(by_user),
        models=ranked({model: {model: spent} for model, spent in by_model.items()}),
        names={id: name for id, name in names.items() if id in by_user},
        unpriced=[model for model in by_model if model not in settings.prices],
    )


def _priced(key: str, models: Mapping[str, Usage], prices: Mapping[str, Price]) -> Spending:
    costs = [_cost(spent, prices[model]) for model, spent in models.items() if model in prices]
    cost = round(sum(costs), 6) if costs or not models else None
    return Spending(key=key, cost=cost, **asdict(sum(models.values(), Usage())))


def _cost(spent: Usage, price: Price) -> float:
    cached_price = price.input if price.cached_input is None else price.cached_input
    fresh = spent.input_tokens - spent.cached_tokens
    return (
        fresh * price.input + spent.cached_tokens * cached_price + spent.output_tokens * price.output
    ) / 1e6
