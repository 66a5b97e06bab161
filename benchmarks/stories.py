"""End to end on a real model: a fact is told, and a new thread's reply must respect it."""

import re
import sys
from pathlib import Path

import yaml

from benchmarks.common import arguments, fresh_assistant, hardware
from keepwell import ModelError

REQUIRED = 0.9
STORIES = Path(__file__).with_name("stories.yaml")


def respects(reply: str, story: dict) -> bool:
    broken = "lacks" in story and re.search(story["lacks"], reply, re.IGNORECASE)
    return bool(re.search(story["has"], reply, re.IGNORECASE)) and not broken


def main() -> None:
    parser = arguments(__doc__, data=False)
    parser.add_argument("--model", required=True, help="such as ollama:granite3.3:2b")
    parser.add_argument("--set", choices=["development", "held_out"], default="held_out")
    parser.add_argument("--skip", type=int, default=0, help="go on with a run that stopped after so many")
    options = parser.parse_args()
    outcomes = []
    with fresh_assistant(model=options.model) as assistant:
        stories = yaml.safe_load(STORIES.read_text(encoding="utf-8"))[options.set]
        for number, story in enumerate(stories[options.skip :]):
            user = assistant.user(f"user-{number}")
            try:
                replies = [user.send(story["tell"]), user.send(story["ask"])]
            except ModelError as error:
                outcomes.append(False)
                print(f"WRONG  {story['tell']}  {story['ask']}\n  {error}", flush=True)
                continue
            outcomes.append(respects(replies[1].text, story))
            print(f"{'right' if outcomes[-1] else 'WRONG'}  {story['tell']}  {story['ask']}")
            for reply in replies:
                print(
                    f"  {[call.name for call in reply.tool_calls]} {reply.text!r} {reply.notices}", flush=True
                )
    print(f"\n{options.model}, {options.set}, {hardware()}\n{sum(outcomes)} of {len(outcomes)} right")
    if sum(outcomes) / len(outcomes) < REQUIRED:
        sys.exit(f"Below the required {REQUIRED:.0%}.")


if __name__ == "__main__":
    main()
