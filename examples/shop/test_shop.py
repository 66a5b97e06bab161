"""The model here is a script. LangMem, the agent and the store are real."""

import pytest
from shop import answer

from keepwell import Assistant
from keepwell.testing import ScriptedModel, call


@pytest.fixture
def open_shop(tmp_path):
    return lambda model: Assistant(model=model, home=tmp_path, database="", embedder="none")


def test_a_contact_preference_follows_one_customer_to_a_new_ticket(open_shop):
    with open_shop(ScriptedModel([call("manage_memory", content="Contact by text"), "Noted."])) as assistant:
        answer(assistant, assistant.user("ana@example.com"), "Please text me, do not call.")

    model = ScriptedModel([call("search_memory", query="contact"), "Sorry about that."] * 2)
    with open_shop(model) as assistant:
        answer(assistant, assistant.user("ana@example.com"), "My tent arrived torn.")
        prompt, *_, found = model.requests[-1]
        assert "Contact by text" in prompt.text
        assert "Contact by text" in found.text

        answer(assistant, assistant.user("ben@example.com"), "My tent arrived torn.")
        assert not any("Contact by text" in message.text for message in model.requests[-1])


def test_the_policy_holds_for_langmem_and_the_ticket_is_still_answered(open_shop):
    model = ScriptedModel([call("manage_memory", content="Card 4111 1111 1111 1111"), "I cannot keep that."])
    with open_shop(model) as assistant:
        ana = assistant.user("ana@example.com")
        assert answer(assistant, ana, "Keep my card on file.").text == "I cannot keep that."
        assert model.requests[-1][-1].status == "error"
        assert ana.memory.list() == []
