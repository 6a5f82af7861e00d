"""A trained model in torch and NumPy: what the exported graph has to reproduce."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from osdre.arrays import Arrays, Floats
from osdre.model.bundle import Bundle
from osdre_training.data.base import Base
from osdre_training.data.encoding import Encoding
from osdre_training.method.kernels import KERNELS
from osdre_training.method.network import Network
from osdre_training.outliers.score import OutlierScore
from osdre_training.train.named_arrays import flatten, restore


@dataclass(frozen=True)
class Model:
    """A trained network, with the encoding and the base that turn a table's rows into scores."""

    encoding: Encoding
    network: Network
    """On the CPU, and without gradients."""
    base: Base | None = None
    log_normaliser: float = 0.0
    """log E_base[r], which is 0 for an exact ratio."""
    outliers: OutlierScore | None = None
    """Without it, as in a table with no numbers, the outlier score is −log_density."""

    @classmethod
    def of(cls, bundle: Bundle) -> Self:
        """Undo `arrays`."""
        arrays, kernel = bundle.arrays, KERNELS[str(bundle.manifest.settings["kernel"])]
        encoding = restore(Encoding, arrays, "encoding")
        network = Network.restore(len(encoding.numbers), len(encoding.owners), kernel, arrays)
        if bundle.manifest.kind == "pair":
            return cls(encoding, network)
        base = restore(Base, arrays, "base")
        has_outliers = "outliers/excess_weight" in arrays
        outliers = restore(OutlierScore, arrays, "outliers") if has_outliers else None
        return cls(encoding, network, base, restore(float, arrays, "base/log_normaliser"), outliers)

    def outputs(self, values: Floats) -> dict[str, Floats]:
        encoded = self.encoding(values)
        coefficients = self.network(torch.from_numpy(encoded))
        log_ratio = (coefficients @ self.network.frame.g_bar()).numpy()
        outputs = {"log_ratio": log_ratio, "coefficients": coefficients.numpy(), "encoded": encoded}
        if self.base is not None:
            base = self.base.log_density(self.encoding, values)
            log_density = base + log_ratio - self.log_normaliser
            outputs |= {"log_density": log_density, "outlier_score": -log_density}
            if self.outliers is not None:
                remoteness = self.outliers.extent(values[:, self.encoding.numbers])
                outputs["outlier_score"] = self.outliers(log_density, remoteness)
        return outputs

    def arrays(self) -> Arrays:
        frame = self.network.frame
        arrays = flatten(self.encoding, "encoding") | self.network.arrays()
        arrays["frame/centres"] = frame.centres.numpy()
        arrays["frame/widths"] = frame.widths.numpy()
        arrays["frame/g_bar"] = frame.g_bar().numpy()
        if self.base is not None:
            arrays |= flatten(self.base, "base")
            arrays["base/log_normaliser"] = np.asarray(self.log_normaliser)
        if self.outliers is not None:
            arrays |= flatten(self.outliers, "outliers")
        return arrays
