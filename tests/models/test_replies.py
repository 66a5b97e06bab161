import pytest
from langchain_core.messages import AIMessageChunk

from keepwell.models.replies import finish_reason


@pytest.mark.parametrize(
    ("reasons", "normal"),
    [
        (["stop", "stop"], True),
        (["tool_calls", "stop"], True),
        (["error", "stop"], False),
        (["length"], False),
    ],
)
def test_a_finish_reason_may_be_sent_twice(reasons, normal):
    first, *rest = [AIMessageChunk("", response_metadata={"finish_reason": each}) for each in reasons]
    assert (finish_reason(first + rest) is None) == normal
