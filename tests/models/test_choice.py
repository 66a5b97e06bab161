import pytest

from keepwell.errors import ConfigError
from keepwell.models.choice import model_name, resolve_model
from keepwell.testing import ScriptedModel


def test_the_default_is_claude_with_a_key_and_demo_without(monkeypatch):
    assert resolve_model(None) == "demo"
    monkeypatch.setenv("ANTHROPIC_API_KEY", " ")
    assert resolve_model(None) == "demo"
    monkeypatch.setenv("ANTHROPIC_API_KEY", "key")
    assert resolve_model(None) == "anthropic:claude-sonnet-4-6"


def test_names():
    assert model_name(" Ollama: llama3.2:3b ") == "ollama:llama3.2:3b"
    assert model_name(ScriptedModel([])) == "scripted"


@pytest.mark.parametrize(
    ("model", "fix"),
    [
        ("antropic:claude-sonnet-4-6", "Did you mean 'anthropic'?"),
        ("claude-sonnet-4-6", "anthropic:claude-sonnet-4-6"),
        ("openai:", "openai:NAME"),
        ("nonsense", "or demo"),
        ("", "or demo"),
        (3, "LangChain chat model"),
    ],
)
def test_an_unknown_model_names_the_fix(model, fix):
    with pytest.raises(ConfigError) as raised:
        resolve_model(model)
    assert fix in str(raised.value)
