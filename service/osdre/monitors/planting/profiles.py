"""The profile that a window would have had with a fault in its rows.

For a window that is kept whole it is exact. Of a larger one the sample is broken, and the exact
totals move as far as that sample shows beyond doubt.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from osdre.arrays import Ints
from osdre.engines.engine import Engine
from osdre.monitors.planting.faults import Fault
from osdre.profiles.batch import Batch
from osdre.profiles.profile import Profile

_CLEAR_DEVIATIONS = 3
"""A smaller move may be the sample's noise, which in exact totals would pass for a fault."""


def broken_profile(
    profile: Profile, fault: Fault, engine: Engine, rng: Generator
) -> Profile | None:
    """A profile with a fault in its rows, or None if that would change nothing."""
    sample = profile.sample
    broken = _broken(sample, fault, rng)
    if broken is None:
        return None
    rows = round(profile.rows * len(broken) / len(sample))
    extent = profile.extent.model_copy(update={"rows": rows})
    if profile.is_whole or not len(broken):
        return replace(profile, extent=extent, sample=broken)

    before, after = map(engine.metrics.totals_of_batch, (sample, broken))
    totals = {}
    for key, own in profile.totals.items():
        if fault.reach.how_many is None:
            totals[key] = _scaled(own, before[key], after[key])
        else:
            totals[key] = (own + after[key] - before[key]).clip(0)

    # Some faults show less in a sample of the broken rows than in a sample that is broken.
    rate, reach = len(sample) / profile.rows, fault.reach
    if reach.how_many is not None:
        reach = reach._replace(how_many=rng.binomial(reach.how_many, rate))
    elif fault.copies > 1 and not engine.manifest.id:  # a row and its copy are sampled apart
        reach = reach._replace(share=reach.share * rate)
    if reach != fault.reach:
        broken = _broken(sample, replace(fault, reach=reach), rng) or sample
    return replace(profile, extent=extent, sample=broken, totals=totals)


def _broken(sample: Batch, fault: Fault, rng: Generator) -> Batch | None:
    if not (broken := fault.put(sample.table, rng)):
        return None
    return Batch(broken.table, sample.times[broken.origins], sample.numbers[broken.origins])


def _scaled(totals: Ints, before: Ints, after: Ints) -> Ints:
    """One metric's totals, moved as its counts in the sample have. All are (strata, levels)."""
    rows, sampled, left = (each.sum(axis=1, keepdims=True) for each in (totals, before, after))
    growth = np.where(sampled > 0, left / sampled.clip(1), left[0] / sampled[0])
    expected, scaled = growth * before, growth * totals
    is_clear = np.abs(after - expected) > _CLEAR_DEVIATIONS * np.sqrt(after + expected)
    risen = scaled + (after - expected) * rows / sampled.clip(1)
    fallen = totals * after / before.clip(1)
    moved = np.where(is_clear, np.where(after > expected, risen, fallen), scaled)

    # The levels that did not clearly move share the rest of their stratum's rows.
    rest = growth * rows - np.sum(moved * is_clear, axis=1, keepdims=True)
    unclear = np.sum(moved * ~is_clear, axis=1, keepdims=True)
    moved = np.where(is_clear, moved, moved * rest.clip(0) / unclear.clip(1))
    return np.asarray(np.rint(moved), totals.dtype)
