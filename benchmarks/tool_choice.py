"""How often a model's first choice is the right tool, alone and with the guards of JSON tool calling."""

import sys
from datetime import date
from pathlib import Path

import yaml
from langchain.agents.middleware import ModelResponse, wrap_model_call
from langchain_core.messages import AIMessage

from benchmarks.common import arguments, fresh_assistant, hardware, print_table
from keepwell import read_only
from keepwell.models.json_calling.schema import NO_TOOL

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


def first_choices(model: str, part: str):
    """For each request: its text, the right choices, and the model's first message."""
    answers = []

    @wrap_model_call
    def stop_at_first_choice(request, handler):
        # One word is enough to tell a reply from a call.
        answers.append(handler(request.override(model_settings={"stop": [" "]})).result[0])
        return ModelResponse([AIMessage("Done.")])

    labelled = yaml.safe_load(REQUESTS.read_text(encoding="utf-8"))[part]
    with fresh_assistant(model=model, tools=TOOLS[part], middleware=[stop_at_first_choice]) as assistant:
        for label, requests in labelled.items():
            for request in requests:
                request = {"say": request} if isinstance(request, str) else request
                user = assistant.user(f"user-{len(answers)}")
                for memory in request.get("memories", ()):
                    user.memory.save(memory)
                user.send(request["say"])
                yield request["say"], label.replace("no tool", NO_TOOL).split(" | "), answers[-1]


def main() -> None:
    parser = arguments(__doc__, data=False)
    parser.add_argument("--model", required=True, help="such as ollama:smollm2-1.7b")
    parser.add_argument("--set", choices=TOOLS, default="held_out")
    options = parser.parse_args()
    outcomes = []
    for text, right, answer in first_choices(options.model, options.set):
        final = answer.tool_calls[0]["name"] if answer.tool_calls else NO_TOOL
        picked = answer.response_metadata.get("json_tools", {}).get("picked", final)
        outcomes.append((picked in right, final in right))
        args = [call["args"] for call in answer.tool_calls]
        print(f"{'right' if final in right else 'WRONG'}  {text}  {picked} -> {final} {args}", flush=True)

    total = len(outcomes)
    alone, guarded = (sum(column) for column in zip(*outcomes, strict=True))
    print(f"\n{options.model}, {options.set}, {hardware()}\n")
    print_table(
        ["Requests", "Right, model alone", "Right, with guards", "Mended by a guard", "Spoilt by a guard"],
        [
            [
                total,
                *(f"{count} ({count / total:.0%})" for count in (alone, guarded)),
                outcomes.count((False, True)),
                outcomes.count((True, False)),
            ]
        ],
    )
    if guarded / total < REQUIRED:
        sys.exit(f"Below the required {REQUIRED:.0%}.")


if __name__ == "__main__":
    main()
