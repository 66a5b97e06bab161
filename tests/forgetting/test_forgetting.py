import json
import operator
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Annotated

import pytest
from langchain.agents import AgentState
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.types import Command
from sqlalchemy import event

from keepwell import AlreadyDecided, NotFound, StorageError, read_only
from keepwell.settings import DEFAULT_EMBEDDER
from keepwell.storage.schema import checkpoints
from keepwell.testing import ScriptedModel, call
from tests.support.checks import assert_well_formed, eventually, places_holding, results_in, text_of


def mail(body):
    return call("send_message", to="ana@example.com", body=body)


def texts(user, thread):
    return [each.text for each in user.threads.messages(thread)]


def test_a_forgotten_fact_is_in_no_file_and_everything_else_stays(open_on_both, tmp_path):
    saves = [call("save_memory", fact=fact) for fact in ("Likes plums", "Rows", "Owns a kayak")]
    model = ScriptedModel(
        [
            saves, "Noted. Enjoy the kayak!",
            call("search_conversations", query="kayak"), "You own a kayak. It may rain.",
            mail("Sam has a kayak. See you at noon."), "Done.", "ok",
            mail("Borrow my kayak?"),
            mail("Lunch?"),
            "Sent nothing.", "Hello.", "Hello.", "Hello.",
        ]
    )  # fmt: skip
    threads = {
        "summary_model": ScriptedModel(
            lambda messages: (
                "They have a little boat." if "kayak" in text_of(messages) else "They want ideas."
            )
        ),
        "summarize_after": 7,
        "keep": 2,
    }
    assistant = open_on_both(model=model, threads=threads)
    sam = assistant.user("sam")
    sam.send("I like plums, I row, and I own a kayak. The weather is fine.", thread="a")
    sam.send("Ideas for Sunday?", thread="b")
    sam.reject(sam.send("Tell Ana", thread="b").pending[0].id, "Leave the kayak out of it.")
    sam.send("Thanks", thread="b")
    [changed], [untouched] = (
        sam.send("Ask Ana", thread="c").pending,
        sam.send("Invite Ana", thread="d").pending,
    )
    kayak = sam.memory.search("kayak")[0]

    preview = sam.memory.forget(kayak.id, preview=True)
    assert "Enjoy the kayak!" in preview.sentences and len(sam.memory.list()) == 3
    receipt = sam.memory.forget(kayak.id)

    assert places_holding(assistant, "kayak") == []
    assert receipt.removed == preview.removed and all(
        receipt.removed[place] for place in receipt.removed.keys() - {"history"}
    )
    assert {each.text for each in sam.memory.list()} == {"Likes plums", "Rows"}
    assert "The weather is fine." in texts(sam, "a")[0] and "It may rain." in texts(sam, "b")[1]
    assert sam.threads.window("b").summary == "[forgotten]"
    with pytest.raises(AlreadyDecided):
        sam.approve(changed.id)
    assert sam.approve(untouched.id).text == "Sent nothing."
    for thread in "abc":
        assert sam.send("Are you there?", thread=thread).text == "Hello."
        assert_well_formed(model.requests[-1])
        assert "kayak" not in text_of(model.requests[-1])
    assert sam.threads.window("b").summary == "They want ideas."
    assert places_holding(assistant, "little boat") == []


def test_history_goes_too_while_other_users_and_documents_are_left_alone(open_on_both, tmp_path):
    assistant = open_on_both()
    (tmp_path / "rules.md").write_text("# Rules\n\nA kayak must be stored outside.")
    assistant.docs.add(tmp_path / "rules.md")
    sam, lena = assistant.user("sam"), assistant.user("lena")
    for user in (sam, lena):
        user.threads.load([{"role": "user", "content": "I own a kayak."}], "t")
    sam.threads.load([{"role": "user", "content": "I own a catamaran."}], "t")
    current = sam.memory.save("Owns a kayak", replaces=sam.memory.save("Owns a catamaran").id)
    assert sam.threads.search("kayak")
    assert sam.memory.forget(current.id).removed["history"] == 1
    assert places_holding(assistant, "catamaran") == [] and sam.threads.search("kayak") == []
    assert texts(lena, "t") == ["I own a kayak."] and assistant.docs.search("kayak")
    with pytest.raises(NotFound):
        sam.memory.forget(current.id)


def test_forgetting_an_old_version_keeps_the_current_one(open_assistant):
    assistant = open_assistant()
    memory = assistant.user("sam").memory
    old = memory.save("Lives in Ljubljana")
    current = memory.save("Lives in Porto", replaces=old.id)
    memory.forget(old.id)
    assert memory.list() == [current] and places_holding(assistant, "Ljubljana") == []


def test_asked_in_a_turn_it_finishes_as_the_turn_ends(open_on_both):
    model = ScriptedModel([call("forget_memory", id_or_key="boat"), "I forgot your kayak.", "ok"])
    assistant = open_on_both(model=model)
    sam = assistant.user("sam")
    sam.memory.save("Owns a kayak", key="boat")
    events = list(sam.stream("Forget my kayak.", thread="t"))
    assert "memory_forgotten" in [event.type for event in events]
    assert "Owns a kayak" not in text_of(model.requests[1])
    assert places_holding(assistant, "kayak") == []
    sam.send("What is new?", thread="t")
    assert model.requests[-1][-1].text == "What is new?" and "kayak" not in text_of(model.requests[-1])


def test_it_waits_for_a_busy_thread(open_on_both):
    thinking, finish = threading.Event(), threading.Event()

    def slowly(messages):
        thinking.set()
        finish.wait(60)
        return "Take the kayak."

    assistant = open_on_both(model=ScriptedModel([slowly]))
    sam = assistant.user("sam")
    kayak = sam.memory.save("Owns a kayak")
    with ThreadPoolExecutor() as pool:
        turn = pool.submit(sam.send, "Ideas?", "t")
        assert thinking.wait(60)
        forgetting = pool.submit(sam.memory.forget, kayak.id)
        eventually(lambda: not sam.memory.list())
        assert not forgetting.done()
        finish.set()
        assert forgetting.result().removed["messages"] == 1 and turn.result()
    assert places_holding(assistant, "kayak") == []


@dataclass
class Boat:
    name: str


class Notes(AgentState):
    notes: Annotated[list, operator.add]


def test_it_reaches_custom_state_json_results_and_signed_reasoning(open_assistant):
    def note(runtime: ToolRuntime) -> Command:
        """Take a note."""
        result = ToolMessage(
            json.dumps({"boat": "a red kayak", "seats": 2}), tool_call_id=runtime.tool_call_id
        )
        return Command(
            update={
                "notes": [{"name": "kayak", "type": "boat"}, {"kayak": 1}, Boat("kayak"), "Buy milk"],
                "messages": [result],
            }
        )

    def read_notes(runtime: ToolRuntime) -> str:
        """Read the notes."""
        return str(runtime.state["notes"])

    thought = AIMessage(
        [
            {"type": "thinking", "thinking": "Their kayak.", "signature": "s"},
            {"type": "text", "text": "Fine."},
        ]
    )
    model = ScriptedModel([call("note"), thought, call("read_notes"), "ok"])
    assistant = open_assistant(
        model=model, tools=[read_only(note), read_only(read_notes)], state_schema=Notes
    )
    sam = assistant.user("sam")
    sam.send("Note it", thread="t")
    sam.memory.forget(sam.memory.save("Owns a kayak").id)
    assert places_holding(assistant, "kayak") == []
    sam.send("Read them", thread="t")
    result, notes = results_in(model.requests[-1])
    assert json.loads(result)["seats"] == 2 and "Buy milk" in notes
    assert "signature" not in str(model.requests[-1])


@pytest.mark.parametrize(
    "fact", ["Is a human", "Likes tools", "Runs an AI model", "Keeps messages in a text list"]
)
def test_a_fact_that_sounds_like_the_checkpoints_own_words_does_not_break_it(open_assistant, fact):
    sam = open_assistant(model=ScriptedModel([mail("Hello"), "Done."])).user("sam")
    [action] = sam.send("Go").pending
    sam.memory.forget(sam.memory.save(fact).id)
    assert sam.approve(action.id).text == "Done."


@pytest.mark.parametrize("seed", range(3))
def test_no_stale_copy_survives_in_a_well_used_file(open_assistant, seed):
    chance = random.Random(seed)
    assistant = open_assistant()
    sam = assistant.user("sam")
    for _ in range(25):
        lines = [
            f"{chance.choice(['I own a kayak.', 'Fine day.'])} {'Yes. ' * chance.randrange(80)}"
            for _ in range(8)
        ]
        sam.threads.load([{"role": "user", "content": line} for line in lines], f"t{chance.randrange(5)}")
        sam.threads.search("day")
    sam.memory.forget(sam.memory.save("Owns a kayak").id)
    assert places_holding(assistant, "kayak") == []


def test_erasing_leaves_nothing_of_the_user_and_all_of_another(open_on_both):
    assistant = open_on_both(model=ScriptedModel([mail("My zither"), "Hello.", "Morning."]))
    gone, lena = assistant.user("quentin"), assistant.user("lena")
    gone.memory.save("Plays the zither")
    gone.send("Tell Ana of my zither", thread="t")
    lena.send("Hi", thread="t")
    assert gone.threads.search("zither") and gone.export()["actions"][0]["args"]["body"] == "My zither"
    assert gone.erase().removed == {
        "memories": 1,
        "history": 0,
        "threads": 1,
        "messages": 1,
        "checkpoints": 1,
        "actions": 1,
    }
    assert places_holding(assistant, "zither") == places_holding(assistant, "quentin") == []
    assert texts(lena, "t") == ["Hi", "Hello."]
    assert gone.send("Good morning", thread="t").recalled == [] and gone.threads.search("zither") == []


def test_deleting_a_thread_also_removes_what_others_quoted_of_it(open_on_both):
    assistant = open_on_both(
        model=ScriptedModel([call("search_conversations", query="instrument"), "Found it."])
    )
    sam = assistant.user("sam")
    sam.threads.load(
        [
            {"role": "user", "content": "My instrument is a zither"},
            {"role": "assistant", "content": "A zither!"},
        ],
        "t (1)",
    )
    sam.threads.load([{"role": "user", "content": "That instrument shop is shut"}], "t")
    assert "zither" in sam.send("What do I play?", thread="other").tool_calls[0].result
    assert sam.threads.delete("t (1)").removed["messages"] == 2
    assert places_holding(assistant, "zither") == []
    assert "shop is shut" in sam.threads.messages("other")[0].tool_calls[0].result


def test_deleting_takes_no_more_statements_for_more_threads(open_on_both):
    assistant, counts = open_on_both(), []
    users = {size: assistant.user(f"has-{size}") for size in (2, 20)}
    for size, user in users.items():
        for number in range(size):
            user.threads.load([{"role": "user", "content": "Hello."}], f"t{number}")
    caller = threading.current_thread()

    def count(*_):
        if threading.current_thread() is caller:
            counts[-1] += 1

    event.listen(assistant._upkeep.db.dialect.engine, "before_cursor_execute", count)
    for user in users.values():
        counts.append(0)
        assert user.threads.delete("t0").removed["threads"] == 1
        user.erase()
    assert 0 < counts[1] <= counts[0]


def test_retention_removes_idle_threads(open_on_both):
    sam = open_on_both().user("sam")
    sam.threads.load([{"role": "user", "content": "About my zither"}], "t")
    assert open_on_both(threads={"retention_days": 1}).user("sam").threads.list()
    assert places_holding(open_on_both(threads={"retention_days": 1e-9}), "zither") == []


def test_the_model_cannot_save_a_fact_again_while_it_is_being_forgotten(open_on_both):
    again = [call("save_memory", fact=fact) for fact in ("Asked to forget the zither", "Likes plums")]
    script = [
        call("forget_memory", id_or_key="music"),
        again,
        "Done.",
        call("save_memory", fact="Owns a zither"),
        "ok",
    ]
    assistant = open_on_both(model=ScriptedModel(script))
    sam = assistant.user("sam")
    sam.memory.save("Owns a zither", key="music")
    sam.send("Forget that. I like plums.")
    assert places_holding(assistant, "zither") == []
    sam.send("I do own a zither after all.")
    assert [each.text for each in sam.memory.list()] == ["Likes plums", "Owns a zither"]


@pytest.mark.parametrize(
    ("said", "left"),
    [
        ("I don't eat meat or fish. My train is late.", "[forgotten] My train is late."),
        ("I own a kayak, and I never eat meat.", "I own a kayak, and [forgotten]"),
        ("Ich esse kein Fleisch. Wie spät ist es?", "[forgotten] Wie spät ist es?"),
    ],
)
def test_the_words_that_a_reworded_memory_came_from_go_too(open_assistant, said, left):
    saves = [call("save_memory", fact=fact) for fact in ("Is vegetarian", "Owns a kayak")]
    sam = open_assistant(model=ScriptedModel([saves, "Noted."]), embedder=DEFAULT_EMBEDDER).user("sam")
    sam.send(said, thread="t")
    memory = sam.memory.search("vegetarian")[0]
    assert sam.memory.forget(memory.id, preview=True).removed == sam.memory.forget(memory.id).removed
    assert texts(sam, "t")[0] == left


@pytest.mark.parametrize(
    "text",
    [
        "[" * 600 + "]" * 600,
        "[" * 600 + '"I own a kayak"' + "]" * 600,
        '{"note": "I own a kayak", "mood": "\\ud83d"}',
        '{"note": "I own a kayak \\ud83d \\u0000"}',
        '{"note": "I own a kayak", "note": "Fine"}',
        '[{"note": "I own a \\u006bayak", "note": "Fine"}]',
        json.dumps({"body": '{"note": "I own a kayak", "note": "Fine"}'}),
    ],
    ids=[
        "deep",
        "deep fact",
        "surrogate",
        "in the fact",
        "key twice",
        "escaped",
        "inner key twice",
    ],
)
def test_odd_json_neither_stops_a_forget_nor_hides_the_fact(open_on_both, text):
    assistant = open_on_both(model=ScriptedModel([mail(text)]))
    sam = assistant.user("sam")
    sam.send(text)
    kayak = sam.memory.save("Owns a kayak")
    assert "\ud83d" not in "".join(sam.memory.forget(kayak.id, preview=True).sentences)
    assert sam.memory.forget(kayak.id).complete
    assert places_holding(assistant, "ayak") == []


def test_a_forget_that_cannot_finish_holds_up_nobody_else(open_on_both):
    assistant = open_on_both(model=ScriptedModel(lambda _: "ok"))
    sam = assistant.user("sam")
    sam.send("I own a kayak.")
    with assistant._db.write() as connection:
        connection.execute(checkpoints.update().values(data=b"\xc1"))
    with pytest.raises(ValueError):
        sam.memory.forget(sam.memory.save("Owns a kayak").id)
    for _ in range(4):
        lena = open_on_both().user("lena")
    with pytest.raises(StorageError, match="set aside, for: sam"):
        assistant.admin.check_database()
    assert lena.memory.forget(lena.memory.save("Plays the zither").id).complete
    assert places_holding(assistant, "zither") == []
