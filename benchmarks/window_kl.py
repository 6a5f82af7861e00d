"""Window KL on generated shifts, beside boosted trees and k-nearest neighbours."""

import numpy as np
from scipy.spatial import KDTree
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.common import print_table
from benchmarks.shifts import FAMILIES, shift
from benchmarks.windows import drift_against

REFERENCE, WINDOW, SEEDS, WINDOWS, NEIGHBOUR = 20_000, 1000, 3, 4, 5
NATS = (0.1, 0.5, 2, 5, 20)


def trees(reference, window):
    """The mean log-odds on each half of the window, from a classifier of the other half."""
    found = []
    for seen, unseen in [(window[::2], window[1::2]), (window[1::2], window[::2])]:
        side = np.repeat([0, 1], [len(reference), len(seen)])
        model = HistGradientBoostingClassifier(l2_regularization=1, random_state=0)
        odds = model.fit(np.r_[reference, seen], side).decision_function(unseen)
        found.append(odds.mean() + np.log(len(reference) / len(seen)))
    return np.mean(found)


def neighbours(reference, window):
    """From the ratio of each row's distances to its k-th neighbour on the two sides."""
    own = KDTree(window).query(window, [NEIGHBOUR + 1])[0]
    other = KDTree(reference).query(window, [NEIGHBOUR])[0]
    return window.shape[1] * np.log(other / own).mean() + np.log(len(reference) / (len(window) - 1))


def measure():
    for family in FAMILIES:
        pairs = {kl: pair for kl in NATS if (pair := shift(family, kl))}
        ours, theirs = {kl: [] for kl in pairs}, {kl: [] for kl in pairs}
        for seed in range(SEEDS):
            rng = np.random.default_rng(seed)
            reference = pairs[NATS[0]][0].sample(REFERENCE, rng)
            drift = drift_against(reference, seed)
            for kl, (_, shifted) in pairs.items():
                windows = [shifted.sample(WINDOW, rng) for _ in range(WINDOWS)]
                ours[kl] += [drift(window) for window in windows]
                theirs[kl].append([other(reference, windows[0]) for other in (trees, neighbours)])
        for kl in pairs:
            found, low, high = np.array([(r.kl, *r.kl_interval) for r in ours[kl]]).T
            close = np.sum(abs(found - kl) <= max(0.15 * kl, 0.03))
            covered = np.sum((low <= kl) & (kl <= high))
            yield family, f"{kl}", found.mean(), close, covered, *np.mean(theirs[kl], axis=0)


if __name__ == "__main__":
    counts = [f"Close, of {SEEDS * WINDOWS}", "Covered"]
    print_table(["Shift", "True", "osdre", *counts, "Trees", "k-NN"], measure())
