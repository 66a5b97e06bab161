import json
import re
from pathlib import Path

from keepwell.evals.cases import json_schema
from keepwell.settings import load_settings


def test_bare_init_writes_a_config_whose_commented_lines_all_load(keepwell):
    written = keepwell("init", "--json").json["written"]
    assert {"keepwell.toml", "evals/memory.yaml", "evals/schema.json"} <= set(written)
    assert json.loads(Path("evals/schema.json").read_bytes()) == json_schema()
    config = Path("keepwell.toml")
    config.write_text(re.sub(r"(?m)^# (?=\[|\w+ = )", "", config.read_text()))
    assert load_settings(config).smtp.host == "smtp.example.com"


def test_init_never_overwrites(keepwell):
    Path("digest").mkdir()
    Path("digest/digest.py").write_text("mine")
    Path("digest/README.md").symlink_to("elsewhere")
    outcome = keepwell("init", "digest")
    assert Path("digest/digest.py").read_text() == "mine"
    assert not Path("digest/elsewhere").exists()
    assert "Kept  digest/digest.py" in outcome.out
    assert Path("digest/keepwell.toml").exists()


def test_a_wrong_name_or_folder_gets_one_line(keepwell):
    assert keepwell("init", "helpdsk").err.endswith("Did you mean 'helpdesk'?\n")
    Path("shop").write_text("a file")
    outcome = keepwell("init", "shop")
    assert outcome.code == 2
    assert "--into" in outcome.err
