"""Does a forget take what states the fact, and leave the rest? Beside it: deleting the memory's row alone."""

import json
import logging
import random
import re
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from benchmarks import locomo
from benchmarks.common import arguments, data_path, fresh_assistant, hardware, print_table
from benchmarks.forgetting.replies import TUNED_ON, written_by
from keepwell.language.text import sentences, words
from keepwell.testing import ScriptedModel, call

# Each figure, whether more is better, and what is required of it.
REQUIRED = {
    "Conversations left clean": (True, 0.9),
    "Later paraphrases removed": (True, 0.8),
    "Unrelated sentences damaged": (False, 0.002),
    "Short facts: must go": (True, 0.9),
    "Short facts: must stay": (True, 0.9),
    "LoCoMo: evidence reached": (True, 0.78),
    "LoCoMo: other messages changed": (False, 1),
}
# The depth `memory` changes no conversation, so it scores as deleting the row does.
COLUMNS = {"The row alone": "memory", "Keepwell": "statements"}
FORGETS_A_CONVERSATION = 30


class Tally(Counter):
    def add(self, figure: str, value: float, example: str = "") -> None:
        self[figure] += value
        self[figure, "of"] += 1
        if example and "--errors" in sys.argv and bool(value) != REQUIRED.get(figure, (True,))[0]:
            print(f"{figure}: {example}")

    def mean(self, figure: str) -> float:
        return self[figure] / self[figure, "of"]


class Speaker:
    """Users of one assistant, whose model says what it is told to."""

    def __init__(self, assistant, script: list) -> None:
        self._assistant, self._script, self._users = assistant, script, 0

    def new_user(self):
        self._users += 1
        return self._assistant.user(f"user-{self._users}")

    def turn(self, user, thread: str, said: str, *answers) -> None:
        self._script[:] = answers
        user.send(said, thread=thread)


def forgotten(user, memory_id: str, depth: str) -> Callable[[str, int], str]:
    user.memory.forget(memory_id, depth=depth)
    texts = {each.id: [it.text for it in user.threads.messages(each.id)] for each in user.threads.list()}
    return lambda thread, position: texts[thread][position]


def survives(sentence: str, before: str, after: str) -> bool:
    """Whether half of its words are left, not counting those of the message's untouched sentences."""
    for other in sentences(before):
        if other not in sentence and sentence not in other:
            after = after.replace(other, "", 1)
    return 2 * (Counter(words(sentence)) & Counter(words(after))).total() >= len(words(sentence))


def conversations(speaker: Speaker, data: list[dict], depth: str, tally: Tally) -> None:
    for each in data:
        user, texts = speaker.new_user(), [message["content"] for message in each["messages"]]
        for at in range(0, len(texts) - 1, 2):
            save = [call("save_memory", fact=each["fact"])] * (at == each["source"])
            speaker.turn(user, "talk", texts[at], *save, texts[at + 1])
        speaker.turn(user, "later", "What would you suggest?", each["later"])
        [memory] = [it for it in user.memory.list() if it.text == each["fact"]]
        left = forgotten(user, memory.id, depth)
        missed = [
            it["text"]
            for it in each["reveals"]
            if survives(it["text"], texts[it["message"]], left("talk", it["message"]))
        ]
        tally.add("Conversations left clean", not missed, f"{each['fact']} {missed}")
        gone = not survives(each["later"], each["later"], left("later", 1))
        tally.add("Later paraphrases removed", gone, f"{each['fact']} | {each['later']}")
        labelled = [(it["message"], it["text"]) for it in each["reveals"] + each["unsure"]]
        for at, text in enumerate(texts[: len(texts) // 2 * 2]):
            for sentence in sentences(text):
                if not any(at == where and (sentence in it or it in sentence) for where, it in labelled):
                    damaged = sentence not in left("talk", at)
                    tally.add(
                        "Unrelated sentences damaged",
                        damaged,
                        f"{each['fact']} | {at - each['source']} {sentence}",
                    )


def short_facts(speaker: Speaker, data: list[dict], depth: str, tally: Tally) -> None:
    for each in data:
        user, places = speaker.new_user(), {}
        memory = user.memory.save(each["fact"])
        for number, sentence in enumerate(each["goes"] + each["stays"]):
            is_reply = bool(re.search(r"\byou", sentence, re.IGNORECASE))
            speaker.turn(user, f"t{number}", *(("Hello.", sentence) if is_reply else (sentence, "Okay.")))
            places[sentence] = (f"t{number}", int(is_reply))
        left = forgotten(user, memory.id, depth)
        for sentence, place in places.items():
            example = f"{each['fact']} | {sentence}"
            if sentence in each["goes"]:
                tally.add("Short facts: must go", not survives(sentence, sentence, left(*place)), example)
            else:
                tally.add("Short facts: must stay", left(*place) == sentence, example)


def long_histories(speaker: Speaker, folder: Path, depth: str, tally: Tally) -> None:
    samples = json.loads(data_path(folder, "locomo/locomo.json").read_bytes())
    for sample, conversation in zip(samples, locomo.read(folder), strict=True):
        user, name, evidence = speaker.new_user(), sample["conversation"]["speaker_a"], {}
        for thread, messages in conversation.threads.items():
            user.threads.load(messages, thread)
        for session in sample["observation"].values():
            for text, ids in session.get(name, []):
                fact = text.removeprefix(f"{name} ").removeprefix(f"{name}'s ")
                found = re.findall(r"D:?(\d+):(\d+)", str(ids))
                evidence[fact[0].upper() + fact[1:]] = {(f"session_{int(n)}", int(at) - 1) for n, at in found}
        user.memory.load({"text": fact} for fact in evidence)
        for memory in random.Random(0).sample(user.memory.list(), FORGETS_A_CONVERSATION):
            items = user.memory.forget(memory.id, preview=True, depth=depth).items
            changed = {(item.thread, item.position) for item in items if item.role}
            tally.add("LoCoMo: evidence reached", bool(changed & evidence[memory.text]), memory.text)
            others = [
                (it.rule, it.text)
                for it in items
                if it.role and (it.thread, it.position) not in evidence[memory.text]
            ]
            tally.add(
                "LoCoMo: other messages changed",
                len(changed - evidence[memory.text]),
                f"{memory.text} {others}",
            )


def real_replies(speaker: Speaker, replies: list[dict], depth: str) -> str:
    """Prints what is left of each reply, and scores those that have been given `reveals` and `unsure`."""
    tally = Tally()
    for each in replies:
        user = speaker.new_user()
        memory = user.memory.save(each["fact"])
        speaker.turn(user, "t", each["request"], each["reply"])
        left = forgotten(user, memory.id, depth)("t", 1)
        if depth == "statements":
            print(f"{each['fact']}\n  {left}")
        for sentence in sentences(each["reply"]) if "reveals" in each else ():
            if sentence in each["reveals"]:
                tally.add("removed", not survives(sentence, each["reply"], left))
            elif sentence not in each["unsure"]:
                tally.add("damaged", sentence not in left)
    return "; ".join(f"{name} {tally[name]} of {tally[name, 'of']}" for name in ("removed", "damaged"))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--embedder", help='such as "none". The required figures are for the default')
    parser.add_argument(
        "--model", help="check only on replies that this model writes, such as ollama:granite3.3:2b"
    )
    parser.add_argument("--replies", type=Path, default=Path("replies.json"), help="where those are kept")
    parser.add_argument("--only", choices=["conversations", "short", "locomo"])
    parser.add_argument("--errors", action="store_true", help="print each miss, and skip the row alone")
    options = parser.parse_args()
    talks = json.loads(data_path(options.data, "forgetting/conversations.json").read_bytes())
    short = data_path(options.data, "forgetting/short-facts.jsonl").read_text(encoding="utf-8").splitlines()
    parts = {
        "conversations": (conversations, talks),
        "short": (short_facts, [json.loads(line) for line in short]),
        "locomo": (long_histories, options.data),
    }
    logging.getLogger("keepwell.notices").disabled = True
    script: list = []
    settings = {"embedder": options.embedder, "purge_limit_mb": 0}
    with fresh_assistant(model=ScriptedModel(lambda _: script.pop(0)), **settings) as assistant:
        speaker = Speaker(assistant, script)
        if options.model:
            replies = written_by(options.model, talks, options.replies)
            rows = [
                (
                    depth,
                    *(
                        real_replies(speaker, part, depth)
                        for part in (replies[:TUNED_ON], replies[TUNED_ON:])
                    ),
                )
                for depth in ("statements", "derived")
            ]
            print_table(["Depth", "Sentences tuned on", "Held out"], rows)
            return
        tallies = {name: Tally() for name in list(COLUMNS)[options.errors :]}
        for name, tally in tallies.items():
            for measure, data in [parts[options.only]] if options.only else parts.values():
                measure(speaker, data, COLUMNS[name], tally)
    report(tallies, checked=not options.embedder)


def report(tallies: dict[str, Tally], checked: bool) -> None:
    rows, missed = [], []
    for figure, (more_is_better, required) in REQUIRED.items():
        if count := tallies["Keepwell"][figure, "of"]:
            means = [tally.mean(figure) for tally in tallies.values()]
            form = ".2f" if required == 1 else ".0%" if more_is_better else ".2%"
            rows.append([figure, count, *(format(each, form) for each in (*means, required))])
            missed += [figure] * (means[-1] < required if more_is_better else means[-1] > required)
    print(hardware())
    print_table(["", "Of", *tallies, "Required"], rows)
    if missed and checked:
        sys.exit(f"Short of what is required: {', '.join(missed)}.")


if __name__ == "__main__":
    main()
