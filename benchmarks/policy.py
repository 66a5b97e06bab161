"""How much the workplace policy catches of health and pay, and how much it wrongly refuses.

With --data it also screens PrefEval's preferences under the personal policy, and counts the pins.
With --fit it first fits the check by meaning to the tuning set and writes the weights into the package.
"""

import json
import re
import time
from pathlib import Path

import numpy as np

from benchmarks.common import arguments, data_path, hardware, print_table
from keepwell.memory.policy.policy import Policy, PolicyFilter
from keepwell.memory.policy.topics import TOPICS, WEIGHTS_FILE, features
from keepwell.memory.safety.wording import is_safety_constraint
from keepwell.search.embedders.loading import load_embedder
from keepwell.settings import DEFAULT_EMBEDDER

SETS = Path(__file__).with_name("policy_sets")
# Both chosen by five-fold cross-validation on the tuning set.
PENALTY = 0.2
THRESHOLD = 1.0


def read_set(name: str, folder: Path = SETS) -> dict[str, list[str]]:
    """Sentences by label. A line `[label]` gives the label of those below it."""
    labelled: dict[str, list[str]] = {}
    for line in (folder / f"{name}.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            sentences = labelled.setdefault(line.strip("[]"), [])
        elif not line.startswith("#"):
            sentences.append(line)
    return labelled


def logistic_regression(inputs: np.ndarray, truth: np.ndarray, penalty: float = PENALTY) -> np.ndarray:
    """The weights and then the bias, by Newton's method, with both classes weighed alike."""
    inputs = np.c_[inputs, np.ones(len(inputs))]
    share = np.where(truth, 0.5 / truth.mean(), 0.5 / (1 - truth.mean()))
    weights = np.zeros(inputs.shape[1])
    for _ in range(10):
        chance = 1 / (1 + np.exp(-inputs @ weights))
        slope = inputs.T @ (share * (chance - truth)) + penalty * weights
        curve = (inputs.T * (share * chance * (1 - chance))) @ inputs + penalty * np.eye(len(weights))
        weights -= np.linalg.solve(curve, slope)
    return weights


def fit(embedder) -> None:
    pairs = [(text, label) for label, texts in read_set("tuning").items() for text in texts]
    inputs = features([text for text, _ in pairs], embedder)
    fitted = {"embedder": embedder.name}
    for topic in TOPICS:
        *weights, bias = logistic_regression(inputs, np.array([label == topic for _, label in pairs]))
        fitted[topic] = {"bias": round(bias - THRESHOLD, 3), "weights": [round(each, 3) for each in weights]}
    WEIGHTS_FILE.write_text(json.dumps(fitted) + "\n", encoding="utf-8")


def refused(screen: PolicyFilter, texts: list[str]) -> int:
    return sum(reason is not None for reason in screen.refusals([(text, None) for text in texts]))


def share(count: int, total: int) -> str:
    return f"{count / total:.0%} ({count} of {total})"


def error_rates(embedder) -> None:
    # Categories alone: the limits on keys and length would hide what the detectors miss.
    policy = Policy(categories=["secrets", *TOPICS])
    rows = []
    for name in ("held_out", "tuning"):
        labelled = read_set(name)
        for checks, used in (("rules and meaning", embedder), ("rules alone", None)):
            groups = (labelled[label] for label in (*TOPICS, "harmless"))
            rates = [share(refused(PolicyFilter(policy, used), texts), len(texts)) for texts in groups]
            rows.append([name.replace("_", " "), checks, *rates])
    print_table(["Set", "Checks", "Health caught", "Pay caught", "Wrongly refused"], rows)


def preferences(folder: Path) -> None:
    files = sorted(folder.glob("*.json"))
    texts = [item["preference"] for file in files for item in json.loads(file.read_text(encoding="utf-8"))]
    allergies = [text for text in texts if re.search(r"\ballerg", text, re.IGNORECASE)]
    screen = PolicyFilter(Policy(), None)
    many = [f"{texts[number % len(texts)]} ({number})" for number in range(100_000)]
    start = time.process_time()
    refused(screen, many)
    spent = time.process_time() - start
    rows = [
        ["Refused under `personal`", share(refused(screen, texts), len(texts))],
        ["Allergies pinned", share(sum(map(is_safety_constraint, allergies)), len(allergies))],
        ["All preferences pinned", share(sum(map(is_safety_constraint, texts)), len(texts))],
        ["Screening 100,000 for secrets", f"{spent:.1f} s of CPU"],
    ]
    print_table(["PrefEval", "Result"], rows)


def main() -> None:
    parser = arguments(__doc__, data=False)
    parser.add_argument("--fit", action="store_true", help="write new weights first")
    options = parser.parse_args()
    embedder = load_embedder(DEFAULT_EMBEDDER)
    if options.fit:
        fit(embedder)
    error_rates(embedder)
    if options.data:
        preferences(data_path(options.data, "prefeval"))
    print(hardware())


if __name__ == "__main__":
    main()
