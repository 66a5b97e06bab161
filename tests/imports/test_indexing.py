import threading
import time

from keepwell import upkeep
from keepwell.threads import indexing
from tests.support.embeddings import WordEmbeddings


def test_a_long_history_is_indexed_in_turns_with_the_users_own_words_first(open_assistant, monkeypatch):
    monkeypatch.setattr(upkeep, "_INDEXING_SECONDS", 0.2)
    monkeypatch.setattr(upkeep, "_GATHER_SECONDS", 0)
    monkeypatch.setattr(indexing, "_BATCH", 1)
    history = [(role, f"{role} {number}") for number in range(3) for role in ("user", "assistant")]
    seen, began, lena_spoke, done = [], threading.Event(), threading.Event(), threading.Event()

    class Slow(WordEmbeddings):
        def embed_documents(self, texts):
            if wanted := [text for text in texts if text.startswith(("user ", "assistant ", "lena "))]:
                began.set()
                lena_spoke.wait(60)
                time.sleep(0.21)
                seen.extend(wanted)
            if len(seen) > len(history):
                done.set()
            return super().embed_documents(texts)

    assistant = open_assistant(embedder=Slow())
    assistant.user("sam").threads.load([{"role": role, "content": text} for role, text in history])
    assert began.wait(60)
    assistant.user("lena").threads.load([{"role": "user", "content": "lena 0"}])
    lena_spoke.set()
    assert done.wait(60)
    assert "lena 0" in seen[:-2]
    assert [text.split()[0] for text in seen if text != "lena 0"] == ["user"] * 3 + ["assistant"] * 3
