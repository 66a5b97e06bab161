import re
import threading

import pytest

from keepwell import ModelError
from keepwell.models.failures import Declined
from keepwell.testing import ScriptedModel, call
from tests.support.checks import eventually, places_holding, text_of


@pytest.fixture
def extracting(open_on_both):
    def open_with(extractor):
        model = ScriptedModel(lambda messages: "You seem to like sailing.")
        return open_on_both(model=model, memory={"extract": True, "extraction_model": extractor})

    return open_with


def save(fact, **more):
    return call("save_memory", fact=fact, **more)


def test_it_runs_after_the_reply_on_the_users_words_through_the_policy(extracting):
    go_on = threading.Event()

    def slowly(messages):
        go_on.wait(60)
        return [
            save("Likes green tea"),
            save("Enjoys sailing"),
            save("PIN is 4821"),
            call("forget_memory", id_or_key="x"),
        ]

    extractor = ScriptedModel([slowly])
    assistant = extracting(extractor)
    sam = assistant.user("sam")
    for text in ("I like green tea. My PIN is 4821.", "hi", "ok", "Thanks!"):
        sam.send(text, thread="t")
    sam.send("I am learning the oboe", private=True)
    assert sam.memory.list() == []
    go_on.set()
    assistant.upkeep()
    [kept] = sam.memory.list()
    assert (kept.text, kept.source.kind, kept.source.position) == ("Likes green tea", "extraction", 0)
    assert len(extractor.requests) == 1 and "sailing" not in text_of(extractor.requests[0])


def test_a_recalled_fact_is_not_learned_again(extracting):
    assistant = extracting(ScriptedModel(lambda messages: save("Likes green tea")))
    sam = assistant.user("sam")
    original = sam.memory.save("Likes green tea")
    for _ in range(10):
        assert sam.send("Which tea should I buy?").recalled == [original]
    assistant.upkeep()
    assert sam.memory.list() == [original]


def test_the_extractor_is_given_the_messages_date_and_old_words_do_not_overrule_new(extracting):
    extractor = ScriptedModel([[save("Repotted the fern on 2024-03-09"), save("fern", key="plant")]])
    assistant = extracting(extractor)
    sam = assistant.user("sam", timezone="Asia/Tokyo")
    sam.memory.save("cactus", key="plant")
    sam.threads.load([{"role": "user", "content": "I repotted the fern yesterday", "at": "2024-03-10T00:30"}])
    eventually(lambda: len(sam.memory.list()) == 2)
    assistant.upkeep()
    assert re.findall(r"\d{4}-\d\d-\d\d", text_of(extractor.requests[0]))[0] == "2024-03-10"
    assert sam.memory.get("plant").text == "cactus"


def test_it_survives_a_restart_and_can_supersede(extracting):
    first = extracting(ScriptedModel(lambda messages: RuntimeError("down")))
    tram = first.user("sam").memory.save("Takes the tram to work")
    first.user("sam").send("I cycle to work now")
    with pytest.raises(ModelError):
        first.upkeep()
    first.close()
    memory = extracting(ScriptedModel([save("Cycles to work", replaces=tram.id)])).user("sam").memory
    eventually(lambda: [each.text for each in memory.list()] == ["Cycles to work"])


@pytest.mark.parametrize(
    "remove", [lambda sam: sam.erase(), lambda sam: sam.memory.forget("boat")], ids=["erase", "forget"]
)
def test_what_is_removed_during_extraction_is_not_learned_again(extracting, remove):
    reading, go_on = threading.Event(), threading.Event()

    def slowly(messages):
        reading.set()
        go_on.wait(60)
        return save("Has a kayak")

    assistant = extracting(ScriptedModel(slowly))
    sam = assistant.user("sam")
    sam.memory.save("Owns a kayak", key="boat")
    sam.send("I own a kayak.")
    assert reading.wait(60)
    remove(sam)
    go_on.set()
    sam.send("Good morning")
    assistant.upkeep()
    assert sam.memory.list() == [] and places_holding(assistant, "kayak") == []


@pytest.mark.parametrize("failure", [RuntimeError("no"), Declined("no")], ids=["failing", "declined"])
def test_a_message_that_always_fails_holds_up_no_other_and_is_set_aside(extracting, failure):
    extractor = ScriptedModel(
        lambda messages: failure if "ferret" in messages[1].text else save(messages[1].text)
    )
    assistant = extracting(extractor)
    assistant._upkeep.close()
    sam, facts = assistant.user("sam"), ["I row", "I knit", "I ski"]
    sam.send("I keep a ferret")
    for fact in facts:
        sam.send(fact)
        assistant.upkeep()
    asked = len(extractor.requests)
    assistant.upkeep()
    assert [each.text for each in sam.memory.list()] == facts and len(extractor.requests) == asked


def test_a_providers_error_that_quotes_the_user_is_not_logged(extracting, caplog):
    class Rejected(Exception):
        status_code = 400

    extractor = ScriptedModel(lambda messages: Rejected(f"Invalid input: {messages[-1].text}"))
    extracting(extractor).user("sam").send("I am learning the oboe")
    eventually(lambda: "Background upkeep failed" in caplog.text)
    assert "ModelError from Rejected (400)" in caplog.text and "oboe" not in caplog.text
