"""The KL of several columns together: of the whole table, or of one list."""

from collections.abc import Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from osdre.arrays import Bools, Floats, Ints
from osdre.drift.divergence.mixture import MixturePath
from osdre.drift.divergence.normal import Normals
from osdre.drift.features.phi import NumberFeatures
from osdre.drift.testing.calibration import Noise
from osdre.stats.linear import Estimate, Moments, Standardiser, effective_size

_NOISE_WINDOWS = 16


class JointDivergence:
    """Estimates of KL from a reference's Φ and its coordinates. Each of them tends to err low."""

    def __init__(self, phi: Floats, coordinates: Floats, smooth: Bools | None = None) -> None:
        """Normals are fitted to the `smooth` coordinates alone: they misjudge a few codes."""
        self._smooth = slice(None) if smooth is None else smooth
        self._phi, self._coordinates, self._path = phi, coordinates, MixturePath(Moments.of(phi))

    def small(self, phi: Floats) -> Estimate:
        """It is tight up to about 2 nats, and has little noise."""
        return self._path.kl(phi)

    def large(self, coordinates: Floats) -> Estimate:
        """For numbers that have moved far. It can run wild on a few rows that have not."""
        smooth = coordinates[:, self._smooth]
        return self._normals.kl(smooth) if smooth.size else Estimate(0, 0)

    def noise(self, windows: Sequence[Ints | slice]) -> Noise:
        """That of `small`, from some of the reference's windows against the rest of it."""
        draws = []
        for window in islice(windows, 0, None, -(-len(windows) // _NOISE_WINDOWS)):
            rest = self._path.reference - Moments.of(phi := self._phi[window])
            draws.append(MixturePath(rest).kl(phi).value * effective_size(len(phi), rest.rows))
        return Noise.of(np.array(draws))

    @cached_property
    def _normals(self) -> Normals:
        return Normals(np.ascontiguousarray(self._coordinates[:, self._smooth]))


class ListDivergence:
    """The KL of a list column as a whole, which can be large while no element has moved much."""

    def __init__(self, coordinates: Floats, own: Ints) -> None:
        """`own` are the list's places among the reference's `coordinates`."""
        self._own, reference = own, coordinates.take(own, axis=1)
        self._features = NumberFeatures(reference)
        raw = np.hstack(list(self._features(reference, own=True).values()))
        self._standardise = Standardiser(raw)
        self._joint = JointDivergence(self._standardise(raw), reference)

    def kl(self, coordinates: Floats) -> float:
        z = coordinates.take(self._own, axis=1)
        small = self._joint.small(self._standardise(np.hstack(list(self._features(z).values()))))
        return max(small.value, self._joint.large(z).value) if small.value > 1 else small.value
