"""Made-up messages to a shop, from a small grammar with a long tail of rare words."""

import numpy as np

_OPENINGS = ["Why is my", "Can you check my", "I have a question about the", "Please help with our"]
_THINGS = ["card", "parcel", "invoice", "refund", "order", "account", "transfer", "password"]
_STATES = ["which is late", "that failed twice", "since it looks wrong", "that was blocked"]
_RARE = [a + b + c for a in "bdfgklmnprst" for b in ("al", "en", "ir", "ou") for c in "aeiouxz"]
NEW_TOPIC = " How do I reactivate a voucher?"


def sentences(rows, rng):
    parts = [rng.choice(each, rows) for each in (_OPENINGS, _THINGS, _STATES)]
    rare = zip(rng.choice(_RARE, (rows, 5)).tolist(), rng.integers(1, 6, rows), strict=True)
    places = [" ".join(words[:count]) for words, count in rare]
    marks = rng.choice(["?", ".", ""], rows, p=[0.6, 0.3, 0.1])
    each = zip(*parts, places, marks, strict=True)
    return np.array([f"{a} {b} {c} near {place}{mark}" for a, b, c, place, mark in each], object)


def unspaced(rows, rng, letters):
    """Sentences in a script that has no spaces."""
    sizes = rng.integers(12, 30, rows)
    return np.array(["".join(rng.choice(list(letters), size)) + "。" for size in sizes], object)
