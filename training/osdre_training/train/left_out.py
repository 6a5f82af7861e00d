"""What the reference's rows would score if they were new. Percentiles rank by that.

A model flatters the rows that made it, and most of all the rare ones: a category that came once
is known to it, where the next such category will not be.
"""

from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from osdre.arrays import Bools, Floats, Ints
from osdre.tables.convert.scores import NormalScores
from osdre.tables.schema import Schema
from osdre_training.data.base import Base
from osdre_training.data.holdout import copies_of, originals
from osdre_training.outliers.extent import Extent, Remoteness
from osdre_training.outliers.score import OutlierScore
from osdre_training.train.model import Model

_FOLDS = 10
_FOLD_ROWS = 5000
"""The most that are kept of each."""

_Folds = list[tuple[Ints, Bools]]
"""For each fold, the rows that it scores, and those that it is fitted to."""


def with_outlier_score(
    model: Model, schema: Schema, reference: Floats, held_out: Bools, rng: np.random.Generator
) -> tuple[Model, Floats]:
    """The model with its outlier score, and the cross-validated scores of its reference's rows."""
    folds = _folds(reference, schema.ordered, rng)
    scored = np.concatenate([kept for kept, _ in folds])
    log_density = _log_densities(model, schema, reference, held_out, folds)
    numbers, scores = reference[:, model.encoding.numbers], -log_density
    if numbers.size:
        parts = (Extent.fit(numbers[others])(numbers[kept]) for kept, others in folds)
        remoteness = Remoteness(*np.concatenate(list(parts), axis=1))
        outliers = OutlierScore.fit(Extent.fit(numbers), log_density, remoteness)
        model, scores = replace(model, outliers=outliers), outliers(log_density, remoteness)
    if schema.ordered:
        scores = _without_episodes(scores, folds)

    # Never below the row's own, or a common kind of row would not count all its copies.
    _, copies = copies_of(reference)
    common = np.flatnonzero(copies[scored] > 1)
    for rows in filter(len, np.array_split(common, _FOLDS)):
        own = model.outputs(reference[scored[rows]])["outlier_score"]
        scores[rows] = np.maximum(scores[rows], own)
    return model, scores.astype(np.float32)


def _folds(reference: Floats, ordered: bool, rng: np.random.Generator) -> _Folds:
    """A row is left out together with its duplicates."""
    distinct, which = np.unique(originals(reference), return_inverse=True)
    folds = np.arange(len(distinct)) * _FOLDS // len(distinct)
    if not ordered:
        rng.shuffle(folds)
    folds = folds[which]
    return [
        (rng.permutation(np.flatnonzero(folds == fold))[:_FOLD_ROWS], folds != fold)
        for fold in np.unique(folds)
    ]


def _without_episodes(scores: Floats, folds: _Folds) -> Floats:
    """Winsorises each quantile of the stretches' scores, to the second highest among them.

    A stretch that is like no other, such as the start of a new season, would otherwise fill the
    lowest tenth of the ranks, and hardly any row could fall under them.
    """
    parts = np.split(scores, np.cumsum([len(kept) for kept, _ in folds])[:-1])
    limited = []
    for part in parts:
        levels = (rankdata(part, "ordinal") - 0.5) / len(part)
        quantiles = np.sort([np.quantile(other, levels) for other in parts], axis=0)
        limited.append(np.minimum(part, quantiles[-2]))
    return np.concatenate(limited)


def _log_densities(
    model: Model, schema: Schema, reference: Floats, held_out: Bools, folds: _Folds
) -> Floats:
    """The base is cross-validated. The network is too slow to train again for each fold, so its
    training rows lose what they gain on average over the `held_out` ones.
    """
    found = []
    for kept, others in folds:
        scores = NormalScores.fit(reference[others][:, model.encoding.numbers], sharp=True)
        encoding = replace(model.encoding, scores=scores)
        base = Base.fit(schema, reference, others).log_density(encoding, reference[kept])
        outputs = model.outputs(reference[kept])
        left_out = base + outputs["log_ratio"] - model.log_normaliser
        lowest = np.minimum(left_out, outputs["log_density"])  # a fold's knots may flatter a tie
        found.append((lowest, outputs["log_ratio"], held_out[kept]))
    log_density, log_ratio, is_held_out = map(np.concatenate, zip(*found, strict=True))
    optimism = max(log_ratio[~is_held_out].mean() - log_ratio[is_held_out].mean(), 0)
    return np.asarray(log_density - optimism * ~is_held_out)
