"""Shop support on an agent of our own, with Keepwell's memory, gate and checkpointer mounted in it."""

import argparse
import csv
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from langchain.agents import create_agent
from langchain.tools import ToolRuntime, tool
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command
from pydantic import Field

from keepwell import Assistant, KeepwellError, ToolError, idempotency_key, read_only

HERE = Path(__file__).parent
REFUNDS = HERE / "refunds.csv"
ORDERS = {
    "ana@example.com": {"A17": {"item": "tent", "price": 180}, "A18": {"item": "kayak", "price": 640}},
    "ben@example.com": {"B20": {"item": "stove", "price": 45}},
}
PROMPT = """\
You answer support tickets for an outdoor shop, calmly and briefly. Look up an order before you refund it. \
When a customer says how they want to be contacted, save it. If you do not know something, say so."""


@dataclass
class Ticket:
    customer: str


@read_only
def list_orders(runtime: ToolRuntime[Ticket]) -> dict[str, Any]:
    """List this customer's orders, with their prices in euros."""
    return ORDERS.get(runtime.context.customer, {})


@tool
def refund(order: str, amount: Annotated[int, Field(gt=0)], runtime: ToolRuntime[Ticket]) -> str:
    """Pay back all or part of one of this customer's orders, in euros. Use it only when they ask."""
    bought = ORDERS.get(runtime.context.customer, {}).get(order)
    if bought is None:
        raise ToolError(f"This customer has no order {order}.")
    with REFUNDS.open("a+", newline="") as file:
        file.seek(0)
        left = bought["price"] - sum(int(paid) for _, name, paid in csv.reader(file) if name == order)
        if amount > left:
            raise ToolError(f"Only {left} euros of that order can still be refunded.")
        csv.writer(file).writerow([idempotency_key(), order, amount])
    return f"Refunded {amount} euros for the {bought['item']}."


def build_agent(assistant: Assistant) -> CompiledStateGraph[Any, Any, Any, Any]:
    return create_agent(
        assistant.chat_model,
        [list_orders, refund],
        system_prompt=PROMPT,
        context_schema=Ticket,
        middleware=assistant.middleware(),
        checkpointer=assistant.checkpointer,
        store=assistant.store,
    )


def answer(assistant: Assistant, customer: str, ticket: str, text: str | None) -> str:
    """With no text, it goes on with a ticket that was waiting for finance."""
    agent = build_agent(assistant)
    given: Any = {"messages": [("user", text)]} if text else None
    while True:
        state = agent.invoke(given, {"configurable": {"thread_id": ticket}}, context=Ticket(customer))
        if "__interrupt__" not in state:
            return str(state["messages"][-1].text)
        requests = state["__interrupt__"][0].value["action_requests"]
        if not any(request["status"] == "pending" for request in requests):
            return "Finance must approve this refund. Run this again, with no text, once they have."
        given = Command(resume={"decisions": [decision_on(request) for request in requests]})


def decision_on(request: dict[str, Any]) -> dict[str, Any]:
    agreed = request["status"] != "pending" or input(f"{request['description']}\n\nApprove? [y/N] ") == "y"
    # With these two, an answer that is sent twice or late cannot approve something else.
    shown = {"action_id": request["action_id"], "revision": request["revision"]}
    return {"type": "approve" if agreed else "reject", **shown}


def main() -> None:
    parser = argparse.ArgumentParser(description="Answer one message of a support ticket.")
    parser.add_argument("customer")
    parser.add_argument("text", nargs="?")
    parser.add_argument("--ticket", default="1")
    arguments = parser.parse_args()
    try:
        with Assistant.from_file(HERE / "keepwell.toml") as assistant:
            tickets = [thread.id for thread in assistant.user(arguments.customer).threads.list()]
            if not arguments.text and arguments.ticket not in tickets:
                parser.error("A new ticket needs a text.")
            print(answer(assistant, arguments.customer, arguments.ticket, arguments.text))
    except KeepwellError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
