"""Reads are safe to repeat, so a passing fault gets another try. Writes never come here."""

from langchain.agents.middleware import ToolCallRequest

from keepwell.context import Turn
from keepwell.tools.results import Handler, Result, invoke, is_transient

_PAUSES = (0.25, 1.0)
_LONGEST_PAUSE = 10.0


def run_read(turn: Turn, request: ToolCallRequest, handler: Handler, timeout: float) -> Result:
    def attempt() -> Result:
        return turn.wait_for(lambda: invoke(request, handler), timeout)

    for pause in _PAUSES:
        try:
            return attempt()
        except Exception as error:
            wanted = getattr(error, "retry_after", None) or pause
            if not is_transient(error) or wanted > _LONGEST_PAUSE:
                raise
            turn.cancelled.wait(wanted)
    return attempt()
