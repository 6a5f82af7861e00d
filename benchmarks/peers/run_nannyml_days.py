"""The days on which NannyML's univariate drift flags each column, with its default methods.

The argument is a JSON file of [Parquet file, time column, reference's rows, columns].
"""

import json
import sys
import warnings
from pathlib import Path

import nannyml
import pandas as pd

warnings.simplefilter("ignore")
answers = []
for file, time, rows, columns in json.loads(Path(sys.argv[1]).read_text()):
    table = pd.read_parquet(file)
    calculator = nannyml.UnivariateDriftCalculator(
        column_names=columns, timestamp_column_name=time, chunk_period="D"
    ).fit(table[:rows])
    result = calculator.calculate(table[rows:]).filter(period="analysis").to_df()
    days = result["chunk", "chunk", "key"]
    answers.append({c: days[result[c, "jensen_shannon", "alert"]].tolist() for c in columns})
print(json.dumps(answers))
