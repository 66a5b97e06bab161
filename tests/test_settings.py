import pytest

from keepwell import Assistant, ConfigError, InvalidInput
from keepwell.settings import load_settings


@pytest.fixture
def file(tmp_path):
    return tmp_path / "keepwell.toml"


def test_a_keyword_beats_a_variable_which_beats_the_file(file, monkeypatch):
    file.write_text('prompt = "file"\nmodel = "file"\npolicy = "file"\n[memory]\nbudget = 500\n')
    for name, value in {
        "PROMPT": "[variable]",
        "MODEL": "variable",
        "MEMORY__EXTRACT": "true",
        "PORT": "tcp://x",
    }.items():
        monkeypatch.setenv(f"KEEPWELL_{name}", value)
    settings = load_settings(file, model="keyword", prompt=None)
    assert (settings.model, settings.prompt, settings.policy) == ("keyword", "[variable]", "file")
    assert (settings.memory.budget, settings.memory.extract) == (500, True)


def test_dry_run_takes_words_or_a_table_from_a_variable(monkeypatch):
    monkeypatch.setenv("KEEPWELL_DRY_RUN", "false")
    assert not load_settings().is_dry_run("any")
    monkeypatch.setenv("KEEPWELL_DRY_RUN", '{"book": false}')
    assert [load_settings().is_dry_run(tool) for tool in ("book", "other")] == [False, True]


def test_paths_start_at_the_file(file, tmp_path):
    file.write_text('home = "data"')
    assert load_settings(file).home == tmp_path / "data"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_reads_the_same_however_it_was_saved(file, encoding):
    file.write_bytes('# Réglages généraux de l’assistant\r\nprompt = "Sois brève"\r\n'.encode(encoding))
    assert load_settings(file).prompt == "Sois brève"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('modle = "demo"', "Unknown setting 'modle'. Did you mean 'model'?"),
        ("[memory]\nbugdet = 1", "Did you mean 'budget'?"),
        ('[mcp.shop]\ncomand = "x"', "Did you mean 'command'?"),
        ('[memory]\nmodel = "demo"', "Move model above"),
        ('[smtp]\nhost = "localhost"', "'smtp.sender' is missing"),
        ('dry_run = "perhaps"', "'dry_run' is wrong"),
        ("model = demo", "line 1"),
        ('# é\nmodel\xa0= "demo"', "Line 2 holds a no-break space"),
        ('model = "demo"\u200b', "Line 1 holds a zero width space"),
        ('prompt = "a\xa0b" # c\xa0d\nmodel = demo', "straight quotes"),
        ('model = "gpt"', "provider"),
        ('timezone = "Mars/Olympus"', "Europe/Lisbon"),
    ],
)
def test_a_broken_file_gets_one_line_and_makes_no_home(file, tmp_path, text, message):
    file.write_text(text, encoding="utf-8")
    with pytest.raises(ConfigError) as caught:
        Assistant.from_file(file)
    assert message in str(caught.value) and "\n" not in str(caught.value)
    assert not (tmp_path / ".keepwell").exists()


def test_a_misspelt_keyword_or_variable_is_an_error_too(monkeypatch):
    with pytest.raises(ConfigError, match="'dry_run'"):
        Assistant(dryrun=False)
    monkeypatch.setenv("KEEPWELL_EMBEDER", "none")
    with pytest.raises(ConfigError, match="'embedder'"):
        load_settings()


def test_secrets_are_not_shown():
    smtp = {"host": "h", "sender": "a@example.com", "password": "hunter2"}
    assert "hunter2" not in repr(load_settings(database="postgresql://a:hunter2@h/d", smtp=smtp))


@pytest.mark.parametrize("bad", ["", None, 7, "a\x00", "x" * 257])
def test_a_bad_user_id_is_refused(open_assistant, bad):
    with pytest.raises(InvalidInput, match="user id"):
        open_assistant().user(bad)
