"""Train a network to tell joint rows from shuffled ones, and value it on other rows."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from osdre.arrays import Ints
from osdre_training.data.encoding import Encoding
from osdre_training.data.sources import Ties
from osdre_training.method.kernels import KERNELS
from osdre_training.method.network import Network, Shape
from osdre_training.method.objectives import Objective, TimeScoreMatching
from osdre_training.method.pairs import Pairs
from osdre_training.method.paths import PATHS
from osdre_training.mutual_information.divergence import along_path, lower_bound
from osdre_training.mutual_information.groups import Groups
from osdre_training.mutual_information.interval import BATCHES, Estimate
from osdre_training.mutual_information.shuffles import JointSource, ShuffledSource
from osdre_training.mutual_information.split import Split
from osdre_training.train.optimise import Loss, Schedule, optimise
from osdre_training.train.run import own_torch_state, progress_bar
from osdre_training.train.settings import Settings

_Ends = tuple[ShuffledSource, JointSource]

_PATH_PAIRS = 256
"""For each step of the second round. The noise of smaller batches leaves large figures low."""
_CLASSIFIER_PAIRS = 512
_CLASSIFIER_WEIGHT = 50.0
"""Against the penalty on features, which at its usual strength blurs the edges of a support."""
_PROBED_PAIRS, _VALUED_PAIRS = 100_000, 500_000
"""Shuffled rows to see whether the ends overlap, and for the figure: enough for about 6 nats."""
_MAX_STEPS = 2000
"""Of one round, of which an estimate takes several."""
_LESS = 4
"""A brief training has one part in this many."""
_LEARNING_EXPONENT = 0.25
"""The shortfall is taken to fall as rows and steps to this power. Smooth dependence is learned
faster, and an upper end must allow for the rest."""


class _NoTimeScore(Objective):
    """Leaves a loss with its logistic term alone."""

    def __call__(self, network: Network, pairs: Pairs, generator: torch.Generator) -> Tensor:
        return torch.zeros(1)


def dependence(groups: Groups, split: Split, settings: Settings, progress: bool) -> Estimate:
    """The network's figure. Between two columns other estimators do better, so it trains less."""
    return _train(groups, split, settings, _steps(groups, split, settings), progress)


def still_to_learn(
    estimate: Estimate, groups: Groups, split: Split, settings: Settings, progress: bool
) -> float:
    """The rest of the learning curve, from a second training with fewer rows and steps."""
    stretches = np.array_split(split.trained, _LESS * BATCHES)
    fewer = replace(split, trained=np.concatenate(stretches[::_LESS]))
    steps = math.ceil(_steps(groups, split, settings) / _LESS)
    gain = estimate.nats - _train(groups, fewer, settings, steps, progress).nats
    return max(gain, 0.0) / (math.pow(_LESS, _LEARNING_EXPONENT) - 1)


def _steps(groups: Groups, split: Split, settings: Settings) -> int:
    usual = Schedule.of(len(split.trained), _MAX_STEPS).steps
    return min(usual // _LESS if len(groups.in_y) == 2 else usual, int(settings.steps or usual))


@own_torch_state()
def _train(
    groups: Groups, split: Split, settings: Settings, steps: int, progress: bool
) -> Estimate:
    """Waves find a support's sharp edges, and on smooth dependence only add noise. Either fault
    lowers the figure, so both are tried, unless the edges are left to the neighbours of a pair."""
    is_pair, groups = len(groups.in_y) == 2, groups.with_levels()
    generator = torch.Generator().manual_seed(int(settings.seed))
    encoding = Encoding.fit(groups.schema, [groups.values])
    ties, owners = Ties(encoding, groups.values), torch.from_numpy(encoding.owners)
    in_y = torch.from_numpy(groups.in_y[np.r_[encoding.numbers, encoding.indicator_columns]])

    def ends(rows: Ints) -> _Ends:
        joint = JointSource(groups.values[rows], encoding, ties, generator.device, smooth=False)
        return ShuffledSource(joint, in_y), joint

    second = Schedule.of(len(split.trained), steps)
    rounds = replace(second, steps=math.ceil(second.steps / 2)), second
    loss = Loss(TimeScoreMatching(normal_start=False), PATHS[settings.path], owners)
    numbers, kernel = len(encoding.numbers), KERNELS[settings.kernel]
    parts = [ends(rows) for rows in (split.trained, split.checked, split.valued)]
    sharper = Shape() if is_pair else Shape.for_density(numbers, len(split.trained))
    shapes = dict.fromkeys([Shape(), sharper])
    networks = (Network(numbers, len(owners), kernel, shape, generator) for shape in shapes)
    with progress_bar(len(shapes) * sum(each.steps for each in rounds), progress) as advance:
        estimates = [_estimate(net, loss, parts, rounds, generator, advance) for net in networks]
    return max(estimates, key=lambda estimate: estimate.nats)


def _estimate(
    network: Network,
    loss: Loss,
    parts: Sequence[_Ends],
    rounds: tuple[Schedule, Schedule],
    generator: torch.Generator,
    advance: Callable[[], None],
) -> Estimate:
    """Two rounds of training. The first, half as long, crosses between the ends along the path.

    If the ends overlap, the second sharpens the log-ratio as a classifier. If not, a classifier
    has nothing left to learn from, and the second round stays on the path.
    """
    (training, checking, (shuffled, joint)), (first, second) = parts, rounds
    untrained = copy.deepcopy(network)
    crossed, _ = optimise(network, loss, training, checking, first, generator, advance)
    seen = training[1].sample(generator).exact
    probe, overlap = lower_bound(crossed, seen, shuffled, generator, _PROBED_PAIRS)
    loss = _as_classifier(loss) if overlap else replace(loss, pairs=_PATH_PAIRS)
    # A round that found nothing has switched every feature off, and no gradient revives them all.
    network = copy.deepcopy(crossed).requires_grad_() if probe.low > 0 else untrained
    network, _ = optimise(network, loss, training, checking, second, generator, advance)

    rows = joint.in_order(generator)
    bound, tight = lower_bound(network, rows.exact, shuffled, generator, _VALUED_PAIRS)
    if tight:
        return bound
    timed = crossed if overlap else network
    along = along_path(timed, rows.spread, shuffled, loss.path, loss.owners, generator)
    return max(bound, along, key=lambda estimate: estimate.nats)


def _as_classifier(loss: Loss) -> Loss:
    objective = _NoTimeScore(normal_start=False)
    return replace(
        loss, objective=objective, pairs=_CLASSIFIER_PAIRS, logistic_weight=_CLASSIFIER_WEIGHT
    )
