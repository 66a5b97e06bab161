import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ag_ui.core import Event, ResumeEntry, RunAgentInput, UserMessage
from pydantic import TypeAdapter

from keepwell.testing import call
from tests.support.checks import eventually
from tests.support.npm import node
from tests.support.server import Held

EVENT = TypeAdapter(Event)


def body(*texts, thread="t", **more):
    messages = [UserMessage(id=str(n), content=text) for n, text in enumerate(texts)]
    return RunAgentInput(thread_id=thread, run_id="r", messages=messages, **more).model_dump(by_alias=True)


def run(client, *texts, **more):
    response = client.post("/v1/agui", json=body(*texts, **more)).raise_for_status()
    assert response.headers["content-type"].startswith("text/event-stream")
    events = [EVENT.validate_json(line[5:]) for line in response.text.split("\n") if line.startswith("data:")]
    check_order(events)
    return events


def kinds(events):
    return [event.type.value for event in events]


def check_order(events):
    """One run, with every message and call opened, filled and closed in turn."""
    names = kinds(events)
    assert [name for name in names if name.startswith("RUN_")] == ["RUN_STARTED", names[-1]]
    assert names[0] == "RUN_STARTED"
    opened = None
    for name, event in zip(names, events, strict=True):
        if name.endswith("_START"):
            assert opened is None
            opened = getattr(event, "tool_call_id", None) or event.message_id
        elif name.endswith(("_CONTENT", "_ARGS", "_END")):
            assert opened == (getattr(event, "tool_call_id", None) or event.message_id)
            opened = None if name.endswith("_END") else opened
    assert opened is None


def of(events, kind):
    return [event for event in events if event.type.value == kind]


def said(events):
    return "".join(event.delta for event in of(events, "TEXT_MESSAGE_CONTENT"))


def transcript(client, thread="t"):
    return [message["text"] for message in client.get(f"/v1/threads/{thread}/messages").json()["items"]]


def answer(interrupt, **payload):
    return ResumeEntry(interrupt_id=interrupt.id, status="resolved", payload=payload)


def test_text_tools_and_memory_are_streamed(serve):
    sam = serve([call("save_memory", fact="Likes jazz"), "Noted for later.", "Jazz."]).client()
    events = run(sam, "I like jazz")
    assert json.loads(of(events, "TOOL_CALL_ARGS")[0].delta) == {"fact": "Likes jazz"}
    assert of(events, "TOOL_CALL_RESULT")[0].content.startswith("Saved")
    assert {event.name: event.value for event in of(events, "CUSTOM")}["keepwell.memory_saved"]["memory"][
        "text"
    ] == "Likes jazz"
    assert len(of(events, "TEXT_MESSAGE_CONTENT")) > 1
    assert said(events) == events[-1].result["text"] == "Noted for later."
    [recalled] = of(run(sam, "What music?", thread="other"), "CUSTOM")
    assert (recalled.name, recalled.value["memories"][0]["text"]) == ("keepwell.recalled", "Likes jazz")


def test_history_that_is_sent_again_is_not_stored_again(serve):
    server = serve(["One.", "Two."])
    sam = server.client()
    run(sam, "First")
    assert said(run(sam, "First", "Second")) == said(run(sam, "Rewritten", "Second")) == "Two."
    assert transcript(sam) == ["First", "One.", "Second", "Two."]


def test_an_approval_is_an_interrupt_and_a_resume(serve, booking, booked):
    script = [[call("book_room", room=room) for room in ("attic", "cellar", "porch")], "Settled."]
    sam = serve(script, **booking).client()
    events = run(sam, "Book three rooms")
    rooms = {event.tool_call_id: json.loads(event.delta)["room"] for event in of(events, "TOOL_CALL_ARGS")}
    asked = {rooms[interrupt.tool_call_id]: interrupt for interrupt in events[-1].outcome.interrupts}
    assert "editedArgs" in asked["attic"].response_schema["properties"]
    assert of(events, "TOOL_CALL_RESULT") == []
    resume = [
        answer(asked["attic"], approved=False, reason="Too high"),
        answer(asked["cellar"], approved=True, editedArgs={"room": "cellar", "nights": 3}),
        ResumeEntry(interrupt_id=asked["porch"].id, status="cancelled"),
    ]
    unclear = [resume[1], answer(asked["attic"], approved="no")]
    assert sam.post("/v1/agui", json=body(resume=unclear)).status_code == 422
    assert sam.post("/v1/agui", json=body(thread="other", resume=resume)).status_code == 404
    assert booked == []

    events = run(sam, "Book three rooms", resume=resume)
    assert "TOOL_CALL_START" not in kinds(events)
    assert sorted(event.tool_call_id for event in of(events, "TOOL_CALL_RESULT")) == sorted(rooms)
    assert (said(events), events[-1].outcome.type) == ("Settled.", "success")
    assert "already rejected" in said(run(sam, resume=resume))
    assert booked == [("cellar", 3)]


def test_a_call_that_still_waits_is_not_begun_again(serve, booking):
    sam = serve([[call("book_room", room=room) for room in ("attic", "porch")]], **booking).client()
    first, second = run(sam, "Book two rooms")[-1].outcome.interrupts
    events = run(sam, resume=[answer(first, approved=True)])
    assert "TOOL_CALL_START" not in kinds(events)
    assert events[-1].outcome.interrupts == [second]


def test_the_reference_client_goes_on_after_a_late_decision_and_a_cancel(serve, booking, booked):
    script = [call("book_room", room="attic"), "Dropped.", call("book_room", room="porch"), "Knock knock."]
    server = serve(script, **booking)
    command = node(Path(__file__).with_name("agui_client.mjs"), server.url, server.token())
    done = subprocess.run(**command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    steps = json.loads(done.stdout)
    assert [step["open"] for step in steps] == [1, 0, 1, 0]
    assert "already rejected" in steps[1]["last"]
    assert steps[3]["last"] == "Knock knock."
    assert booked == []


def test_an_interrupt_that_expired_can_be_cancelled(serve, booking, booked):
    sam = serve(
        [call("book_room", room="attic"), "Hello."], actions={"expire_hours": 1e-6}, **booking
    ).client()
    [interrupt] = run(sam, "Book a room")[-1].outcome.interrupts
    time.sleep(0.01)
    cancel = [ResumeEntry(interrupt_id=interrupt.id, status="cancelled")]
    events = run(sam, "Book a room", resume=cancel)
    assert "already expired" in said(events)
    assert events[-1].outcome.type == "success"
    assert said(run(sam, "Book a room", "Hi", resume=cancel)) == "Hello."
    assert booked == []


def test_a_citation_holds_no_path_of_the_server(serve, tmp_path):
    (tmp_path / "leave.md").write_text("# Leave\n\nParental leave is 16 weeks.")
    server = serve([call("search_docs", query="parental leave"), "Sixteen weeks [1]."])
    server.assistant.docs.add(tmp_path / "leave.md")
    response = server.client().post("/v1/agui", json=body("How long?"))
    assert '"leave.md"' in response.text
    assert str(tmp_path) not in response.text


def test_a_failure_ends_the_run_and_the_same_message_can_be_sent_again(serve):
    sam = serve([RuntimeError("The provider fell over."), "Back."]).client()
    failure = run(sam, "Hello")[-1]
    assert (failure.type.value, failure.code) == ("RUN_ERROR", "model_error")
    assert said(run(sam, "Hello")) == "Back."
    assert transcript(sam) == ["Hello", "Back."]


def test_a_client_that_disconnects_sees_the_outcome_when_it_returns(serve):
    held = Held("Worth the wait.")
    server = serve([held])
    sam = server.client()
    with sam.stream("POST", "/v1/agui", json=body("Slowly")) as response:
        assert "RUN_STARTED" in next(response.iter_lines())
    assert sam.post("/v1/agui", json=body("Slowly")).json()["code"] == "busy"
    held.release.set()
    eventually(lambda: not sam.get("/v1/threads/t").json()["busy"])
    assert said(run(sam, "Slowly")) == "Worth the wait."
    assert len(server.model.requests) == 1


def test_a_stopped_run_is_cancelled_not_failed(serve):
    held = Held()
    sam = serve([held]).client()
    with ThreadPoolExecutor() as pool:
        events = pool.submit(run, sam, "Slowly")
        assert held.reached.wait(60)
        sam.post("/v1/threads/t/stop")
        assert events.result()[-1].outcome.type == "cancelled"
    held.release.set()


def test_content_parts_must_be_text(serve):
    sam = serve(["Read."]).client()
    assert said(run(sam, [{"type": "text", "text": "In parts"}])) == "Read."
    image = {"type": "image", "source": {"type": "data", "value": "AA==", "mimeType": "image/png"}}
    assert "text only" in sam.post("/v1/agui", json=body([image], thread="other")).json()["detail"]
