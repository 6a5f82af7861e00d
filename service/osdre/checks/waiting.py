"""What is kept of a closed window's rows, so that labels that come late can be judged."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import BaseModel

from osdre.arrays import Arrays, Floats, Ints
from osdre.performance.expectations import Expectation, Expectations
from osdre.performance.lineup import Lineup
from osdre.performance.yardstick import Difficulty
from osdre.schemas.drift import Segment
from osdre.tables.packing import pack, unpack


class _Versions(BaseModel):
    values: list[str]
    oldest: str | None
    described: str | None
    edges: dict[str, float]
    reference_rows: int


class _Header(BaseModel):
    classes: int
    metrics: dict[str, Expectation]
    segments: list[Segment]
    versions: _Versions | None = None


@dataclass(frozen=True)
class Waiting:
    """The rows of one window that have a prediction. Its `places` count from the window's start."""

    start_row: int
    keys: Ints
    expected: Expectations
    labels: Floats
    segments: list[Segment]
    strata: Ints
    """(`by` columns, rows): each row's places among the `segments`."""

    def pack(self) -> bytes:
        """Without the keys and the labels, which a join reads, and writes, by themselves."""
        own = self.expected
        header = _Header(classes=own.classes, metrics=own.metrics, segments=self.segments)
        arrays: Arrays = {}
        if lineup := own.lineup:
            hard = lineup.difficulty
            header.versions = _Versions.model_validate(vars(lineup) | vars(hard))
            codes = lineup.codes.astype(np.uint8)
            arrays = {"codes": codes, "guesses": hard.guesses, "errors": hard.errors}
        arrays |= {
            "header": np.frombuffer(header.model_dump_json().encode(), np.uint8),
            "places": own.places.astype(np.int32),
            "predictions": own.predictions,
            "targets": own.targets,
            "strata": self.strata.astype(np.uint8),
        }
        return pack(arrays)

    @classmethod
    def unpack(cls, start_row: int, keys: Ints, labels: Floats, content: bytes) -> Self:
        arrays = unpack(content)
        header = _Header.model_validate_json(arrays["header"].tobytes())
        tables = (arrays[name].reshape(len(keys), -1) for name in ("predictions", "targets"))
        predictions, targets = tables
        lineup = None
        if told := header.versions:
            guesses, codes = arrays["guesses"].reshape(len(keys), -1), arrays["codes"].astype(int)
            hard = Difficulty(guesses, arrays["errors"], told.edges, told.reference_rows)
            lineup = Lineup(told.values, codes, told.oldest, told.described, hard)
        expected = Expectations(
            header.classes, header.metrics, arrays["places"], predictions, targets, lineup
        )
        strata = arrays["strata"].reshape(len(arrays["strata"]) // len(keys), len(keys))
        return cls(start_row, keys, expected, labels, header.segments, strata)
