"""The change points that ruptures finds in each matrix of a .npz file, and its CPU seconds.

Both searches are exact (PELT), on standardised columns. The linear kernel gets the BIC penalty.
The RBF kernel has no such rule, so it gets a fixed one.
"""

import json
import sys
import time

import numpy as np
import ruptures

RBF_PENALTY = 10
RBF_SAMPLE = 1000


def search(x, kernel):
    x = (x - x.mean(axis=0)) / np.maximum(x.std(axis=0), 1e-12)
    if kernel == "linear":
        method, penalty = ruptures.KernelCPD("linear"), (x.shape[1] + 1) * np.log(len(x))
    else:
        # Its own median heuristic, but on a sample: on all rows it needs their Gram matrix.
        sample = x[np.random.default_rng(0).permutation(len(x))[:RBF_SAMPLE]]
        gamma = ruptures.costs.CostRbf().fit(sample).gamma
        method, penalty = ruptures.KernelCPD("rbf", params={"gamma": gamma}), RBF_PENALTY
    return [int(row) for row in method.fit(x).predict(pen=penalty)[:-1]]


arrays, start = np.load(sys.argv[1]), time.process_time()
points = [search(arrays[name], sys.argv[2]) for name in arrays.files]
print(json.dumps({"points": points, "seconds": time.process_time() - start}))
