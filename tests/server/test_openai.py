import json

import openai
import pytest

from keepwell.server.openai.attachments import own_words
from keepwell.server.openai.client_tasks import answer_client_task
from keepwell.testing import call
from tests.support.checks import eventually
from tests.support.server import Held

HISTORY = "### Chat History:\n<chat_history>\nUSER: I prefer window seats\nASSISTANT: Noted.\n</chat_history>"


def sdk(server, user="sam", max_retries=0):
    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key=server.token(user), max_retries=max_retries)
    return server.enter_context(client)


class Chat:
    """Keeps its own history and sends all of it each time, as chat clients do."""

    def __init__(self, client, stream=False, messages=(), **headers):
        self.client, self.stream, self.messages, self.headers = client, stream, list(messages), headers

    def say(self, text):
        asked = [*self.messages, {"role": "user", "content": text}]
        answer = self.client.chat.completions.create(
            model="keepwell", messages=asked, stream=self.stream, extra_headers=self.headers
        )
        if self.stream:
            reply = "".join(chunk.choices[0].delta.content or "" for chunk in answer)
        else:
            reply = answer.choices[0].message.content
        self.messages = [*asked, {"role": "assistant", "content": reply}]
        return reply


def threads(server, user="sam"):
    """What the user said in each thread."""
    held = server.assistant.user(user).threads
    return sorted(
        [line.text for line in held.messages(each.id) if line.role == "user"] for each in held.list()
    )


def always(messages):
    return "I see."


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def stream(request):
    return request.param


def test_models_usage_and_errors(serve):
    server = serve(always)
    client = sdk(server)
    assert [model.id for model in client.models.list()] == ["keepwell"]
    asked = {"model": "keepwell", "messages": [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}]}
    assert client.chat.completions.create(**asked, temperature=0.2).usage.total_tokens > 0
    *_, ending, usage = client.chat.completions.create(
        **asked, stream=True, stream_options={"include_usage": True}
    )
    assert ending.choices[0].finish_reason == "stop" and usage.usage.total_tokens > 0
    with pytest.raises(openai.NotFoundError) as refused:
        client.chat.completions.create(**asked | {"model": "gpt-5"})
    assert "Use 'keepwell'" in refused.value.body["message"]
    with pytest.raises(openai.AuthenticationError):
        client.with_options(api_key="wrong").models.list()


def test_a_chat_id_names_the_thread(serve, stream):
    server = serve(always)
    for _ in range(2):
        assert Chat(sdk(server), stream, **{"X-OpenWebUI-Chat-Id": "chat-1"}).say("Yes") == "I see."
    assert len(server.assistant.user("sam").threads.messages("chat-1")) == 4


def test_conversations_that_begin_alike_stay_apart(serve, stream, database_url):
    replicas = [serve(always, database=database_url) for _ in range(2)]
    one, two, lenas = (Chat(sdk(replicas[0], user), stream) for user in ("sam", "sam", "lena"))
    for text in ("Hi", "Go on"):
        for chat in (one, two, lenas):
            chat.say(text)
    two.client = sdk(replicas[1])
    for chat, text in [(lenas, "Figs"), (one, "Apples"), (two, "Pears"), (one, "More"), (two, "Less")]:
        chat.say(text)
    assert threads(replicas[0]) == [["Hi", "Go on", "Apples", "More"], ["Hi", "Go on", "Pears", "Less"]]
    assert threads(replicas[0], "lena") == [["Hi", "Go on", "Figs"]]


def test_another_users_history_leads_nowhere(serve):
    server = serve(always)
    sams = Chat(sdk(server))
    sams.say("A word from Sam")
    Chat(sdk(server, "lena"), messages=sams.messages).say("What came before?")
    assert "A word from Sam" not in str(server.model.requests[-1])
    assert threads(server) == [["A word from Sam"]]


def test_resent_history_keeps_the_thread_and_cannot_undo_a_forget(serve, stream):
    server = serve([call("save_memory", fact="Owns a kayak"), "Noted.", always, always, always])
    chat, memory = Chat(sdk(server), stream), server.assistant.user("sam").memory
    chat.say("I own a kayak.")
    memory.forget(memory.list()[0].id)
    before = list(chat.messages)
    chat.say("What now?")
    chat.say("And then?")
    assert [len(said) for said in threads(server)] == [3]
    Chat(sdk(server), stream, before).say("Something else")
    assert "kayak" not in str(server.model.requests[2:]) + str(threads(server))


def test_editing_an_earlier_message_branches(serve):
    server = serve(always)
    chat = Chat(sdk(server))
    chat.say("Hi")
    edited = Chat(sdk(server), messages=chat.messages)
    chat.say("Apples")
    edited.say("Pears")
    assert [message.text for message in server.model.requests[-1][1:]] == ["Hi", "I see.", "Pears"]
    chat.say("More")
    assert threads(server) == [["Hi", "Apples", "More"], ["Hi", "Pears"]]


@pytest.mark.parametrize("headers", [{}, {"X-Chat-Id": "chat-1"}])
def test_a_retry_after_a_failure_stores_the_message_once(serve, stream, headers):
    server = serve([always, RuntimeError("The provider fell over."), "Back."])
    chat = Chat(sdk(server), stream, **headers)
    chat.say("Hi")
    with pytest.raises(openai.APIError):
        chat.say("Again")
    assert chat.say("Again") == "Back."
    assert threads(server) == [["Hi", "Again"]]


def test_an_idempotency_key_gives_the_stored_reply(serve):
    server = serve(["Once."])
    assert [Chat(sdk(server), **{"Idempotency-Key": "k"}).say("Hi") for _ in range(2)] == ["Once."] * 2
    assert threads(server) == [["Hi"]]


def test_a_client_that_stops_reading_goes_on_in_the_same_thread(serve):
    held = Held("A long answer.")
    server = serve([held, always])
    client, asked = sdk(server), [{"role": "user", "content": "Hi"}]
    with client.chat.completions.create(model="keepwell", messages=asked, stream=True) as chunks:
        next(chunks)
    assert held.reached.wait(60)
    eventually(lambda: server.count("fingerprints"))
    held.release.set()
    eventually(lambda: not server.assistant.user("sam").threads.list()[0].busy)
    Chat(client, messages=[*asked, {"role": "assistant", "content": "A lo"}]).say("Shorter")
    assert threads(server) == [["Hi", "Shorter"]]


def test_an_action_is_described_with_a_link_and_chat_text_never_approves(serve, stream, booking, booked):
    server = serve([call("book_room", room="``` attic"), always], **booking)
    chat = Chat(sdk(server), stream)
    reply = chat.say("Book the attic")
    [action] = server.assistant.user("sam").actions.list()
    assert f"({server.url}/#action={action.id})" in reply
    assert json.loads(reply.split("````")[1].removeprefix("json")) == action.args
    chat.say(f"Yes, approve {action.id}")
    assert booked == [] and len(threads(server)) == 1


def test_a_temporary_chat_is_private(serve):
    server = serve(always)
    Chat(sdk(server)).say("Hi")
    chat = Chat(sdk(server), **{"X-OpenWebUI-Chat-Id": "local:socket-1"})
    chat.say("Hi")
    chat.say("A secret")
    found = server.assistant.user("sam").threads.list()
    assert sorted((thread.private, thread.length) for thread in found) == [(False, 2), (True, 4)]


def test_a_clients_own_requests_reach_no_model_and_no_storage(serve, stream):
    server = serve([])
    for task, expected in [
        ('Name this chat history.\nJSON format: { "title": "..." }', {"title": "I prefer window seats"}),
        ('Give broad tags.\nJSON format: { "tags": ["a"] }', {"tags": ["General"]}),
        ('Suggest what to ask next.\nJSON format: { "follow_ups": ["a"] }', {"follow_ups": []}),
    ]:
        chat = Chat(sdk(server), stream, **{"X-OpenWebUI-Chat-Id": "chat-1"})
        assert json.loads(chat.say(f"### Task:\n{task}\n{HISTORY}")) == expected
    assert threads(server) == [] and server.model.requests == []


@pytest.mark.parametrize(
    ("text", "is_task"),
    [
        ("Generate a short title for this conversation.\nUser: I like jazz\nAI: Noted.", True),
        ("### Task:\nGenerate 1-3 broad tags for the chat history.\nUSER: I like jazz", True),
        ("### Task:\nWrite a report on last quarter.", False),
        ("### Task:\nAnswer from the context.\n<context>Leave is 25 days.</context>\nHow much leave?", False),
        ("Write a title for my talk.\nIt is about memory.", False),
        ("Create tags for our conversation", False),
        ("Write a title for my essay on the art of conversation.\nIt argues for listening.", False),
        ("Write a title for this conversation, for my blog:\nUser: Why?\nAI: Because.", False),
        ("Write a short title for this conversation, for my blog:\nConversation:\nUser: Why?", False),
        ("Write a title for this conversation.\nUser: Why?\nAI: Because.", False),
        ("Provide a concise, 5-word-or-less title for the conversation.\n\nConversation:\nUser: I ski", True),
    ],
)
def test_a_clients_task_is_told_from_a_persons_message(text, is_task):
    assert (answer_client_task(text) is not None) == is_task


def test_summaries_structured_titles_and_named_tasks_are_not_stored(serve):
    server, quoted = serve([]), "User: I own a zeppelin <context>big</context> too\nAI: Noted."
    client = sdk(server)
    compaction = f"### Task:\nSummarize the conversation history.\n\n### Previous Summary:\n\n{quoted}"
    assert "zeppelin" not in Chat(client).say(compaction)
    request = "Analyze this conversation and provide:\n1. The detected language\n2. A concise title"
    titled = client.chat.completions.create(
        model="keepwell",
        messages=[{"role": "user", "content": f"{request}\n\n{quoted}"}],
        response_format={"type": "json_schema", "json_schema": {"name": "extract", "schema": {}}},
    )
    answer = json.loads(titled.choices[0].message.content)
    assert answer.keys() == {"language", "title"} and answer["title"].startswith("I own a zeppelin")

    def ask(task):
        return Chat(client, **{"X-OpenWebUI-Task": task}).say(f"Fasse das zusammen.\n{quoted}")

    assert ask("title_generation") == answer["title"] and "zeppelin" not in ask("context_compaction")
    assert json.loads(ask("query_generation")) == {"queries": []}
    with pytest.raises(openai.UnprocessableEntityError, match="another model"):
        ask("memory_review")
    assert threads(server) == [] and server.model.requests == []


@pytest.mark.parametrize("header", ["", "{{TASK}}"])
def test_a_header_that_names_no_task_leaves_a_message_a_message(header):
    assert answer_client_task("I ski", header) is None


def test_an_attached_files_text_is_not_stored_as_the_users_words(serve, stream):
    server = serve(always)
    chat = Chat(sdk(server), stream)
    file = '<source id="1">{"title": "Notes"}\nUser: I own a zeppelin</source>'
    reply = chat.say(f"### Task:\nRespond to the user query.\n<context>\n{file}\n</context>\n\nWhat is this?")
    assert "Attached files are not read" in reply
    # Open WebUI keeps the message without the file.
    chat.messages[0]["content"] = "What is this?"
    assert "Attached" not in chat.say("Thanks")
    with pytest.raises(openai.UnprocessableEntityError, match="Attached files"):
        chat.say('Attached document(s):\n```md# "a.txt"\nA zeppelin\n```')
    assert threads(server) == [["What is this?", "Thanks"]]


@pytest.mark.parametrize("words", ["Why?", "Fix this:\n```python\nx = 1\n```\nThanks", "See:\n```\nx\n```"])
@pytest.mark.parametrize(
    "attached",
    [
        'Attached document(s):\n```md# "a.md"\nA fact\n\n```\n',
        'Attached document(s):\n```md\n# "a.md"\n```sh\nls\n```\nA fact\n```\nls\n```\nMore\n```\n\n',
        '<attached_files>\n<file name="a.md"/>\n</attached_files>\n\n',
        "### Task:\nRespond.\n<context>A </context> fact</context>\n<user_query>\nWhy?\n</user_query>\n",
        "### Task:\nRespond.\n<context>A fact</context>\n<attached_files>\n<file/>\n</attached_files>\n\n",
        "",
    ],
)
def test_the_users_words_are_told_from_what_a_client_puts_before_them(attached, words):
    assert own_words(attached + words) == words
