import doctest

import pytest

from osdre.schemas import change
from osdre.schemas.change import Change


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (Change("median", 4050, 4.05), "median 4,050 → 4.05"),
        (Change("median", 1.0001, 1.0003), "median 1.0001 → 1.0003"),
        (Change("middle 80%", (-40, 40), (-120, 120)), "middle 80%: -40 to 40 → -120 to 120"),
        (Change("missing", 0, 0.5, "share"), "missing 0% → 50%"),
        (Change("missing", 0, 0.0004, "share"), "missing 0.00% → 0.04%"),
        (Change("value -999", 0, 0.2, "share"), "value -999: 0% → 20%"),
        (Change('"7"', 0.2, 0.6, "share"), '"7" 20% → 60%'),
        (Change("some values, such as 3,", 0, 0.1, "share"), "some values, such as 3, 0% → 10%"),
        (Change("rows", 12_000.4, 30, "count", "region north"), "region north: rows 12,000 → 30"),
        (
            Change("", 0.9, 0.75, subject="accuracy", remark=" on 500 labelled rows"),
            "accuracy: 0.9 → 0.75 on 500 labelled rows",
        ),
    ],
)
def test_words(given, words):
    assert str(given) == f"{given}" == words


def test_the_examples_of_the_docstring():
    assert doctest.testmod(change) == (0, 2)
