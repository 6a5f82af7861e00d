"""The docstrings of the public calls name their arguments, and their examples run."""

import doctest
import inspect
import re

import pytest

import osdre
from osdre import example
from osdre.api import Model
from osdre_training import fit
from tests.processes import serving

CLIENT = (
    *("score", "drift", "changepoints", "put_monitor", "ingest", "flush", "monitor", "monitors"),
    *("windows", "alarms", "incidents", "acknowledge", "mute", "weights", "rows", "rebase"),
    *("send_labels", "delete_monitor"),
)
CALLS = (
    *(osdre.compare, osdre.baseline, osdre.load, osdre.find_changepoints, fit),
    *(Model.score, Model.drift, Model.weights, Model.changepoints, Model.backtest),
    *(osdre.Client, *(getattr(osdre.Client, name) for name in CLIENT), osdre.Logger),
)
"""In an order in which each example finds what the earlier ones made."""


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call.__qualname__)
def test_a_call_explains_each_argument(call):
    shares_options = call in (osdre.compare, fit)
    text = inspect.getdoc(call) + (inspect.getdoc(osdre.baseline) if shares_options else "")
    explained = set(re.findall(r"(?m)^    \**(\w+): ", text))
    assert explained == inspect.signature(call).parameters.keys() - {"self"}


@pytest.fixture(scope="module")
def server():
    """One of its own, since the examples name their monitors."""
    with serving("serve", "--models", example.BUNDLE) as running:
        yield running


def test_every_example_runs(server, client, model, rng, tmp_path):
    assert {name for name in vars(osdre.Client) if name[0] != "_"} == {*CLIENT, "close"}
    names = {"osdre": osdre, "model": model, "client": client, "url": server.url}
    names |= {"past": example.orders(500, rng), "today": example.orders(500, rng, drift=1)}
    names["folder"] = tmp_path
    for call in CALLS:
        test = doctest.DocTestParser().get_doctest(
            inspect.getdoc(call), names, call.__qualname__, None, None
        )
        failed, attempted = doctest.DocTestRunner(verbose=False).run(test)
        assert attempted
        assert not failed
