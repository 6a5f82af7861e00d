"""ContextMMDDrift's p-value and seconds for each window in a .npz file. The context is column 0."""

import json
import sys
import time

import numpy as np
import torch
from alibi_detect.cd import ContextMMDDrift

torch.set_num_threads(1)
arrays = np.load(sys.argv[1])
reference, found = arrays["reference"].astype(np.float32), []
detector = ContextMMDDrift(reference[:, 1:], reference[:, :1], backend="pytorch", device="cpu")
for window in arrays["windows"].astype(np.float32):
    start = time.perf_counter()
    p_value = detector.predict(window[:, 1:], window[:, :1])["data"]["p_val"]
    found.append((float(p_value), time.perf_counter() - start))
print(json.dumps(found))
