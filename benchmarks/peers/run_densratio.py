"""uLSIF's weights. The .npz file has the reference, the current rows and the rows to weight."""

import json
import sys

import numpy as np
from densratio import densratio

np.random.seed(0)  # noqa: NPY002, it draws from the global generator
reference, current, rows = np.load(sys.argv[1]).values()
fit = densratio(
    current, reference, sigma_range=[1, 2, 4, 8], lambda_range=[0.001, 0.01, 0.1, 1], verbose=False
)
print(json.dumps(fit.compute_density_ratio(rows).tolist()))
