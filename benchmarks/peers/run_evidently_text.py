"""Evidently's drift of a text column, for each window in a JSON file: its score and its seconds."""

import json
import sys
import time
import warnings
from pathlib import Path

import pandas as pd
from evidently import DataDefinition, Dataset, Report
from evidently.metrics import ValueDrift


def dataset(texts: list[str]) -> Dataset:
    definition = DataDefinition(text_columns=["text"])
    return Dataset.from_pandas(pd.DataFrame({"text": texts}), data_definition=definition)


warnings.simplefilter("ignore")  # its classifier says in each window that it has not converged
given = json.loads(Path(sys.argv[1]).read_text())
answers = []
for trial in given["trials"]:
    reference = dataset([given["texts"][row] for row in trial["reference"]])
    for rows in trial["windows"]:
        window = [given["texts"][row] for row in rows]
        start = time.process_time()
        result = Report([ValueDrift(column="text")]).run(dataset(window), reference)
        seconds = time.process_time() - start
        answers.append({"auc": float(result.dict()["metrics"][0]["value"]), "seconds": seconds})
print(json.dumps(answers))
