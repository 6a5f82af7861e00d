from functools import cache
from itertools import product

import numpy as np
import pyarrow as pa
import pytest
import torch

from osdre.errors import OsdreError
from osdre.model.devices import choose
from osdre.tables import bind, infer_schema
from osdre_training.export.onnx_model import export
from osdre_training.train.run import train
from osdre_training.train.settings import Settings

ROWS = 100
SHAPES = {
    # Numbers, categories, and whether they have gaps.
    "numbers": (2, 0, False),
    "numbers with gaps": (2, 0, True),
    "categories": (0, 2, False),
    "categories with gaps": (0, 2, True),
    "both": (2, 2, False),
    "both with gaps": (2, 2, True),
    "too wide for soft steps": (257, 0, False),
    "long enough for waves": (2, 0, False, 2000),
}


def table(rng, numbers, categories, gaps, rows=ROWS):
    columns = [rng.normal(size=rows) for _ in range(numbers)]
    columns += [rng.choice(["a", "b", "c"], rows) for _ in range(categories)]
    mask = rng.random(rows) < 0.2 * gaps
    return pa.table({f"x{i}": pa.array(x, mask=mask) for i, x in enumerate(columns)})


@cache
def exported(sides, shape):
    rng = np.random.default_rng(0)
    tables = [table(rng, *SHAPES[shape]) for _ in range(sides)]
    schema, _ = infer_schema(*tables)
    values = [bind(x, schema).values for x in tables]
    trained = train(schema, values, Settings(0, "gaussian", "rotation", "tsm", "cpu", 1), False)
    return export(trained.model, trained.held_out), values[0]


@pytest.fixture(
    params=product([1, 2], SHAPES), ids=lambda x: f"{['reference only', 'pair'][x[0] - 1]}, {x[1]}"
)
def graph_and_rows(request):
    """Each kind of graph that training exports, with rows for it."""
    return exported(*request.param)


@pytest.fixture(scope="session", params=["cpu", "cuda"])
def serving_device(request):
    """The CPU too, so that a test's own logic runs where there is no GPU."""
    try:
        return choose(request.param)
    except OsdreError as error:
        return pytest.skip(str(error))


@pytest.fixture(scope="session", params=["cpu", "cuda"])
def training_device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("torch finds no GPU")
    return request.param
