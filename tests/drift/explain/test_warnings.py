import numpy as np
import pytest

from benchmarks.windows import autoregressive
from osdre.drift.explain.warnings import undeclared_order
from osdre.tables import Column, Schema


@pytest.mark.parametrize(("phi", "declared", "warned"), [(0, 0, 0), (0.5, 0, 1), (0.5, 1, 0)])
def test_dependence_is_pointed_out_unless_declared(rng, phi, declared, warned):
    schema = Schema(columns=[Column(name="load", kind="numeric")], ordered=declared)
    warnings = undeclared_order(autoregressive(2000, phi, rng, columns=1), schema)
    assert ["--ordered" in warning for warning in warnings] == [True] * warned


def test_two_odd_cells_that_meet_are_no_dependence():
    schema = Schema(columns=[Column(name="refund", kind="numeric")])
    values = np.zeros((400, 1))
    values[100:102] = 1
    assert undeclared_order(values, schema) == []
