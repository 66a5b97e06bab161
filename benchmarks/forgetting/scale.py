"""What a deletion costs in a large SQLite home, and how much room provenance takes. Linux only."""

import re
import sqlite3
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import closing
from itertools import count
from pathlib import Path

from benchmarks.common import arguments, fresh_assistant, hardware, print_table, seconds
from benchmarks.cost import keepwell_settings, megabytes, sentence
from keepwell.storage.database import FILE_NAME

MOST_WRITTEN_MB, LONGEST_TURN_SECONDS, MOST_STORED_MB = 20, 1, 5
THREADS, TURNS, MEMORIES = 10, 5, 40
REPEATS = 3
_COPIED = ("threads", "messages", "sentences", "checkpoints", "memories", "provenance", "scopes")
# How a column of the one real user becomes that of user number `n`. Others are copied as they are.
_RENAMED = {
    **dict.fromkeys(("user_id", "owner"), "'user-' || n"),
    **{name: f"{name} || '-' || n" for name in ("thread_key", "lineage")},
    **{name: f"{name} * :users + n" for name in ("number", "message")},
    "threads.key": "key || '-' || n",
    "memories.id": "id || '-' || n",
}


def one_history(assistant) -> None:
    """The fact is in every third thread, and pinned, so every reply could see it."""
    user = assistant.user("sam")
    user.memory.save("Owns a kayak", key="boat", pinned=True)
    user.memory.load({"text": sentence(10**6 + number, 60)} for number in range(MEMORIES - 1))
    for number in range(THREADS * TURNS):
        opening = "I own a kayak. " * (number % (3 * TURNS) == 0)
        user.send(f"{opening}I like {sentence(number)}", f"t{number // TURNS}")
    user.threads.search("word1")


def copy_history(source: Path, home: Path, users: int) -> None:
    """Users' rows are interleaved, as they are when all of them write over the same months."""
    with closing(sqlite3.connect(home / FILE_NAME)) as db:
        db.executescript("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; PRAGMA cache_size=-500000")
        db.execute("ATTACH ? AS one", [str(source / FILE_NAME)])
        db.execute("CREATE TEMP TABLE users (n)")
        db.executemany("INSERT INTO users VALUES (?)", zip(range(users)))
        for table in _COPIED:
            names = [row[1] for row in db.execute(f"PRAGMA one.table_info({table})")]
            values = ", ".join(_RENAMED.get(f"{table}.{it}") or _RENAMED.get(it, f'"{it}"') for it in names)
            where = "WHERE owner = 'sam'" if table == "scopes" else ""
            rows = f"SELECT {values} FROM one.{table} CROSS JOIN users {where}"
            db.execute(f"INSERT INTO main.{table} {rows}", {"users": users})
        db.execute("INSERT OR REPLACE INTO main.properties SELECT * FROM one.properties")
        db.commit()


def written_mb(work: Callable[[], object]) -> float:
    def total() -> int:
        return int(re.findall(r"wchar: (\d+)", Path("/proc/self/io").read_text())[0])

    before = total()
    work()
    return (total() - before) / 1e6


def turns_during(assistant, work: Callable[[], object]) -> list[float]:
    """The seconds that each turn of two other users took. A turn that fails counts as endless."""
    times, over = [], threading.Event()

    def chat(user) -> None:
        while not over.is_set():
            try:
                times.append(seconds(lambda: user.send(sentence(len(times)), "busy")))
            except Exception:  # noqa: BLE001 - reported as a failure
                times.append(float("inf"))
            over.wait(0.1)

    others = [threading.Thread(target=chat, args=[assistant.user(f"user-{n}")]) for n in (0, 1)]
    for each in others:
        each.start()
    try:
        work()
    finally:
        over.set()
        for each in others:
            each.join()
    return times


def deletions(assistant) -> dict[str, Callable[[], object]]:
    users = (assistant.user(f"user-{number}") for number in count(2))

    def forget(depth: str) -> None:
        if not next(users).memory.forget("boat", depth=depth).removed["memories"]:
            sys.exit("Nothing was forgotten, so nothing was measured.")

    def during_a_backup() -> None:
        with closing(sqlite3.connect(assistant.settings.home / FILE_NAME)) as reader:
            reader.executescript("BEGIN; SELECT count(*) FROM threads")
            forget("statements")

    return {
        "Nothing, for a second": lambda: threading.Event().wait(1),
        "A forget": lambda: forget("statements"),
        "A forget at `derived`": lambda: forget("derived"),
        "A forget while a backup reads": during_a_backup,
        "Deleting a thread": lambda: next(users).threads.delete("t0"),
        "Erasing a user": lambda: next(users).erase(),
    }


def large_home(users: int) -> bool:
    rows, within = [], True
    with tempfile.TemporaryDirectory() as folder:
        home, source = Path(folder, "large"), Path(folder, "one")
        with fresh_assistant(**keepwell_settings(), home=source) as assistant:
            one_history(assistant)
        with fresh_assistant(**keepwell_settings(), home=home):
            pass
        copy_history(source, home, users)
        print(f"{users:,} users, {megabytes(home):,.0f} MB\n")
        with fresh_assistant(**keepwell_settings(), home=home) as assistant:
            turns_during(assistant, lambda: threading.Event().wait(3))  # The first turns pay for imports.
            for name, work in deletions(assistant).items():
                threading.Event().wait(2)  # Until the turns before are indexed.
                written = max(written_mb(work) for _ in range(REPEATS))
                times = [each for _ in range(REPEATS) for each in turns_during(assistant, work)]
                rows.append(
                    (name, f"{written:.1f}", len(times), times.count(float("inf")), f"{max(times):.2f}")
                )
                within &= written < MOST_WRITTEN_MB and max(times) < LONGEST_TURN_SECONDS
            print_table(("", "Most written, MB", "Others' turns", "Failed", "Slowest, s"), rows)
            print(f"One purge for them all: {seconds(assistant.admin.purge):.0f} s\n")
    return within


def provenance_size(turns: int) -> bool:
    with fresh_assistant(**keepwell_settings()) as assistant:
        user = assistant.user("sam")
        user.memory.load({"text": sentence(10**6 + number, 60)} for number in range(100))
        for number in range(turns):
            user.send(f"I like {sentence(number)}", f"t{number // 50}")
        user.threads.search("word1")
        with closing(sqlite3.connect(assistant.settings.home / FILE_NAME)) as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            [(size,)] = db.execute("SELECT sum(pgsize) FROM dbstat WHERE name LIKE '%provenance%'")
        stored = megabytes(assistant.settings.home)
    print(f"{turns} turns take {stored:.2f} MB, of which provenance is {size / 1e6:.2f} MB\n")
    return stored < MOST_STORED_MB * turns / 500


def main() -> None:
    parser = arguments(__doc__, data=False)
    parser.add_argument("--users", type=int, default=2_000, help="each takes about 0.5 MB; 0 skips it")
    parser.add_argument("--turns", type=int, default=500, help="for the size of provenance; 0 skips it")
    options = parser.parse_args()
    print(hardware(), end="\n\n")
    parts = [(provenance_size, options.turns), (large_home, options.users)]
    if over := [measure.__name__ for measure, size in parts if size and not measure(size)]:
        sys.exit(f"Over its limit: {', '.join(over)}.")


if __name__ == "__main__":
    main()
