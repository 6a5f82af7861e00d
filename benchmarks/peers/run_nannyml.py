"""CBPE's accuracy for each window. The arguments are two Parquet files and a window's rows."""

import json
import sys

import nannyml
import pandas as pd

estimator = nannyml.CBPE(
    y_pred_proba="predicted_probability",
    y_pred="prediction",
    y_true="employed",
    problem_type="classification_binary",
    metrics=["accuracy"],
    chunk_size=int(sys.argv[3]),
).fit(pd.read_parquet(sys.argv[1]))
result = estimator.estimate(pd.read_parquet(sys.argv[2])).filter(period="analysis").to_df()
print(json.dumps(result["accuracy", "value"].tolist()))
