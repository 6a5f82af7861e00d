"""A watched table that has a column of text, which its sample carries."""

import numpy as np

from tests.questions import messages
from tests.watch.shop import orders


def test_broken_texts_in_a_table_are_an_incident(duck, watch):
    history = orders(0, 22, rows=400)[["at"]]
    history["message"] = messages(len(history), np.random.default_rng(0))
    is_hit = (history["at"].dt.day == 22) & (history.index % 10 == 0)
    history.loc[is_hit, "message"] = "<p>" + history["message"] + "</p>"
    duck.load("orders", history)
    watch.write(duck.address)
    (incident,) = watch(22).incidents
    assert incident.change == "message: texts with markup 0% → 10%"
