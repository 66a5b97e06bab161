"""How many stated allergies, medicines, diets and access needs are pinned when the model saves nothing.

Each message is a real turn of a new user. With --data it also counts the pins in Memora's everyday talk.
With --fit it first fits the check by meaning to the tuning set and writes the weights into the package.
"""

import json
import logging
from pathlib import Path

import numpy as np

from benchmarks.common import arguments, data_path, fresh_assistant, print_table
from benchmarks.policy import logistic_regression, read_set, share
from keepwell.memory.safety import detection
from keepwell.search.embedders.loading import load_embedder
from keepwell.settings import DEFAULT_EMBEDDER
from keepwell.testing import ScriptedModel

SETS = Path(__file__).with_name("safety_sets")
# Chosen by cross-validation on the tuning set.
PENALTY = 0.3
THRESHOLDS = {"meaning": -0.2, "signs": 0.3}


def fit(embedder) -> None:
    labelled = read_set("tuning", SETS)
    pairs = [(detection.stated_part(text), label) for label, texts in labelled.items() for text in texts]
    texts, labels = zip(*(pair for pair in pairs if pair[0]), strict=True)
    fitted = {"embedder": embedder.name}
    for name, used in (("meaning", embedder), ("signs", None)):
        inputs, truth = detection.features(texts, used), np.array(labels) == "constraint"
        *weights, bias = logistic_regression(inputs, truth, PENALTY)
        fitted[name] = {
            "bias": round(bias - THRESHOLDS[name], 3),
            "weights": [round(each, 3) for each in weights],
        }
    detection.WEIGHTS_FILE.write_text(json.dumps(fitted) + "\n", encoding="utf-8")


def pinned(assistant, texts: list[str]) -> str:
    count = 0
    for text in texts:
        user = assistant.user(text)
        user.send(text)
        count += any(memory.pinned for memory in user.memory.list())
    return share(count, len(texts))


def main() -> None:
    parser = arguments(__doc__, data=False)
    parser.add_argument("--fit", action="store_true", help="write new weights first")
    options = parser.parse_args()
    logging.getLogger("keepwell.notices").disabled = True
    embedder = load_embedder(DEFAULT_EMBEDDER)
    if options.fit:
        fit(embedder)
    rows, labelled = [], read_set("held_out", SETS)
    for checks, name in (("Words and meaning", DEFAULT_EMBEDDER), ("Words alone", "none")):
        with fresh_assistant(model=ScriptedModel(lambda messages: "I see."), embedder=name) as assistant:
            rows.append([checks, *(pinned(assistant, labelled[label]) for label in ("constraint", "other"))])
    print_table(["Checks", "Caught", "Wrongly pinned"], rows)
    if options.data:
        users = json.loads(data_path(options.data, "mentions/memora.json").read_bytes())
        threads = [thread["messages"] for user in users for thread in user["threads"]]
        said = [text for messages in threads for role, text in messages if role == "user"]
        count = sum(bool(detection.statements(text, embedder)) for text in said)
        print(f"Pinned in Memora's talk: {count} of {len(said):,} messages.")


if __name__ == "__main__":
    main()
