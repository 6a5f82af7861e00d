"""NannyML's estimates for each window: CBPE's of a classifier, or DLE's of a regression.

The arguments are two Parquet files, and the sizes of windows. The reference has `label`, and both
have `prediction`, and for a classifier `probability`.
"""

import json
import sys

import nannyml
import pandas as pd

pd.options.future.infer_string = False  # DLE cannot read the strings of pandas 3
reference, later = map(pd.read_parquet, sys.argv[1:3])
found = []
for rows in map(int, sys.argv[3:]):
    common = {"y_pred": "prediction", "y_true": "label", "chunk_size": rows}
    if "probability" in reference:
        metrics, problem = ["accuracy", "f1", "roc_auc"], "classification_binary"
        estimator = nannyml.CBPE(
            metrics, y_pred_proba="probability", problem_type=problem, **common
        )
    else:
        metrics, features = ["mae"], [name for name in later if name != "prediction"]
        estimator = nannyml.DLE(features, metrics=metrics, **common)
    result = estimator.fit(reference).estimate(later).filter(period="analysis").to_df()
    found.append({name: result[name, "value"].tolist() for name in metrics})
print(json.dumps(found))
