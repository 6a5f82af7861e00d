"""Drift in a column of text, on Banking77: a new topic, unchanged windows, and Evidently.

python -m benchmarks.text [--trials 20] [--unchanged 25] [--seed 0] [--no-peer]

Each trial withholds one topic from a reference of 5,000 questions. Its windows of 1,000 are drawn
from the other questions, and as many unchanged ones again with replacement. Times are CPU seconds.
"""

import argparse
import json
import re
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import osdre
from benchmarks import peers
from benchmarks.common import data_file, print_table
from osdre.schemas.drift import ALPHA, Drift

REFERENCE, WINDOW = 5000, 1000
SHARES = (0.05, 0.02)
PEER_UNCHANGED = 5
"""Of each trial's unchanged windows, Evidently gets so many."""
OF_THE_TOPIC = 3
"""A word is a topic's if its share of that topic's rows is so many times that of the others."""


class Trial(NamedTuple):
    """Places among the questions."""

    topic: str
    reference: np.ndarray
    changed: list[np.ndarray]
    """For each of `SHARES`."""
    unchanged: list[np.ndarray]
    with_copies: list[np.ndarray]
    """Unchanged too, but drawn with replacement."""


class Answer(NamedTuple):
    """A window's drift, and what it took."""

    drift: Drift
    seconds: float


def trials_of(data: pd.DataFrame, count: int, unchanged: int, rng) -> list[Trial]:
    sizes = data.category.value_counts().sort_index()
    topics = rng.permutation(sizes.index[sizes >= max(SHARES) * WINDOW])
    trials = []
    for topic in np.resize(topics, count):
        new = np.flatnonzero(data.category == topic)
        reference, pool = np.split(rng.permutation(data.index.difference(new)), [REFERENCE])

        def window(share: float, new=new, pool=pool) -> np.ndarray:
            rows = round(share * WINDOW)
            parts = rng.permutation(new)[:rows], rng.permutation(pool)[: WINDOW - rows]
            return rng.permutation(np.concatenate(parts))

        changed = [window(share) for share in SHARES]
        calm = [window(0) for _ in range(unchanged)]
        with_copies = list(rng.spawn(1)[0].choice(pool, (unchanged, WINDOW)))
        trials.append(Trial(topic, reference, changed, calm, with_copies))
    return trials


def answers_of(texts: np.ndarray, trial: Trial) -> tuple[float, list[Answer]]:
    """The seconds of the fit, with the null that a first window waits for; and the windows."""
    start = time.process_time()
    model = osdre.baseline({"text": texts[trial.reference]})
    model.drift({"text": texts[trial.unchanged[0]]})
    fit, answers = time.process_time() - start, []
    for rows in [*trial.changed, *trial.unchanged, *trial.with_copies]:
        start = time.process_time()
        answers.append(Answer(model.drift({"text": texts[rows]}), time.process_time() - start))
    return fit, answers


def names_topic(drift: Drift, data: pd.DataFrame, topic: str) -> bool:
    """Whether the change begins with a word, or a pair of them, of that topic."""
    if not (first := re.match(r'"([^"]+)"', drift.columns[0].change or "")):
        return False
    has = np.ones(len(data), bool)
    for word in first[1].replace("…", "").split():
        has &= data.text.str.contains(rf"\b{re.escape(word)}\b", case=False).to_numpy()
    is_new = (data.category == topic).to_numpy()
    return bool(has[is_new].mean() > OF_THE_TOPIC * has[~is_new].mean())


def ask_evidently(texts: np.ndarray, trials: list[Trial]) -> tuple[np.ndarray, np.ndarray]:
    """Its AUCs and its seconds, each (trials, windows), with the changed windows first."""
    asked = [
        {
            "reference": trial.reference.tolist(),
            "windows": [x.tolist() for x in [*trial.changed, *trial.unchanged[:PEER_UNCHANGED]]],
        }
        for trial in trials
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "windows.json")
        path.write_text(json.dumps({"texts": texts.tolist(), "trials": asked}))
        answers = peers.ask("evidently", path, script="evidently_text")
    auc, seconds = np.transpose([(each["auc"], each["seconds"]) for each in answers])
    return auc.reshape(len(trials), -1), seconds.reshape(len(trials), -1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--unchanged", type=int, default=25, help="windows in each trial")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    data = pd.read_csv(data_file("banking77.csv"))
    texts, rng = data.text.to_numpy(object), np.random.default_rng(options.seed)
    trials = trials_of(data, options.trials, options.unchanged, rng)
    fits, answers = zip(*(answers_of(texts, trial) for trial in trials), strict=True)

    print_table(
        ["New topic, in 5% of the rows", "p", "KL", "Change"],
        (
            [trial.topic, f"{drift.p_value:.1g}", drift.kl, drift.columns[0].change]
            for trial, ((drift, _), *_) in zip(trials, answers, strict=True)
        ),
    )
    rows = []
    for i, share in enumerate(SHARES):
        drifts = [own[i].drift for own in answers]
        named = [names_topic(x, data, each.topic) for x, each in zip(drifts, trials, strict=True)]
        found = sum(each.p_value < ALPHA for each in drifts)
        drifted, kl = sum(each.drifted for each in drifts), np.mean([x.kl for x in drifts])
        rows.append([f"{share:.0%}", len(drifts), found, drifted, sum(named), kl])
    for i, name in enumerate(["None", "None, drawn with replacement"]):
        start = len(SHARES) + i * options.unchanged
        calm = [each.drift for own in answers for each in own[start : start + options.unchanged]]
        found, drifted = sum(x.p_value < ALPHA for x in calm), sum(x.drifted for x in calm)
        rows.append([name, len(calm), found, drifted, "", np.mean([each.kl for each in calm])])
    header = ["New topic", "Windows", "p < 0.01", "Drifted", "With its word first", "Mean KL"]
    print_table(header, rows)
    if options.no_peer:
        return

    auc, theirs = ask_evidently(texts, trials)
    # Its threshold is set afterwards, for as many false alarms as osdre had, and at least 1%.
    _, windows, alarms, *_ = rows[len(SHARES)]
    rate = max(alarms / windows, ALPHA)
    threshold = np.quantile(auc[:, len(SHARES) :], 1 - rate, method="lower")
    ours = np.array([[each.seconds for each in own[: auc.shape[1]]] for own in answers])
    print_table(
        ["Tool", *(f"Found at {share:.0%}" for share in SHARES), "False alarms"],
        [
            ["osdre", *(row[2] for row in rows[: len(SHARES)]), f"{alarms / windows:.1%}"],
            [
                f"Evidently, AUC above {threshold:.3f}",
                *(auc[:, : len(SHARES)] > threshold).sum(axis=0),
                f"{np.mean(auc[:, len(SHARES) :] > threshold):.1%}",
            ],
        ],
    )
    calm_ours, calm_theirs = (np.median(x[:, len(SHARES) :]) for x in (ours, theirs))
    seconds = {
        "An unchanged window": (calm_ours, calm_theirs),
        "A window with a new topic, explained": (np.median(ours[:, 0]), np.median(theirs[:, 0])),
        "A first window, with the fit": (np.median(fits), calm_theirs),
        "100 windows, with the fit": (np.median(fits) + 99 * calm_ours, 100 * calm_theirs),
    }
    print_table(
        ["Seconds for", "osdre", "Evidently", "Times its speed"],
        ([name, a, b, f"{b / a:.1f}"] for name, (a, b) in seconds.items()),
    )


if __name__ == "__main__":
    main()
