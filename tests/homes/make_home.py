"""Stores a small home in the current format. Run it once for each new format, never for an old one."""

import shutil
import tempfile
from pathlib import Path

from keepwell import Assistant
from keepwell.storage.schema import REVISION
from keepwell.testing import ScriptedModel, call


def fill(assistant, folder):
    (folder / "parking.md").write_text("# Parking\n\nVisitors park on level two.")
    (folder / "pay.md").write_text("# Pay bands\n\nBands are reviewed in April.")
    assistant.docs.add(folder / "parking.md")
    assistant.docs.add(folder / "pay.md", groups=["hr"])
    sam = assistant.user("sam")
    sam.memory.save("Cycles to work", replaces=sam.memory.save("Takes the tram to work").id)
    sam.memory.save("short", key="answer_style")
    assistant.store.put(("preferences", "sam"), "theme", {"colour": "dark"})
    for text in ("I am allergic to sesame.", "Where do visitors park?", "Thanks."):
        sam.send(text, thread="long")
    sam.send("Tell Ana where to park.", thread="waiting")
    sam.threads.search("park")
    assistant.user("lena").send("Hello.", thread="private", private=True)


def main():
    script = [
        call("save_memory", fact="Allergic to sesame"), "Noted.",
        call("search_docs", query="visitors park"), "On level two.",
        "You are welcome.",
        call("send_message", to="ana@example.com", body="Park on level two."),
        "Hello.",
    ]  # fmt: skip
    threads = {"summarize_after": 6, "keep": 3, "summary_model": ScriptedModel(["Sam has a sesame allergy."])}
    folder = Path(tempfile.mkdtemp(prefix="handbook-"))
    with Assistant(home=folder / "home", model=ScriptedModel(script), threads=threads) as assistant:
        fill(assistant, folder)
        with assistant._db.write() as connection:
            connection.exec_driver_sql("UPDATE actions SET expires_at = '2200-01-01 00:00:00.000000'")
        stored = Path(__file__).parent / f"format-{REVISION}"
        stored.mkdir()
        # Not `back_up`: a backup is marked as one, and its pending actions do not stay pending.
        with assistant._db.read() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(stored / "keepwell.db"),))
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
