"""Runs an approved call's tool through the gate, for whichever graph holds the tool."""

from collections.abc import Callable

from langchain.agents.middleware import ToolCallRequest

from keepwell import workers
from keepwell.approvals.gate import Gate
from keepwell.context import CHANGES_MEMORY, current_action
from keepwell.limits import TOOL_RESULT
from keepwell.storage.rows import ActionRow
from keepwell.text import clean
from keepwell.tools.results import Handler, Result, answer_in, invoke, write_failure

Wait = Callable[[Callable[[], Result], float], Result]


def _wait(call: Callable[[], Result], timeout: float) -> Result:
    future = workers.start(call)
    try:
        future.exception(timeout)
    except TimeoutError:
        raise TimeoutError(f"no answer within {timeout:g} seconds") from None
    return future.result()


def execute(
    gate: Gate, action: ActionRow, request: ToolCallRequest, handler: Handler, wait: Wait = _wait
) -> tuple[ActionRow, Result | None]:
    """Runs the ledger's arguments, whatever the request holds. Gives the result if this call made one."""
    request = request.override(tool_call={**request.tool_call, "args": action.args})
    results: list[Result] = []

    def call() -> Result:
        current_action.set(action.id)
        return invoke(request, handler)

    def effect() -> str:
        try:
            results.append(wait(call, gate.settings.actions.timeout))
        except Exception as error:
            raise write_failure(error) from error
        answer = answer_in(results[0], action.call_id)
        return clean(answer.text[:TOOL_RESULT]) if answer else ""

    changes_memory = bool(request.tool and (request.tool.metadata or {}).get(CHANGES_MEMORY))
    ended = gate.run(action, effect, changes_memory)
    return ended, results[0] if results and ended.status == "done" else None
