"""The demo model's rules, through real turns. These show plumbing, not what a language model would do."""

from importlib.resources import files

import pytest
from hypothesis import given
from hypothesis import strategies as st

from keepwell.models.demo.memory import stated_facts
from keepwell.models.demo.model import DemoModel

SAMPLES = str(files("keepwell") / "samples")


@pytest.fixture
def assistant(open_assistant):
    return open_assistant()


@pytest.fixture
def sam(assistant):
    return assistant.user("sam")


@pytest.fixture
def reader(assistant, sam):
    assistant.docs.add(SAMPLES)
    return sam


def remembered(user):
    return sorted(memory.text for memory in user.memory.list())


def tools(reply):
    return [each.name for each in reply.tool_calls]


@pytest.mark.parametrize(
    ("sentence", "facts"),
    [
        ("Hi, I really love jazz!", ["I really love jazz"]),
        ("I like plums, and I'm allergic to peanuts.", ["I like plums", "I'm allergic to peanuts"]),
        ("I like tea and coffee.", ["I like tea and coffee"]),
        ("I can't eat gluten.", ["I can't eat gluten"]),
        ("My dog's name is Rex.", ["My dog's name is Rex"]),
        ("Please remember that the spare key is with Ana.", ["The spare key is with Ana"]),
        ("Don't forget I take the tram.", ["I take the tram"]),
        ("I need to claim a taxi fare.", []),
        ("I ordered a tent.", []),
        ("My laptop is broken.", []),
        ("I like what?", []),
    ],
)
def test_which_sentences_state_lasting_facts(sentence, facts):
    assert stated_facts(sentence) == facts


@pytest.mark.parametrize(
    ("statement", "question", "answer"),
    [
        ("I prefer window seats.", "Which seats do I like?", "you prefer window seats"),
        ("I’m allergic to shellfish", "Do I have any allergies?", "you are allergic to shellfish"),
        ("My favourite colour is teal.", "what's my favourite colour", "your favourite colour is teal"),
        ("My name is Sam.", "What is my name?", "your name is Sam"),
        ("I live in Porto.", "Where do I live?", "you live in Porto"),
        ("I own a kayak.", "What do I own?", "you own a kayak"),
        ("I love green tea.", "What do you know about me?", "ou love green tea"),
        ("I love green tea.", "What are my preferences?", "ou love green tea"),
    ],
)
def test_a_fact_is_recalled_in_a_new_thread_for_its_user_alone(statement, question, answer, assistant, sam):
    assert tools(sam.send(statement)) == ["save_memory"]
    sam.memory.save("Plays the cello")
    assert answer in sam.send(question).text
    assert "no record" in assistant.user("lena").send(question).text


def test_another_preference_is_not_passed_off_as_the_answer(sam):
    sam.send("I like green tea.")
    assert sam.send("Which seats do I like?").text.startswith("I have no record")


def test_a_new_value_replaces_the_old_and_nothing_else(sam):
    sam.send("I prefer window seats. I prefer green tea. I like jazz.")
    sam.send("Actually, I prefer aisle seats.")
    assert remembered(sam) == ["I like jazz", "I prefer aisle seats", "I prefer green tea"]


def test_a_refused_fact_is_reported_and_not_repeated(sam):
    reply = sam.send("I like jazz and my password is tr0ub4dor&3.")
    assert remembered(sam) == ["I like jazz"]
    assert "Not saved" in reply.text
    assert "tr0ub4dor" not in reply.text


def test_it_makes_no_suggestion_but_shows_what_a_real_model_would_know(sam):
    sam.send("I'm allergic to peanuts.")
    reply = sam.send("Suggest a snack.")
    assert "not a language model" in reply.text
    assert "you are allergic to peanuts" in reply.text


@pytest.mark.parametrize(
    ("request_", "gone"),
    [
        ("Forget that I own a kayak.", "I own a kayak"),
        ("Please forget my seat preference", "I prefer window seats"),
        ("Forget that I like tea.", None),
        ("Forget that I like jazz.", None),
        ("Forget that I own a canoe.", None),
        ("Forget about peanuts.", None),
        ("Forget everything.", None),
        ("Forget that.", None),
    ],
)
def test_forgetting_takes_only_the_memory_that_was_named(request_, gone, sam):
    facts = ["I own a kayak", "I prefer window seats", "I am allergic to peanuts", "My sister likes tea"]
    facts += ["I do not like jazz", "My son grows peanuts"]
    sam.memory.load([{"text": fact} for fact in facts])
    reply = sam.send(request_)
    assert remembered(sam) == sorted(fact for fact in facts if fact != gone)
    assert ("I have forgotten" in reply.text) == (gone is not None)


def test_sums_go_through_run_code(sam):
    for question, answer in [
        ("What is 17% of 2350?", "399.5"),
        ("Double that", "799"),
        ("calculate (2+3)*4^2", "80"),
        ("What's 0.1 plus 0.2?", "0.3"),
    ]:
        reply = sam.send(question, thread="t")
        assert (tools(reply), reply.text.rpartition(" = ")[2]) == (["run_code"], answer)
    assert "could not work that out" in sam.send("What is 1 / 0?").text


@pytest.mark.parametrize(
    ("question", "answer", "source"),
    [
        ("How many days of annual leave can I carry over?", "up to 5 days", "leave-policy.md"),
        ("How many sick days do I get?", "10 paid sick days", "leave-policy.md"),
        ("How long does a refund take?", "5 to 7 business days", "refund-policy.md"),
        ("What is the refund policy?", "within 30 days", "refund-policy.md"),
    ],
)
def test_documents_are_quoted_with_their_source(question, answer, source, reader):
    text = reader.send(question).text
    assert text.startswith("> ")
    assert answer in text
    assert source in text


def test_what_the_documents_do_not_say_is_not_known(reader):
    assert reader.send("What is the capital of Peru?").text.startswith("I don't know")


def test_a_short_follow_up_leans_on_the_last_question(reader):
    reader.send("How many days of annual leave can I carry over?", thread="t")
    assert "31 March" in reader.send("When do they expire?", thread="t").text
    assert "10 paid sick days" in reader.send("And sick leave?", thread="t").text
    assert "16 weeks" in reader.send("And parental leave?", thread="t").text


def test_a_fact_and_a_question_in_one_message(reader):
    reply = reader.send("I live in Porto. How long does a refund take? What is 2 + 2?")
    assert tools(reply) == ["save_memory", "search_docs", "run_code"]


@pytest.mark.parametrize(
    "request_",
    [
        "Email the refund policy to ana@example.com",
        "Could you send ana@example.com our refund policy, please?",
    ],
)
def test_emailing_a_document_looks_it_up_first(request_, reader):
    reply = reader.send(request_)
    (action,) = reply.pending
    assert tools(reply)[0] == "search_docs"
    assert (action.args["to"], action.args["subject"]) == ("ana@example.com", "Refund policy")
    assert "within 30 days" in action.args["body"]


def test_emailing_the_last_reply_or_dictated_words(sam):
    sam.send("What is 6 times 7?", thread="t")
    assert sam.send("Email that to ana@example.com", thread="t").pending[0].args["body"] == "6 times 7 = 42"
    dictated = sam.send("Email ana@example.com saying I am late. I prefer Monday.")
    assert dictated.pending[0].args["body"] == "I am late. I prefer Monday."
    assert remembered(sam) == []


def test_it_says_plainly_when_nothing_was_sent(reader):
    request = "Email ana@example.com that the build is green"
    for reply in (
        reader.approve(reader.send(request).pending[0].id),
        reader.reject(reader.send(request).pending[0].id),
        reader.send("Email the leave policy to Ana"),
        reader.send("Email the submarine manual to ana@example.com"),
        reader.send("Email that to ana@example.com"),
    ):
        assert not reply.pending
        assert "nothing was sent" in reply.text.lower()


def test_only_tools_on_offer_are_called(open_assistant):
    sam = open_assistant(disabled_tools=["run_code", "send_message", "search_docs"]).user("sam")
    for text in ("I like jazz.", "What is 2 + 2?", "Email ana@example.com saying hi", "Forget jazz", "Why?"):
        assert sam.send(text, private=True).tool_calls == []
    assert remembered(sam) == []


def test_a_long_thread_is_summarised_from_what_the_user_said(open_assistant):
    sam = open_assistant(threads={"summarize_after": 6, "keep": 2}).user("sam")
    for number in range(5):
        sam.send(f"What is {number} + 100?", thread="t")
    assert "0 + 100" in sam.threads.window("t").summary


PIECES = "I my forget that email a@example.com to what is 2 + % of ( ) and , . ? like not saying - it"


@given(st.lists(st.sampled_from(PIECES.split()) | st.text(max_size=3), min_size=1, max_size=12).map(" ".join))
def test_any_message_gets_an_answer_when_there_are_no_tools(text):
    answer = DemoModel().invoke([("user", "What is 2 + 2?"), ("assistant", "2 + 2 = 4"), ("user", text)])
    assert answer.text
    assert not answer.tool_calls
