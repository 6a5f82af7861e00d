from types import SimpleNamespace

import numpy as np
import pytest
import torch

from osdre.tables.schema import Column, Schema
from osdre_training.data.base import Base
from osdre_training.data.encoding import Encoding
from osdre_training.data.sources import BaseSource
from osdre_training.train.normaliser import log_normaliser


class FarAway:
    """e² times the ratio of N(2, I) over N(0, I) in 8 columns: 16 nats from the base."""

    frame = SimpleNamespace(integral=lambda t: t[None])

    def forward(self, encoded):
        return (2 * encoded - 2).sum(-1, keepdim=True) + 2


def test_a_normaliser_is_found_where_draws_from_the_base_never_go():
    schema = Schema(columns=[Column(name=f"x{i}", kind="numeric") for i in range(8)])
    rows = np.random.default_rng(0).normal(size=(100, 8))
    source = BaseSource(Base.fit(schema, rows), Encoding.fit(schema, [rows]), torch.device("cpu"))
    estimate, error = log_normaliser(FarAway(), source, torch.Generator().manual_seed(0))
    assert estimate == pytest.approx(2, abs=0.25)
    assert 0 < error < 0.25
