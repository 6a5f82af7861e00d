"""The outlier score on labelled outliers, beside five neighbours and IsolationForest.

Each method is fitted to half of a set's normal rows, and ranks the rest with the outliers.
"""

import argparse
import logging
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from benchmarks.common import data_file, print_table
from osdre_training import fit

METHODS = "`outlier_score`", "`log_density`", "Fifth neighbour", "Mean of five", "IsolationForest"


def aurocs(file, seed):
    with np.load(file) as arrays:
        rows, is_outlier = arrays["X"].astype(float), arrays["y"].ravel() == 1
    normal = np.random.default_rng(seed).permutation(np.flatnonzero(~is_outlier))
    is_new = ~np.isin(np.arange(len(rows)), normal[: len(normal) // 2])
    reference, new = rows[normal[: len(normal) // 2]], rows[is_new]

    ours = fit(reference, seed=seed, progress=False).score(new)
    standardised = StandardScaler().fit(reference).transform
    neighbours = NearestNeighbors(n_neighbors=5).fit(standardised(reference))
    distances, _ = neighbours.kneighbors(standardised(new))
    forest = IsolationForest(random_state=seed).fit(reference).score_samples(new)
    scores = ours.outlier_score, -ours.log_density, distances[:, -1], distances.mean(1), -forest
    return [roc_auc_score(is_outlier[is_new], score) for score in scores]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="of .npz files with `X` and `y`")
    parser.add_argument("--splits", type=int, default=3)
    options = parser.parse_args()
    logging.getLogger("osdre").setLevel(logging.ERROR)
    files = sorted((options.folder or data_file("adbench")).glob("*.npz"))
    with ProcessPoolExecutor() as pool:
        found = list(pool.map(aurocs, *zip(*product(files, range(options.splits)), strict=True)))
    means = np.reshape(found, (len(files), options.splits, -1)).mean(axis=1)
    names = [*(file.stem for file in files), "**Mean**"]
    table = np.r_[means, [means.mean(axis=0)]]
    print_table(["Set", *METHODS], ([name, *row] for name, row in zip(names, table, strict=True)))


if __name__ == "__main__":
    main()
