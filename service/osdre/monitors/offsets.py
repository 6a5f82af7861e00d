"""Whether a batch of messages follows on from those that a monitor has."""

from osdre.errors import MovedError, TooLargeError
from osdre.monitors.state import State
from osdre.schemas.offsets import MAX_PARTITIONS, MAX_TOPICS, Offsets, Progress


def advanced(state: State, progress: Progress) -> Offsets:
    """The topic's offsets once the batch is in."""
    stored = state.offsets.get(progress.topic, Offsets())
    if any(stored.next.get(number) != known for number, (known, _) in progress.moves.items()):
        raise MovedError("the monitor is at other offsets of this topic; read on from those")
    after = stored.next | {number: new for number, (_, new) in progress.moves.items()}
    if len({*state.offsets, progress.topic}) > MAX_TOPICS or len(after) > MAX_PARTITIONS:
        raise TooLargeError(
            f"a monitor reads up to {MAX_TOPICS} topics, of {MAX_PARTITIONS:,} partitions each"
        )
    last, history = stored.last | progress.last, stored.history | progress.history
    positions = {
        number: each for number, each in stored.positions.items() if number not in progress.moves
    }
    for number in progress.positions.keys() & progress.moves.keys():
        positions[number] = progress.positions[number]
    if progress.last:
        # While rows go on coming, a partition that is stuck must not keep them all a replay.
        for number, position in positions.items():
            if position.offset >= history.get(number, 0):
                history.pop(number, None)
    if progress.is_remade:
        last = {number: each for number, each in last.items() if number not in progress.moves}
        history = {}
    return Offsets(
        next=after,
        skipped=stored.skipped + progress.skipped,
        lost=stored.lost + progress.lost,
        last=last,
        history={number: end for number, end in history.items() if after.get(number, 0) < end},
        positions=positions,
    )


def is_history(state: State, progress: Progress) -> bool:
    """Whether a batch has messages that the topic held already when it was first read."""
    return bool(state.offsets.get(progress.topic, Offsets()).history)
