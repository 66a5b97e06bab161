"""What keeps a server with many waiting turns small. `benchmarks.serving.waiting` measures the size."""

import subprocess
import sys
import threading

import httpcore
import httpcore2
from langchain_core.embeddings import DeterministicFakeEmbedding

from keepwell.server import run
from keepwell.testing import ScriptedModel


def test_a_server_loads_neither_mcp_nor_jwts_until_they_are_used(tmp_path):
    script = """
import sys
from keepwell import Assistant
from keepwell.server import create_app
with Assistant(home="home", model="demo", embedder="none") as assistant:
    create_app(assistant)
assert not {"fastmcp", "mcp", "jwt"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_the_providers_clients_read_into_small_buffers(monkeypatch):
    connections = [library.HTTP11Connection for library in (httpcore, httpcore2)]
    for each in connections:
        # This fails if a library renames it, and puts it back afterwards.
        monkeypatch.setattr(each, "READ_NUM_BYTES", 65536)
    run._shrink_read_buffers()
    assert [each.READ_NUM_BYTES for each in connections] == [4096, 4096]


def test_recall_does_not_embed_in_the_thread_that_waits_for_the_model(open_assistant):
    embedded_in = set()

    class Noting(DeterministicFakeEmbedding):
        def embed_query(self, text):
            embedded_in.add(threading.current_thread().name)
            return super().embed_query(text)

    sam = open_assistant(model=ScriptedModel(["Try oolong."]), embedder=Noting(size=8)).user("sam")
    sam.memory.save("Likes tea")
    embedded_in.clear()
    assert sam.send("What should I drink?").recalled
    assert embedded_in == {"keepwell-recall"}
