"""A job for cron: mails what is new in a folder, urgent items first, and never the same item twice."""

import argparse
import hashlib
import re
import sys
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from keepwell import Assistant, KeepwellError, Reply, User

HERE = Path(__file__).parent
URGENT = re.compile(
    r"(?<!not )(?<!no )(?<!non-)\b(urgent|critical|asap|outage|overdue|breach|is down)\b", re.IGNORECASE
)
KEEP_FLAGS = timedelta(days=30)
ITEMS_A_RUN = 10
# A file server's clock may run behind ours. Flags keep the overlap from repeating anything.
CLOCK_SLACK = timedelta(minutes=5)


class NotSent(Exception):
    pass


@dataclass(frozen=True)
class Item:
    id: str
    title: str
    line: str
    urgent: bool

    @property
    def tag(self) -> str:
        return f"#{self.id[:6]}"


def run(assistant: Assistant, job: User, folder: str = "items") -> Reply:
    # Dry runs keep marks of their own: they repeat nothing, and going live skips nothing.
    dry_run = assistant.settings.is_dry_run("send_message")
    prefix = "dry_run_" if dry_run else ""
    started = datetime.now(UTC) - CLOCK_SLACK
    marker = job.memory.get(f"{prefix}last_seen")
    items = read_items(HERE / folder, since=datetime.fromisoformat(marker.text).timestamp() if marker else 0)
    new = [item for item in items if not job.memory.get(f"{prefix}flagged_{item.id}")]

    reply, reported = Reply(text="Nothing new.", thread="digest"), []
    if new:
        reply, body = mail(job, assistant.settings.unattended["send_message"]["to"], new[:ITEMS_A_RUN])
        # An item that the model left out is not flagged, so the next run brings it again.
        reported = [item for item in new[:ITEMS_A_RUN] if is_named(item, body, new)]
        heading = "Dry run, so nothing was sent" if dry_run else "Sent"
        reply = replace(reply, text=f"{heading}. {len(reported)} of {len(new)} new items:\n\n{body}")
    for item in reported:
        job.memory.save("reported", key=f"{prefix}flagged_{item.id}", pinned=False, expires=KEEP_FLAGS)
    if reported == new:
        job.memory.save(started.isoformat(timespec="seconds"), key=f"{prefix}last_seen", pinned=False)
    return reply


def is_named(item: Item, body: str, items: list[Item]) -> bool:
    """By its tag, or by a title that no other item's text holds."""
    title = item.title.casefold()
    is_unique = sum(title in other.line.casefold() for other in items) == 1
    return item.tag in body or (is_unique and title in body.casefold())


def read_items(folder: Path, since: float) -> list[Item]:
    """One item a file, urgent ones first. The first line is the title."""
    items = {}
    for file in sorted(folder.iterdir()):
        if not file.is_file() or file.suffix.lower() not in (".md", ".txt"):
            continue
        # A file that was moved in keeps its old mtime, but gets a new ctime.
        text = read_text(file) if max(file.stat().st_mtime, file.stat().st_ctime) >= since else ""
        if lines := [" ".join(line.split()) for line in text.splitlines() if line.strip()]:
            title, urgent = lines[0].lstrip("# ")[:80], bool(URGENT.search(text))
            line = f"- {'URGENT: ' if urgent else ''}{title}. {' '.join(lines[1:])[:200]}".strip()
            item_id = hashlib.sha256("\n".join(lines).encode()).hexdigest()[:12]
            items[item_id] = Item(item_id, title, line, urgent)
    return sorted(items.values(), key=lambda item: not item.urgent)


def read_text(file: Path) -> str:
    data = file.read_bytes()
    try:
        return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")


def mail(job: User, to: str, items: list[Item]) -> tuple[Reply, str]:
    """The model's reply, and the body that the ledger says went out."""
    listing = "\n".join(f"{item.line} {item.tag}" for item in items)
    # A private thread keeps whatever the items say out of the job's memory.
    reply = job.send(f"Email {to} saying: Here is what is new.\n{listing}", private=True)
    sent = [it for it in job.actions.list(thread=reply.thread) if it.status in ("done", "dry_run", "unknown")]
    if not sent:
        raise NotSent(f"The digest was not sent, so the next run tries again. The model said: {reply.text}")
    if sent[0].status == "unknown":
        print(f"The digest may not have arrived. See: keepwell actions show {sent[0].id}", file=sys.stderr)
    return reply, "\n".join(action.args["body"] for action in sent)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=HERE / "items")
    folder = parser.parse_args().folder.resolve()
    try:
        with Assistant.from_file(HERE / "keepwell.toml") as assistant:
            assistant.upkeep()  # Removes expired flags and old threads.
            print(run(assistant, assistant.user(f"digest:{folder}"), str(folder)).text)
    except (KeepwellError, NotSent, OSError) as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
