"""What a forget chooses, what the person can change about that, and what its receipt says."""

import gc

import pytest

from keepwell import InvalidInput, NotFound
from keepwell.settings import DEFAULT_EMBEDDER
from keepwell.testing import ScriptedModel, call
from tests.support.checks import places_holding, text_of


def texts(user, thread):
    return [each.text for each in user.threads.messages(thread)]


def said(user, thread, *lines):
    roles = ["user", "assistant"] * len(lines)
    user.threads.load([{"role": role, "content": it} for role, it in zip(roles, lines, strict=False)], thread)


def mail(body):
    return call("send_message", to="ana@example.com", body=body)


@pytest.mark.parametrize("embedder", [DEFAULT_EMBEDDER, "none"])
def test_sentences_and_actions_that_only_share_a_word_stay(open_assistant, embedder):
    facts = {
        "Likes coffee": ("I like coffee.", "The coffee machine is broken."),
        "Call me Will": ("Please call me Will.", "Will it rain?"),
        "Lives in London": ("I live in London.", "Pay the invoice from Harlow and Sons of London."),
        "Prefers email": ("I prefer email.", "Please email the report."),
    }
    others = " ".join(stays for _, stays in facts.values())
    sam = open_assistant(model=ScriptedModel([mail(others)]), embedder=embedder).user("sam")
    [action] = sam.send("Write to Ana", "mail").pending
    for fact, (goes, stays) in facts.items():
        said(sam, fact, goes, "Okay.", stays)
        sam.memory.forget(sam.memory.save(fact).id)
        assert texts(sam, fact) == ["[forgotten]", "Okay.", stays]
    assert [(each.id, each.args["body"]) for each in sam.actions.list("pending")] == [(action.id, others)]


@pytest.mark.parametrize("embedder", [DEFAULT_EMBEDDER, "none"])
@pytest.mark.parametrize(
    ("source", "fact"), [("Got laid off on Monday", "Is unemployed"), ("Ich bin schwanger", "Is pregnant")]
)
def test_the_source_goes_with_the_title_in_any_words(open_assistant, embedder, source, fact):
    assistant = open_assistant(
        model=ScriptedModel([call("save_memory", fact=fact), "Okay."]), embedder=embedder
    )
    sam = assistant.user("sam")
    sam.send(source, "t")
    sam.memory.forget(sam.memory.list()[0].id)
    assert sam.threads.get("t").title == "[forgotten]" and places_holding(assistant, source) == []


def test_a_fact_that_was_told_in_several_sentences_loses_them_all(open_assistant):
    sam = open_assistant(embedder=DEFAULT_EMBEDDER).user("sam")
    said(
        sam, "a", "I did a course in Porto last spring. It was pottery. I failed the final exam. It is cold."
    )
    said(sam, "b", "The main course was fish.")
    sam.forget("I failed the pottery course in Porto")
    assert texts(sam, "a") == ["[forgotten] [forgotten] [forgotten] It is cold."]
    assert texts(sam, "b") == ["The main course was fish."]


def test_a_reply_loses_what_follows_from_the_fact_and_keeps_the_rest(open_assistant):
    replies = ["Since you avoid gluten, try the risotto. It is made without any gluten. It takes an hour."]
    replies += ["This hotel has no lifts or stairs to climb. Breakfast is at eight."]
    sam = open_assistant(model=ScriptedModel(replies), embedder=DEFAULT_EMBEDDER).user("sam")
    for thread, fact in enumerate(["Avoids gluten in food", "Cannot climb stairs because of a bad knee"]):
        memory = sam.memory.save(fact)
        sam.send("Any ideas?", str(thread))
        sam.memory.forget(memory.id)
    assert texts(sam, "0")[1] == "[forgotten] [forgotten] It takes an hour."
    assert texts(sam, "1")[1] == "[forgotten] Breakfast is at eight."


def test_other_wordings_of_the_fact_are_listed_and_each_can_be_kept(open_assistant):
    memory = open_assistant().user("sam").memory
    wordings = ["Allergic to peanuts", "Has a peanut allergy", "Cannot eat peanuts"]
    first, second, _ = (memory.save(each) for each in wordings)
    more = memory.save("Allergic to peanuts and shellfish")
    preview = memory.forget(first.id, preview=True)
    assert [each.text for each in preview.items] == wordings and preview.similar == [more]
    receipt = memory.forget(first.id, keep=[second.id])
    assert (
        {each.id for each in memory.list()} == {each.id for each in receipt.similar} == {second.id, more.id}
    )


def test_the_preview_is_the_plan_and_any_item_can_be_kept(open_on_both):
    sam = open_on_both(model=ScriptedModel([mail("Borrow my kayak?")] * 2)).user("sam")
    said(sam, "a", "I own a kayak. It is sunny.", "Enjoy the kayak!")
    said(sam, "b", "The kayak leaks.")
    [spared], [cancelled] = (sam.send("Ask Ana", thread).pending for thread in "cd")
    kayak = sam.memory.save("Owns a kayak")
    items = sam.memory.forget(kayak.id, preview=True).items
    assert {(it.thread, it.position, it.text) for it in items if it.role} == {
        ("a", 0, "I own a kayak."),
        ("a", 1, "Enjoy the kayak!"),
        ("b", 0, "The kayak leaks."),
    }
    assert {it.id for it in items if it.kind == "action"} == {spared.id, cancelled.id}
    with pytest.raises(InvalidInput, match="nothing was forgotten"):
        sam.memory.forget(kayak.id, keep=["no such item"])

    sam.memory.forget(kayak.id, keep=["The kayak leaks.", spared.id])

    assert texts(sam, "a") == ["[forgotten] It is sunny.", "[forgotten]"]
    assert texts(sam, "b") == ["The kayak leaks."]
    assert [(each.id, each.args) for each in sam.actions.list("pending")] == [(spared.id, spared.args)]
    assert sam.actions.get(cancelled.id).status == "expired"


def test_at_the_depth_memory_conversations_stay_but_give_nothing_back(open_assistant):
    model = ScriptedModel(["Okay.", call("save_memory", fact="Owns a kayak"), "Okay."])
    sam = open_assistant(model=model, embedder=DEFAULT_EMBEDDER).user("sam")
    said(sam, "a", "I own a kayak. I like plums.", "Nice.")
    assert "kayak" in str(sam.memory.recall("Where can I take my kayak?"))
    sam.memory.forget(sam.memory.save("Owns a kayak").id, depth="memory")
    assert texts(sam, "a") == ["I own a kayak. I like plums.", "Nice."]
    assert "kayak" not in str(sam.threads.search("kayak")) and sam.threads.search("plums")
    sam.send("Which boat do I own?", "b")
    assert "kayak" not in text_of(model.requests[-1])
    sam.send("Note what matters here.", "a")
    assert sam.memory.list() == []


def test_a_memory_that_is_kept_at_the_depth_memory_keeps_its_sentences_in_search(open_assistant):
    sam = open_assistant().user("sam")
    said(sam, "a", "I own a kayak.")
    kayak = sam.memory.save("Owns a kayak")
    sam.memory.forget(kayak.id, depth="memory", keep=[kayak.id])
    assert sam.memory.list() == [kayak] and sam.threads.search("kayak")


def test_the_depth_derived_lists_and_takes_what_was_written_in_view_of_the_fact(open_assistant):
    script = ["Hello.", call("save_memory", fact="Would enjoy Norway"), "Try the fjords.", "Good evening."]
    sam = open_assistant(model=ScriptedModel(script)).user("sam")
    sam.send("Hi", "before")
    kayak = sam.memory.save("Owns a kayak", pinned=True)
    sam.send("Where to go?", "after")
    sam.send("Hi", "private", private=True)
    assert kayak in sam.threads.memories_seen("after", 1) and sam.threads.memories_seen("before", 1) == []
    items = sam.memory.forget(kayak.id, preview=True, depth="derived").items
    assert [(it.kind, it.text) for it in items if it.rule == "derived"] == [
        ("memory", "Would enjoy Norway"),
        ("turn", "Try the fjords."),
    ]
    sam.memory.forget(kayak.id, depth="derived")
    assert sam.memory.list() == [] and texts(sam, "after") == ["Where to go?", "[forgotten]"]
    assert texts(sam, "before")[1] == "Hello." and texts(sam, "private")[1] == "Good evening."


def test_what_was_never_saved_is_forgotten_by_its_words_or_its_place(open_on_both):
    assistant = open_on_both()
    sam = assistant.user("sam")
    said(
        sam,
        "a",
        "I have an interview at the bakery on Friday. It is cold.",
        "Good luck at the bakery interview!",
    )
    said(sam, "b", "Hello.", "Hi.", "Marek owes me money for the zither.")
    said(sam, "c", "As I said: Marek owes me money for the zither.")
    assert sam.forget("my interview at the bakery").complete and sam.threads.forget("b", 2).complete
    assert places_holding(assistant, "bakery") == places_holding(assistant, "zither") == []
    assert texts(sam, "a")[0] == "[forgotten] It is cold." and texts(sam, "b")[:2] == ["Hello.", "Hi."]
    with pytest.raises(NotFound):
        sam.threads.forget("b", 3)
    with pytest.raises(InvalidInput, match="derived"):
        sam.forget("the cold", depth="derive")


def test_in_chat_wording_waits_for_approval_with_the_preview(open_on_both):
    assistant = open_on_both(model=ScriptedModel([call("forget_memory", id_or_key="the divorce"), "Done."]))
    sam = assistant.user("sam")
    said(sam, "a", "The divorce is final. I moved house.")
    [action] = sam.send("Forget what I said about the divorce", "b").pending
    assert "The divorce is final." in action.held_because and "divorce" in texts(sam, "a")[0]
    assert sam.approve(action.id).text == "Done."
    assert places_holding(assistant, "divorce") == [] and texts(sam, "a") == ["[forgotten] I moved house."]


@pytest.mark.parametrize("ending", ["approved", "rejected", "waiting"])
def test_the_preview_on_a_card_does_not_outlast_what_it_quotes(open_assistant, ending):
    script = [call("save_memory", fact="Is pregnant", key="news"), "Alles Gute."]
    script += [call("forget_memory", id_or_key="news", depth="derived"), "Okay."]
    assistant = open_assistant(model=ScriptedModel(script))
    sam = assistant.user("sam")
    sam.send("Schwanger!", "a")
    [action] = sam.send("Forget my news.", "b").pending
    assert "Schwanger!" in action.held_because
    if ending == "approved":
        sam.approve(action.id)
    else:
        if ending == "rejected":
            sam.reject(action.id)
        sam.threads.delete("a")
    assert places_holding(assistant, "schwanger") == places_holding(assistant, "Alles Gute") == []


def test_notices_comments_titles_and_remarks_are_scrubbed(open_assistant):
    assistant = open_assistant(model=ScriptedModel(lambda _: "Okay."), embedder=DEFAULT_EMBEDDER)
    sam = assistant.user("sam")
    sam.send("I am allergic to kiwi. I love sailing.", "a")
    assert "kiwi" in sam.threads.messages("a")[0].asides[0]
    sam.threads.rate("a", 1, "down", "It ignored my kiwi allergy. Too short.")
    sam.send("Any dessert with kiwi for me?", "b")
    with assistant._db.write() as connection:
        connection.exec_driver_sql("UPDATE threads SET title = 'My kiwi allergy'")
    sam.memory.forget(sam.memory.list()[0].id)
    assert places_holding(assistant, "kiwi") == []
    assert sam.threads.feedback("a")[0].comment == "[forgotten] Too short."
    assert "sailing" in str(sam.memory.recall("Where can I go sailing?"))


def test_the_receipt_names_an_action_that_has_carried_the_fact_away(open_assistant):
    def post(text: str) -> str:
        """Post a note."""
        return "Posted."

    script = [call("post", text="Sam owns a kayak."), "Done."]
    sam = open_assistant(model=ScriptedModel(script), tools=[post], dry_run=False).user("sam")
    [action] = sam.send("Post it").pending
    sam.approve(action.id)
    receipt = sam.memory.forget(sam.memory.save("Owns a kayak").id)
    assert receipt.complete and receipt.out_of_reach.keys() == {"backups", "provider", "actions"}
    assert action.id in receipt.out_of_reach["actions"]


def held_in_this_process(word):
    """By any object that the collector knows, or by the plain containers inside one."""
    gc.collect()
    waiting, seen = gc.get_objects(), set()
    for each in waiting:
        for part in gc.get_referents(each):
            if type(part) is str and word in part and part is not word:
                return True
            if type(part) in (tuple, dict) and not gc.is_tracked(part) and id(part) not in seen:
                seen.add(id(part))
                waiting.append(part)
    return False


@pytest.mark.parametrize("how", ["forget", "erase"])
def test_no_cache_of_the_process_keeps_the_text(open_assistant, how):
    word = how[::-1] + "oquine"
    model = ScriptedModel(lambda _: "Okay.")
    sam = open_assistant(model=model, embedder=DEFAULT_EMBEDDER).user("sam")
    sam.memory.save(f"Collects {word} stamps", key="hobby")
    sam.send(f"I love my {word} stamps.", "a")
    sam.send("What do I collect?", "b")
    assert sam.threads.search("stamps") and sam.memory.search("stamps")
    model.requests.clear()
    assert held_in_this_process(word)
    sam.memory.forget("hobby") if how == "forget" else sam.erase()
    assert not held_in_this_process(word)


@pytest.mark.parametrize(
    ("line", "wording"),
    [
        ("I forget names easily.", "I forget names easily"),
        ("I often forget my pills.", "I often forget my pills"),
        ("The divorce is final.", "Can you please forget what I said about the divorce?"),
        ("The divorce is final.", "I want to forget the divorce"),
        ("The divorce is final.", "Actually, delete everything about the divorce"),
    ],
)
def test_a_request_to_forget_is_told_from_a_statement_about_forgetting(open_assistant, line, wording):
    sam = open_assistant(embedder=DEFAULT_EMBEDDER).user("sam")
    said(sam, "a", line, "Okay.")
    sam.forget(wording)
    assert texts(sam, "a") == ["[forgotten]", "Okay."]


@pytest.mark.parametrize(
    "query", ["My interview at the bakery went badly", "my interview at the bakery went badly"]
)
def test_a_message_takes_a_copy_that_lacks_its_capital_or_full_stop(open_assistant, query):
    assistant = open_assistant(model=ScriptedModel([call("search_docs", query=query), "Okay."]))
    sam = assistant.user("sam")
    sam.send("My interview at the bakery went badly.", "a")
    sam.threads.forget("a", 0)
    assert places_holding(assistant, "bakery") == []


def test_half_of_a_subject_is_no_clause_that_stands_alone(open_assistant):
    sam = open_assistant().user("sam")
    said(sam, "a", "My oncologist and I discussed chemotherapy.", "Okay.", "I row and I dread chemotherapy.")
    sam.forget("chemotherapy")
    assert texts(sam, "a") == ["[forgotten]", "Okay.", "I row and [forgotten]"]


def test_at_derived_a_kept_sentence_stays_and_so_can_what_its_turn_holds(open_assistant):
    script = [call("save_memory", fact="Has a red kayak"), "Enjoy your kayak! The kayak is red. Bye."]
    sam = open_assistant(model=ScriptedModel(script)).user("sam")
    sam.send("I own a kayak.", "a")
    keep = ["Enjoy your kayak!"]
    items = sam.forget("my kayak", preview=True, depth="derived", keep=keep).items
    assert "turn" not in [each.kind for each in items]
    keep += [each.id for each in items if (each.kind, each.text) == ("sentence", "Has a red kayak")]
    sam.forget("my kayak", depth="derived", keep=keep)
    assert texts(sam, "a") == ["[forgotten]", "Enjoy your kayak! [forgotten] Bye."]
    assert sam.threads.messages("a")[0].tool_calls[0].args == {"fact": "Has a red kayak"}


@pytest.mark.parametrize("message", ["...", "!", "👍", "Ukelele."])
def test_a_short_message_is_no_copy_of_whatever_ends_like_it(open_assistant, message):
    sam = open_assistant().user("sam")
    said(sam, "a", message, "Okay.", "Well... Great 👍! I play the banjukelele")
    sam.threads.forget("a", 0)
    assert texts(sam, "a") == ["[forgotten]", "Okay.", "Well... Great 👍! I play the banjukelele"]
