"""How consumers that share a topic keep pace, with no broker and no service."""

import math
import time
from types import SimpleNamespace

import numpy as np
import pytest

from osdre.errors import UnreachableError
from osdre.kafka.merge import MAX_BATCH_ROWS, Merge
from osdre.kafka.peers import Peers, position
from osdre.monitors.offsets import advanced
from osdre.profiles.periods import Periods
from osdre.schemas.offsets import Fingerprint, Offsets, Position, Progress
from tests.kafka.test_merge import add

PERIODS, WAIT = Periods(100), 5


def holding(times, *, is_at_end=True, now=0):
    """A consumer's partition 0, with rows of those times."""
    merge = Merge({0: 0}, WAIT, -math.inf)
    add(merge, 0, times, now)
    merge.partitions[0].is_at_end = is_at_end
    return merge


def released(merge, peers, stored, now):
    peers.follow(stored, merge, now)
    return [row.time for row in merge.take(now, peers.bounds).rows]


def after(stored, **progress):
    return advanced(SimpleNamespace(offsets={"t": stored}), Progress(topic="t", **progress))


@pytest.mark.parametrize("seed", range(20))
def test_no_period_begins_before_the_last_is_whole_however_consumers_lag_and_restart(seed):
    rng = np.random.default_rng(seed)
    times = np.sort(np.r_[rng.uniform(0, 1000, 400), rng.uniform(2000, 2500, 200)])
    owners = rng.choice(6, len(times), p=[0.5, 0.3, 0.15, 0.04, 0.01, 0])
    topic = [times[owners == number].tolist() for number in range(6)]
    stored, sent = Offsets(next=dict.fromkeys(range(6), 0)), []

    def start(own, now):
        others = set(range(6)) - set(own)
        peers = Peers(others, lambda numbers: {n: len(topic[n]) for n in numbers}, WAIT)
        return Merge({number: stored.next[number] for number in own}, WAIT, now), peers

    for now in range(3000):
        if now % 150 == 0:
            consumers = [start(own, now) for own in rng.permutation(6).reshape(3, 2).tolist()]
        merge, peers = consumers[rng.choice(3, p=[0.7, 0.2, 0.1])]
        for number, partition in merge.partitions.items():
            if unread := topic[number][partition.next :][: rng.integers(30)]:
                add(merge, number, unread, now)
            if partition.next == len(topic[number]) and not partition.is_at_end:
                partition.reach_end(partition.next, now)
        peers.follow(stored, merge, now)
        taken = merge.take(now, peers.bounds)
        sent += [row.time for row in taken.rows]
        stored = after(
            stored,
            moves={number: (stored.next[number], at) for number, at in taken.next.items()},
            positions={n: position(each, PERIODS) for n, each in merge.partitions.items()},
        )
    assert sorted(sent) == times.tolist()
    assert (np.diff(PERIODS.numbers(np.array(sent))) >= 0).all()


def test_others_may_go_to_the_end_of_the_period_and_in_a_backlog_only_a_batch_ahead():
    def until(merge):
        return position(merge.partitions[0], PERIODS).until

    assert 199.999 < until(holding([110.0, 120.0, 250.0])) < 200
    assert until(holding([110.0, 120.0], is_at_end=False)) == 120
    assert until(holding(np.linspace(100, 200, 4 * MAX_BATCH_ROWS))) == pytest.approx(125, abs=0.1)
    assert until(holding([math.nan])) is until(Merge({0: 0}, WAIT, 0)) is None


def test_a_last_row_from_the_future_does_not_set_the_others_free():
    merge = holding([4e9])
    assert merge.take(math.inf).rows
    assert position(merge.partitions[0], PERIODS).until <= time.time() + PERIODS.seconds


def test_an_idle_partition_holds_rows_only_for_a_while_and_again_once_it_has_a_backlog():
    ends, stored = {1: 7}, Offsets(next={0: 0, 1: 7})
    merge, peers = holding([500.0]), Peers([1], lambda _: ends, WAIT)
    assert [released(merge, peers, stored, now) for now in (0, 4, 5)] == [[], [], [500]]
    add(merge, 0, [600.0], now=6)
    merge.partitions[0].reach_end(2, 6)
    assert released(merge, peers, stored, 6) == [600]

    ends[1] = 1000
    add(merge, 0, [700.0], now=900)
    merge.partitions[0].reach_end(3, 900)
    assert [released(merge, peers, stored, now) for now in (900, 9000)] == [[], []]


def test_a_busy_partition_whose_clock_is_behind_holds_rows_only_for_a_while():
    merge, ends = holding([5000.0]), {}
    peers, sent = Peers([1], lambda _: ends, WAIT), []
    for now in range(8):
        ends[1] = 10 * now + 10
        stored = Offsets(next={0: 0, 1: 10 * now}, positions={1: Position(10 * now, 99.0)})
        sent.append(released(merge, peers, stored, now))
    assert sent.index([5000]) == WAIT + 1


def test_an_end_that_a_broker_has_cut_off_is_not_waited_for():
    ends, stored = {1: 20}, Offsets(next={0: 0, 1: 7})
    merge, peers = holding([500.0]), Peers([1], lambda _: ends, WAIT)
    assert released(merge, peers, stored, 10) == []
    ends[1] = 7
    assert released(merge, peers, stored, 20) == [500]


def test_rows_wait_while_kafka_cannot_say_where_a_partition_ends():
    def fail(_):
        raise UnreachableError("no answer")

    assert released(holding([500.0]), Peers([1], fail, WAIT), Offsets(next={1: 0}), 100) == []


def test_a_partition_that_is_stuck_holds_no_one_and_ends_its_replay_only_once_rows_come():
    stored = Offsets(next={0: 0, 1: 0}, history={1: 30})
    stored = after(stored, moves={1: (0, 0)}, positions={1: Position(30, None)})
    merge, peers = holding([500.0]), Peers([1], lambda _: {1: 30}, WAIT)
    assert (released(merge, peers, stored, WAIT), stored.history) == ([500], {1: 30})
    assert after(stored, moves={0: (0, 1)}, last={0: Fingerprint(0, 0)}).history == {}


def test_a_partition_that_is_moved_back_loses_its_position():
    stored = Offsets(next={0: 9, 1: 9}, positions=dict.fromkeys(range(2), Position(9, 50.0)))
    assert list(after(stored, moves={0: (9, 0)}, is_remade=True).positions) == [1]
