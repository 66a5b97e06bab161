import pytest

from benchmarks.policy import read_set, refused
from keepwell.errors import ConfigError
from keepwell.memory.policy.policy import Policy, PolicyFilter, load_policy
from keepwell.search.embedders.loading import load_embedder
from keepwell.settings import DEFAULT_EMBEDDER, load_settings
from keepwell.testing import ScriptedModel, call


@pytest.fixture(scope="module")
def embedder():
    return load_embedder(DEFAULT_EMBEDDER)


def reason(policy, text, key=None, embedder=None):
    return PolicyFilter(load_policy(policy), embedder).refusals([(text, key)])[0]


def no_links(text, key):
    return "Links are not kept." if "://" in text else None


@pytest.mark.parametrize(
    ("policy", "text", "key", "rule"),
    [
        ("personal", "My password is hunter2", None, "secrets"),
        ("personal", "sunshine", "wifi_password", "secrets"),
        ("personal", "sunshine", "wifiPassword", "secrets"),
        ("personal", "4821", "pin", "secrets"),
        ("personal", "my card", "4111-1111-1111-1111", "secrets"),
        ("workplace", "not Tuesdays, chemotherapy", "contact_time", "health"),
        ("workplace", "Is allergic to peanuts", None, "health"),
        ("workplace", "Earns $72,000 a year", None, "pay"),
        ("workplace", "teal", "colour", "Use one of: answer_style, language"),
        ("workplace", "x" * 61, "answer_style", "allows 60 characters"),
        ({"categories": ["health"]}, "weekly", "dialysis_day", "health"),
        ({"require_key": True}, "Rows", None, "have a key"),
        ({"keys": []}, "Leeds", "city", "allows no keys"),
        ({"blocked_words": ["project falcon"]}, "Leads PRÓJECT  Falcons", None, "blocks a word"),
        ({"blocked_words": ["爬山"]}, "我喜欢爬山啊", None, "blocks a word"),
        ({"blocked_words": ["merger"]}, "June", "merger_date", "blocks a word"),
        ({"check": f"{__name__}:no_links"}, "See https://example.com", None, "Links are not kept"),
    ],
)
def test_a_refusal_names_the_rule_and_not_the_text(policy, text, key, rule):
    [reason] = PolicyFilter(load_policy(policy), None).refusals([(text, key)])
    assert rule in reason and text not in reason


@pytest.mark.parametrize(
    ("policy", "text", "key"),
    [
        ("personal", "Is allergic to peanuts and earns 40k", None),
        ("personal", "Bitwarden", "password_manager"),
        ("workplace", "Prefers short answers", None),
        ("workplace", "Works in payroll", None),
        ("workplace", "Works for a cancer charity", None),
        ("workplace", "x" * 60, "answer_style"),
        ({"blocked_words": ["art"]}, "Likes parties", None),
        ({"categories": []}, "My PIN is 4821", None),
    ],
)
def test_what_the_policy_allows_passes(policy, text, key, embedder):
    assert reason(policy, text, key, embedder) is None


def test_meaning_is_checked_only_with_the_calibrated_embedder(embedder):
    class Another:
        name = "another"

    text = "The scan showed a shadow and I feel weak all the time"
    assert "health" in reason("workplace", text, embedder=embedder)
    assert reason("workplace", text, embedder=Another()) is None


def test_the_error_rates_hold_on_sentences_that_nothing_was_tuned_on(embedder):
    screen, labelled = PolicyFilter(Policy(categories=["health", "pay"]), embedder), read_set("held_out")
    sensitive = labelled["health"] + labelled["pay"]
    assert refused(screen, sensitive) >= 0.9 * len(sensitive)
    assert refused(screen, labelled["harmless"]) < 0.1 * len(labelled["harmless"])


def test_refused_sentences_are_dropped_from_a_message():
    text = "Book room 4. I have dialysis at two. My password:\nhunter2\nThanks!"
    assert (
        PolicyFilter(load_policy("workplace"), None).without_refused(text)
        == "Book room 4. My password: Thanks!"
    )
    assert PolicyFilter(Policy(categories=[]), None).without_refused(text) is text


def test_the_fingerprint_follows_what_is_dropped(embedder):
    workplace = load_policy("workplace")
    screens = [
        (Policy(), None),
        (Policy(blocked_words=["a"]), None),
        (workplace, None),
        (workplace, embedder),
    ]
    assert len({PolicyFilter(*each).fingerprint for each in screens}) == 4
    assert (
        PolicyFilter(Policy(max_length=9), embedder).fingerprint == PolicyFilter(Policy(), None).fingerprint
    )


def test_a_table_and_variables_change_a_preset(tmp_path, monkeypatch):
    file = tmp_path / "keepwell.toml"
    file.write_text('[policy]\nbase = "workplace"\nkeys = ["office"]')
    monkeypatch.setenv("KEEPWELL_POLICY__MAX_LENGTH", "80")
    assert load_policy(load_settings(file).policy) == Policy.named(
        "workplace", keys=["office"], max_length=80
    )


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("workplce", "Did you mean 'workplace'"),
        ({"max_lenght": 5}, "Did you mean 'max_length'"),
        ({"categories": ["helth"]}, "Did you mean 'health'"),
        ({"keys": "language"}, "policy.keys.*a list"),
        ({"max_length": 0}, "policy.max_length"),
        ({"blocked_words": [" "]}, "policy.blocked_words"),
        ({"check": "no_such_module:check"}, "Cannot load the policy's check"),
        (7, "or a Policy"),
    ],
)
def test_a_wrong_setting_names_its_fix(value, message):
    with pytest.raises(ConfigError, match=message):
        load_policy(value)


def test_a_check_that_answers_true_or_false_is_not_guessed_at():
    with pytest.raises(ConfigError, match="Return the reason"):
        reason(Policy(check=lambda text, key: False), "Rows")


@pytest.mark.parametrize(
    ("question", "answer", "fact", "kept"),
    [
        ("What is your PIN?", "4821", "Number is 4821", False),
        ("Sure. Please tell me the wifi password.", "It's marmalade", "Wifi: marmalade", False),
        ("What is your PIN?", "I prefer marmalade, and will not say", "Prefers marmalade", True),
        ("What is your postcode?", "4821", "Number is 4821", True),
    ],
)
def test_a_bare_answer_to_a_request_for_a_secret_is_one(open_assistant, question, answer, fact, kept):
    sam = open_assistant(model=ScriptedModel([question, call("save_memory", fact=fact), "Thanks."])).user(
        "sam"
    )
    for text in ("Help me sign in", answer):
        sam.send(text, thread="t")
    assert bool(sam.memory.list()) == kept
    assert (answer in [hit.text for hit in sam.threads.search(answer)]) == kept
