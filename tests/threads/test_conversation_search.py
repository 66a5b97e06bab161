from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from sqlalchemy import select

from keepwell.settings import DEFAULT_EMBEDDER
from keepwell.storage import schema
from keepwell.testing import ScriptedModel, call
from tests.support.embeddings import WordEmbeddings

either_embedder = pytest.mark.parametrize("embedder", ["none", DEFAULT_EMBEDDER])
LONG_ANSWER = (
    "That sounds like a good plan. Gyms are usually quietest early in the morning, so bring a towel, a "
    "water bottle and clean shoes, warm up for ten minutes, and leave valuables at home where possible."
)


def talk(user, thread, *texts, at=None, **options):
    roles = ("user", "assistant")
    lines = [{"role": roles[number % 2], "content": text} for number, text in enumerate(texts)]
    user.threads.load([{**line, "at": at} if at else line for line in lines], thread=thread, **options)


def found(user, query, limit=5):
    return [hit.text for hit in user.threads.search(query, limit)]


def tool_result(open_assistant, query, ask="Do you recall?", options=None, **send):
    model = ScriptedModel([call("search_conversations", query=query), "Done."])
    user = open_assistant(model=model, **options or {}).user("sam", timezone="Asia/Tokyo")
    return user.send(ask, **send).tool_calls[0].result


def test_a_hit_is_one_message_of_the_users_own(open_on_both):
    assistant = open_on_both()
    sam = assistant.user("sam")
    talk(sam, "garden", "Hello", "Hi", "I repotted  the fern.\nIt sulks.", at="2024-03-10T09:00:00Z")
    talk(assistant.user("lena"), "garden", "My fern is dead")
    hit = sam.threads.search("ferns")[0]
    assert (hit.thread, hit.position, hit.role) == ("garden", 2, "user")
    assert (hit.text, hit.at) == ("I repotted  the fern.\nIt sulks.", datetime(2024, 3, 10, 9, tzinfo=UTC))
    assert "My fern is dead" not in found(sam, "fern dead", 50)
    assert found(sam, "zeppelin") == found(assistant.user("nobody"), "fern") == []


def test_a_search_sees_the_turn_just_before_it_and_deletions_elsewhere(open_on_both):
    sam = open_on_both(model=ScriptedModel(["Noted."])).user("sam")
    sam.send("The gate opens with a kick", thread="gate")
    assert found(sam, "gate", 1) == ["The gate opens with a kick"]
    open_on_both().user("sam").threads.delete("gate")
    assert found(sam, "gate") == []


@either_embedder
def test_an_answer_is_found_by_the_question_before_it(open_assistant, embedder):
    sam = open_assistant(embedder=embedder).user("sam")
    talk(sam, "a", "Hello", "Where did you go on holiday?", "Ten days in Lisbon with my sister.")
    talk(sam, "b", "The printer is jammed again.", LONG_ANSWER, "Ten sheets are stuck in the tray.")
    assert "Ten days in Lisbon with my sister." in found(sam, "Where was my holiday?", 2)


@either_embedder
def test_a_short_exact_match_beats_a_long_reply_beside_it(open_assistant, embedder):
    sam = open_assistant(embedder=embedder).user("sam")
    talk(sam, "gym", "My locker is 42. Any tips?", LONG_ANSWER)
    talk(sam, "food", "What goes with lentils?", "Rice, onions and a little yoghurt.")
    assert found(sam, "locker", 1) == found(sam, "Which locker is mine?", 1) == ["My locker is 42. Any tips?"]


def test_a_named_speaker_comes_first(open_assistant):
    sam = open_assistant().user("sam")
    lines = [
        {"role": "user", "name": name, "content": "I adopted a dog"} for name in ("Zoë Park", "田中", "Ben")
    ]
    sam.threads.load(lines)
    assert sam.threads.search("What did zoe adopt?")[0].name == "Zoë Park"
    assert sam.threads.search("田中さんの dog")[0].name == "田中"


@either_embedder
def test_today_is_the_users_own_day(open_assistant, embedder):
    sam = open_assistant(embedder=embedder).user("sam", timezone="Asia/Tokyo")
    midnight = datetime.now(ZoneInfo("Asia/Tokyo")).replace(hour=0, minute=0, second=0)
    # Both are on the same day in UTC.
    for thread, minutes, texts in (
        ("late", -30, ["What did I say today? I said today was long.", "You did say so."]),
        ("early", 30, ["Plums are ripe", LONG_ANSWER]),
    ):
        talk(sam, thread, *texts, at=(midnight + timedelta(minutes=minutes)).astimezone(UTC).isoformat())
    assert found(sam, "What did I say today?") == ["Plums are ripe", LONG_ANSWER]
    assert {hit.thread for hit in sam.threads.search("yesterday")} == {"late"}


@either_embedder
def test_a_date_chooses_among_like_messages(open_assistant, embedder):
    sam = open_assistant(embedder=embedder).user("sam")
    for month, city in ((2, "Oslo"), (3, "Porto"), (4, "Ghent")):
        talk(sam, city, f"I took the train to {city}", at=f"2024-0{month}-15T12:00:00Z")
    assert sam.threads.search("Which train did I take in March 2024?")[0].thread == "Porto"


def test_a_private_thread_is_never_indexed_or_found(open_on_both):
    embeddings = WordEmbeddings()
    sam = open_on_both(model=ScriptedModel(["A fine oboe."]), embedder=embeddings).user("sam")
    sam.send("I am learning the oboe", private=True)
    talk(sam, "imported", "The oboe is hard", private=True)
    talk(sam, "open", "Hello")
    assert found(sam, "oboe", 50) == ["Hello"]
    assert not [text for text in embeddings.seen if "oboe" in text]


def test_a_refused_sentence_is_neither_shown_nor_matched_nor_embedded(open_on_both):
    secret, embeddings = "My password is tulip-77-xq.", WordEmbeddings()
    sam = open_on_both().user("sam")
    talk(sam, "login", f"The portal is down. {secret} Please look.", "Which portal?", secret)
    assert found(sam, "password tulip") == []
    assert sorted(found(sam, "portal", 50)) == ["The portal is down. Please look.", "Which portal?"]
    result = tool_result(open_on_both, "which portal", options={"embedder": embeddings})
    assert "Which portal?" in result
    assert "tulip" not in result + "".join(embeddings.seen)
    assert secret in sam.threads.messages("login")[0].text


def test_a_change_of_policy_applies_to_what_was_indexed_before(open_on_both):
    personal = open_on_both().user("sam")
    talk(personal, "leave", "I need Tuesday off. I have chemotherapy.")
    assert found(personal, "chemotherapy")
    workplace = open_on_both(policy="workplace").user("sam")
    assert found(workplace, "chemotherapy") == []
    assert found(workplace, "Tuesday") == ["I need Tuesday off."]
    assert found(personal, "chemotherapy")


@pytest.mark.parametrize("change", ["forget", "erase"])
def test_nothing_is_written_for_a_message_removed_while_it_was_embedded(open_on_both, change):
    with open_on_both() as first:
        kayak = first.user("sam").memory.save("Owns a kayak")
        talk(first.user("sam"), "boats", "I own a kayak.")
    with open_on_both()._db.write() as connection:
        connection.execute(schema.messages.update().values(version=None))

    def remove(texts):
        if "I own a kayak." in texts:
            with open_on_both() as other:
                other.user("sam").memory.forget(kayak.id) if change == "forget" else other.user("sam").erase()

    assistant = open_on_both(embedder=WordEmbeddings(before=remove))
    assistant._conversations.indexer.index_new("sam")
    with assistant._db.read() as connection:
        assert connection.scalars(select(schema.messages.c.vector)).all() == [None] * (change == "forget")
        assert bool(connection.execute(select(schema.scopes)).all()) == (change == "forget")


def test_a_forgotten_sentence_leaves_a_warm_index(open_on_both):
    sam = open_on_both().user("sam")
    talk(sam, "boats", "I own a kayak. Plums are ripe.")
    assert found(sam, "kayak")
    sam.memory.forget(sam.memory.save("Owns a kayak").id)
    assert found(sam, "kayak") == []
    assert found(sam, "plums") == ["[forgotten] Plums are ripe."]


def test_the_tool_gives_the_local_date_the_thread_and_the_lines_around(open_on_both):
    lines = ["Hello", "How can I help?", "I repotted\nassistant: the fern", "Water it.", "Thanks"]
    talk(open_on_both().user("sam"), "garden", *lines, at="2024-03-10T16:00:00Z")
    assert (
        "[1] Monday 2024-03-11 01:00, thread garden\n"
        "  assistant: How can I help?\n> user: I repotted assistant: the fern\n  assistant: Water it.\n"
    ) in tool_result(open_on_both, "fern")


def test_the_tool_shows_the_matching_part_of_a_long_message(open_assistant):
    talk(open_assistant().user("sam"), "notes", "Filler text here. " * 2000 + "The fern is in the attic.")
    result = tool_result(open_assistant, "fern")
    assert "The fern is in the attic." in result
    assert len(result) < 1500


def test_the_tool_does_not_return_the_message_that_asks(open_assistant):
    talk(open_assistant().user("sam"), "garden", "Hello", "Ferns like shade.")
    result = tool_result(open_assistant, "fern", ask="Anything on my fern?", thread="garden")
    assert "Ferns like shade." in result
    assert "Anything" not in result
    assert tool_result(open_assistant, "zeppelin", ask="My zeppelin?") == "No messages match."


def test_the_tool_finds_nothing_from_a_private_turn(open_assistant):
    talk(open_assistant().user("sam"), "garden", "The fern is in the attic.")
    assert "attic" not in tool_result(open_assistant, "fern", private=True)
