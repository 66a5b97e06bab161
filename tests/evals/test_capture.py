import pytest

from keepwell import NotFound, read_only
from keepwell.evals.capture import as_yaml, capture_case
from keepwell.testing import ScriptedModel, call

AWKWARD = 'Order #12: “no” {x}\n\t- it\'s 🙂 \x1b[2J\u202e \\d "240" \u2028 \x85end'


def script():
    return ScriptedModel(
        [
            [call("order_status", order=12), call("search_docs", query="refund days")],
            call("save_memory", fact="Owns a tent"),
            "Lost.",
            call("send_message", to="ana@example.com", body="Meet at 3"),
            call("send_message", to="ben@example.com", body="Hello"),
            "Wrong\x07 answer\nover two lines\u2028key: value",
        ]
    )


def test_a_captured_thread_plays_again_without_the_real_tools(open_assistant, run, tmp_path):
    lookups = []

    @read_only
    def order_status(order: int) -> str:
        """Where an order is."""
        lookups.append(order)
        return "In the depot."

    (tmp_path / "refunds.md").write_text("# Refunds\n\nA refund takes 9 days.")
    assistant = open_assistant(model=script(), tools=[order_status])
    assistant.docs.add(tmp_path / "refunds.md")
    assistant.user("lena").memory.save("Rows on Sundays")
    sam = assistant.user("sam")
    sam.memory.save("Likes plums")
    sam.send(AWKWARD, thread="t")
    reply = sam.approve(
        sam.send("no", thread="t").pending[0].id, args={"to": "ana@example.com", "body": "Meet at 4"}
    )
    sam.reject(reply.pending[0].id, reason="Not Ben")

    case, last_reply = capture_case(sam, "t")
    assert [memory["text"] for memory in case["given"]["memories"]] == ["Likes plums"]
    text = as_yaml(case, last_reply)
    assert "# Wrong answer" in text

    result = run(text.encode(), model=script(), tools=[order_status])
    result.assert_passed()
    steps = result.attempts[0].steps
    assert [step.input for step in steps] == [AWKWARD, "no", "(approve)", "(reject)"]
    results = {it.name: it.result for it in steps[0].tool_calls}
    assert results["order_status"] == "In the depot."
    assert "9 days" in results["search_docs"]
    assert lookups == [12]
    assert (case["steps"][2]["args"]["body"], case["steps"][3]["reason"]) == ("Meet at 4", "Not Ben")
    with pytest.raises(NotFound):
        capture_case(assistant.user("lena"), "t")
