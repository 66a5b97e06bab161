import hashlib
import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
from safetensors.numpy import save_file

from keepwell import ConfigError, ModelError
from keepwell.search.embedders.loading import load_embedder, locate
from keepwell.settings import DEFAULT_EMBEDDER
from tests.fetch_models import MULTILINGUAL
from tests.support.embeddings import WordEmbeddings

FILES = ("tokenizer.json", "onnx/model_quantized.onnx")
TEXTS = ["I prefer window seats", "Allergic to nuts", "word " * 600, "", "猫 \ud800", "[SEP]"]
EMBED = """
import sys
from keepwell.errors import KeepwellError
from keepwell.search.embedders.loading import load_embedder
try:
    print(len(load_embedder("example/mini").embed_query("hello")))
except KeepwellError as error:
    sys.exit(str(error))
"""


@pytest.fixture(scope="module")
def embedder():
    return load_embedder(DEFAULT_EMBEDDER)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "onnx").mkdir()
    for name in FILES:
        (tmp_path / name).symlink_to(locate(DEFAULT_EMBEDDER) / name)
    return tmp_path


def test_a_vector_does_not_depend_on_its_batch_or_its_thread(embedder):
    together = embedder.embed(TEXTS * 3)[: len(TEXTS)]
    with ThreadPoolExecutor(12) as pool:
        alone = np.stack(list(pool.map(embedder.embed_query, TEXTS * 2)))[: len(TEXTS)]
    assert together.dtype == np.float32
    assert np.array_equal(together, alone)
    assert np.linalg.norm(together, axis=1) == pytest.approx(1, abs=1e-5)


def test_the_window_is_exactly_what_is_read(embedder):
    def last_word_counts(words):
        return not np.array_equal(*embedder.embed(["word " * (words - 1) + last for last in ("cat", "dog")]))

    assert embedder.count_tokens("word " * 600) == 600
    assert last_word_counts(embedder.window)
    assert not last_word_counts(embedder.window + 1)


def test_a_folder_is_read_with_its_own_window_pooling_and_prompts(embedder, folder):
    assert np.array_equal(load_embedder(str(folder)).embed(TEXTS[:1]), embedder.embed(TEXTS[:1]))
    (folder / "sentence_bert_config.json").write_text('{"max_seq_length": 32}')
    (folder / "config_sentence_transformers.json").write_text('{"prompts": {"query": "query: "}}')
    prompted = load_embedder(folder)
    assert prompted.window == 30
    assert np.array_equal(prompted.embed_query("nuts"), embedder.embed_query("query: nuts"))
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true}')
    assert not np.allclose(load_embedder(folder).embed(["nuts"]), embedder.embed(["nuts"]), atol=0.01)
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode": "lasttoken"}')
    with pytest.raises(ConfigError, match="pools by lasttoken"):
        load_embedder(folder).embed(["nuts"])


def test_a_folder_without_a_usable_model_is_named(folder):
    (folder / FILES[1]).unlink()
    with pytest.raises(ConfigError, match="holds no model"):
        load_embedder(folder).embed(["nuts"])
    save_file({}, folder / "model.safetensors")
    (folder / "config.json").write_text('{"model_type": "mpnet"}')
    with pytest.raises(ModelError, match="neither ONNX nor BERT"):
        load_embedder(folder).embed(["nuts"])
    (folder / "model.onnx").write_bytes(b"half a download")
    with pytest.raises(ModelError, match="damaged"):
        load_embedder(folder).embed(["nuts"])


@pytest.mark.parametrize(
    "spec", ["", "./missing", "minilm", "openai:text-embedding-3-small", 5, False, "a\0"]
)
def test_what_is_no_embedder_is_refused_at_once(spec):
    with pytest.raises(ConfigError, match='"none"'):
        load_embedder(spec)


def test_a_langchain_embedder_has_a_stable_name_and_unit_vectors():
    embedder = load_embedder(WordEmbeddings(model="v2"))
    assert embedder.name == "WordEmbeddings:v2"
    assert np.linalg.norm(embedder.embed(["a b c", ""]), axis=1) == pytest.approx([1, 0])


@pytest.mark.parametrize("answer", [[], [[1.0], [2.0]], [[float("nan")]], [[]], [["text"]], None])
def test_a_langchain_embedders_bad_answer_is_an_error(answer):
    broken = SimpleNamespace(embed_documents=lambda texts: answer, embed_query=None)
    with pytest.raises(ModelError, match="The embedder SimpleNamespace"):
        load_embedder(broken).embed(["nuts"])


@contextmanager
def hub(requests, missing):
    """The two routes of the model hub that a download uses, serving the default model's files."""
    files = {name: (locate(DEFAULT_EMBEDDER) / name).read_bytes() for name in FILES}
    listing = [{"type": "file", "path": name, "size": len(data), "oid": name} for name, data in files.items()]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            name = self.path.partition("/resolve/main/")[2]
            body = files.get(name, json.dumps(listing).encode())
            self.send_response(404 if name in missing else 200)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            self.send_header("X-Repo-Commit", "1" * 40)
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_the_first_use_downloads_and_later_ones_use_no_network(tmp_path):
    requests, missing = [], {""}
    outside = ("HF_", "ORT_", "XDG_")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(outside)}
    with hub(requests, missing) as address:
        environment = {**inherited, "HOME": str(tmp_path), "HF_ENDPOINT": address, "NO_PROXY": "127.0.0.1"}

        def embed():
            requests.clear()
            return subprocess.run(
                [sys.executable, "-c", EMBED], env=environment, capture_output=True, text=True
            )

        failed = embed()
        assert failed.returncode == 1
        assert 'embedder = "none"' in failed.stderr
        assert len(failed.stderr.splitlines()) == 1

        missing.clear()
        first = embed()
        assert first.stdout == "384\n"
        assert "Downloading the embedder example/mini" in first.stderr
        assert not [path for path in requests if "example/mini" not in path]

        later = embed()
        assert (later.stdout, later.stderr, requests) == ("384\n", "", [])
    # With its telemetry on, ONNX Runtime keeps a device id here.
    assert [path.name for path in (tmp_path / ".cache").iterdir()] == ["huggingface"]


@pytest.mark.slow
def test_a_multilingual_embedder_finds_across_languages(open_assistant):
    facts = {
        "hiking": "我周末喜欢爬山",
        "Was trinke ich gern?": "Je préfère le thé",
        "alergia alimentaria": "Ich bin allergisch gegen Nüsse",
        "Do I have pets?": "猫を飼っています",
    }
    memory = open_assistant(embedder=MULTILINGUAL).user("sam").memory
    memory.load([{"text": text} for text in facts.values()])
    assert {query: memory.search(query)[0].text for query in facts} == facts
