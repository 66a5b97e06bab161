"""How often a model's first choice is the right tool."""

import sys
from datetime import date
from pathlib import Path

import yaml
from langchain.agents.middleware import ModelResponse, wrap_model_call
from langchain_core.messages import AIMessage

from benchmarks.common import arguments, fresh_assistant, hardware
from keepwell import ModelError, read_only
from keepwell.testing import call

REQUIRED = 0.9
REQUESTS = Path(__file__).with_name("tool_choice_requests.yaml")


# Each turn ends at the first choice, so none of these runs.
def web_search(query: str) -> None:
    """Search the public web. Not for questions about the organisation."""


def leave_balance() -> None:
    """How many days of leave the user has left."""


def request_leave(start: date, end: date) -> None:
    """Book time off for the user."""


def order_status(order_number: str) -> None:
    """Look up where an order is."""


def book_room(room: str, when: str) -> None:
    """Book a meeting room."""


def ticket_status(ticket_number: str) -> None:
    """Look up the state of a support ticket."""


def cancel_subscription(plan: str) -> None:
    """Cancel the user's subscription."""


def invoice_status(invoice_number: str) -> None:
    """Look up whether an invoice has been paid."""


def desk_availability(day: date) -> None:
    """See which desks are free on a day."""


def report_fault(place: str, problem: str) -> None:
    """Report something broken in the building to facilities."""


TOOLS = {
    "development": [*map(read_only, (web_search, leave_balance, order_status)), request_leave, book_room],
    "support": [read_only(web_search), read_only(ticket_status), cancel_subscription],
    "held_out": [*map(read_only, (web_search, invoice_status, desk_availability)), report_fault],
}


def first_choices(model: str, part: str, tool_calling: str, every: int):
    """For each request: its text, the right choices, and the model's first message."""
    answers = []

    @wrap_model_call
    def stop_at_first_choice(request, handler):
        # One sentence is enough to tell a reply from a call. JSON calls need no more than a word.
        stop = [". "] if tool_calling == "native" else [" "]
        answers.append(handler(request.override(model_settings={"stop": stop})).result[0])
        return ModelResponse([AIMessage("Done.")])

    labelled = yaml.safe_load(REQUESTS.read_text(encoding="utf-8"))[part]
    requests = [(label, each) for label, requests in labelled.items() for each in requests][::every]
    options = {
        "tools": TOOLS[part],
        "middleware": [stop_at_first_choice],
        "provider": {"tool_calling": tool_calling},
    }
    with fresh_assistant(model=model, **options) as assistant:
        for number, (label, request) in enumerate(requests):
            request = {"say": request} if isinstance(request, str) else request
            user = assistant.user(f"user-{number}")
            for memory in request.get("memories", ()):
                user.memory.save(memory)
            try:
                user.send(request["say"])
            except ModelError as error:
                answers.append(AIMessage("", tool_calls=[call("error", cause=str(error))]))
            yield request["say"], label.split(" | "), answers[-1]


def main() -> None:
    parser = arguments(__doc__, data=False)
    parser.add_argument("--model", required=True, help="such as ollama:granite3.3:2b")
    parser.add_argument("--set", choices=TOOLS, default="held_out")
    parser.add_argument("--tool-calling", choices=["auto", "native", "json"], default="auto")
    parser.add_argument("--every", type=int, default=1, help="ask only every nth request")
    options = parser.parse_args()
    outcomes = []
    for text, right, answer in first_choices(options.model, options.set, options.tool_calling, options.every):
        chosen = answer.tool_calls[0] if answer.tool_calls else {"name": "no tool", "args": ""}
        outcomes.append(chosen["name"] in right)
        print(
            f"{'right' if outcomes[-1] else 'WRONG'}  {text}  {chosen['name']} {chosen['args']}", flush=True
        )
    share = sum(outcomes) / len(outcomes)
    print(f"\n{options.model}, {options.set}, {options.tool_calling}, {hardware()}")
    print(f"{sum(outcomes)} of {len(outcomes)} right ({share:.0%})")
    if share < REQUIRED:
        sys.exit(f"Below the required {REQUIRED:.0%}.")


if __name__ == "__main__":
    main()
