"""What the usual faults are for a model, and what each does to rows and to a profile."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

import osdre
from osdre.engines.engine import Engine
from osdre.monitors.intake import Intake
from osdre.monitors.planting.catalogue import usual_faults
from osdre.monitors.planting.faults import Fault, Reach, emptied, multiplied_by, rounded_to
from osdre.monitors.planting.profiles import broken_profile
from osdre.profiles.profiler import Profiler
from osdre.schemas.monitors import MonitorSettings


def orders(rows, rng):
    return pa.table(
        {
            "shop": rng.choice(["north", "south", "east"], rows, p=[0.6, 0.3, 0.1]),
            "price": pa.array(rng.normal(50, 10, rows), mask=rng.random(rows) < 0.01),
            "vector": pa.array(rng.normal(size=(rows, 3)).tolist(), mask=rng.random(rows) < 0.01),
        }
    )


@pytest.fixture(scope="module")
def engine():
    return Engine(osdre.baseline(orders(3000, np.random.default_rng(0)), by=["shop"]))


def faults_of(engine):
    return usual_faults(engine.manifest, engine.metrics.reference.values)


def intake_of(table, engine):
    intake = Intake.of(table, engine.manifest, MonitorSettings(model=""))
    return intake.placed(0, np.zeros(len(table)))


def test_faults_suit_their_column_and_state_their_size(engine):
    def names(column):
        return [each.name for each in faults_of(engine) if each.column == column]

    of_any = ["5% missing", "20% from other rows"]
    of_units = ["× 1.6 in all rows", "× 100 in 10% of rows"]
    of_units.append('× 1.6 where shop is "south" (30% of rows)')
    assert names(None) == ["half the rows lost", "10% of rows repeated"]
    assert names("vector") == [*of_any, *of_units]
    assert names("price")[5:] == [
        "10% stuck at the median",
        "5 values at 100 times the largest",
        "rounded to the nearest 10",
    ]
    assert names("shop")[2:] == [
        "10% stuck at the commonest value",
        '"south" renamed (30% of rows)',
        '"south" gone (30% of rows)',
    ]
    assert [each.column for each in faults_of(engine)[:4]] == [None, "shop", "price", "vector"]


def test_no_fault_names_a_rare_value(rng):
    table = pa.table({"who": ["all"] * 496 + ["secret"] * 4, "x": rng.normal(size=500)})
    names = [each.name for each in faults_of(Engine(osdre.baseline(table)))]
    assert [name for name in names if '"' in name] == ['"all" renamed (99.2% of rows)']


def test_every_fault_changes_its_own_column_and_leaves_readable_rows(engine, rng):
    table = intake_of(orders(500, rng), engine).whole.table
    for fault in faults_of(engine):
        broken, origins = fault.put(table, rng)
        changed = [x for x in table.column_names if broken[x] != table[x].take(origins)]
        assert changed == [fault.column] * (fault.change is not None), fault.name
        assert np.sign(len(intake_of(broken, engine)) - 500) == fault.copies - 1


def test_a_fault_reaches_its_share_its_segment_or_its_number_of_rows(rng):
    table = pa.table({"shop": ["a", "b", None, "a"] * 1000, "x": np.ones(4000)})

    def tripled(reach):
        return Fault("", "x", multiplied_by(3), reach).put(table, rng).table["x"].to_numpy() == 3

    assert tripled(Reach(0.1)).mean() == pytest.approx(0.1, abs=0.015)
    assert tripled(Reach(segment=("shop", "b"))).tolist() == [False, True, False, False] * 1000
    assert tripled(Reach(how_many=5)).sum() == 5


def test_a_fault_that_changes_nothing_says_so(rng):
    table = pa.table({"whole": [1.0, 2.0, None], "empty": pa.nulls(3, pa.float64())})
    assert Fault("", "whole", rounded_to(1)).put(table, rng) is None
    assert Fault("", "empty", emptied).put(table, rng) is None


def test_the_totals_of_a_sampled_window_move_as_those_of_all_its_rows(engine, rng):
    """What the fault leaves alone gets no noise from the sample."""
    intake = intake_of(orders(100_000, rng), engine)
    profile = intake.profile(slice(0, 100_000), Profiler(engine.manifest, engine.metrics), 0.1)
    for fault in faults_of(engine):
        ours = broken_profile(profile, fault, engine, rng)
        rows = intake_of(fault.put(intake.whole.table, rng).table, engine)
        assert ours.rows == pytest.approx(len(rows), rel=0.02)
        for key, exact in engine.metrics.totals(rows.rows.values).items():
            estimate = ours.totals[key][0] / ours.rows
            assert estimate == pytest.approx(exact[0] / len(rows), abs=0.012), (fault.name, key)
            if fault.name == "20% from other rows":
                np.testing.assert_array_equal(ours.totals[key][0], exact[0])


def test_a_sample_has_few_of_the_repeats_and_none_of_a_few_absurd_values(engine, rng):
    intake = intake_of(orders(100_000, rng), engine)
    profile = intake.profile(slice(0, 100_000), Profiler(engine.manifest, engine.metrics), 0.01)
    repeats = broken_profile(profile, Fault("", None, reach=Reach(0.5), copies=2), engine, rng)
    assert len(repeats.sample) / len(profile.sample) == pytest.approx(1.005, abs=0.005)

    few = Fault("", "price", emptied, Reach(how_many=5))
    broken = broken_profile(profile, few, engine, rng)
    assert broken.sample.table == profile.sample.table
    key = next(key for key in profile.totals if key.startswith('["price", "Missing"'))
    assert (broken.totals[key] - profile.totals[key])[0].tolist() == [0, -5, 5]
    assert not broken_profile(profile, replace(few, change=multiplied_by(1)), engine, rng)
