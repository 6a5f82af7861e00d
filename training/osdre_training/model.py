"""A trained model in torch and NumPy: what the exported graph has to reproduce."""

from dataclasses import dataclass

import numpy as np
import torch

from osdre.arrays import Arrays, Floats, flatten
from osdre_training.base import Base
from osdre_training.encoding import Encoding
from osdre_training.network import Network


@dataclass(frozen=True)
class Model:
    encoding: Encoding
    network: Network
    """On the CPU, and without gradients."""
    base: Base | None = None
    log_normaliser: float = 0.0
    """log E_base[r], which is 0 for an exact ratio."""

    def outputs(self, values: Floats) -> dict[str, Floats]:
        encoded = self.encoding(values)
        coefficients = self.network(torch.from_numpy(encoded))
        log_ratio = (coefficients @ self.network.frame.g_bar()).numpy()
        outputs = {"log_ratio": log_ratio, "coefficients": coefficients.numpy(), "encoded": encoded}
        if self.base is not None:
            base = self.base.log_density(self.encoding, values)
            outputs["log_density"] = base + log_ratio - self.log_normaliser
        return outputs

    def arrays(self) -> Arrays:
        frame = self.network.frame
        arrays = flatten(self.encoding, "encoding")
        for name, tensor in self.network.state_dict().items():
            arrays[f"network/{name.replace('.', '/')}"] = tensor.numpy()
        arrays["frame/centres"] = frame.centres.numpy()
        arrays["frame/widths"] = frame.widths.numpy()
        arrays["frame/g_bar"] = frame.g_bar().numpy()
        if self.base is not None:
            arrays |= flatten(self.base, "base")
            arrays["base/log_normaliser"] = np.asarray(self.log_normaliser)
        return arrays
