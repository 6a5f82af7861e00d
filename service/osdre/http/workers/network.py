"""What a worker is sent of a model. The reference's rows are most of a bundle, and stay behind."""

import io
from dataclasses import dataclass
from typing import Self

import numpy as np

from osdre.engines.engine import Engine
from osdre.model.bundle import ARRAYS, GRAPH, LEFT_OUT, Bundle
from osdre.model.devices import Device
from osdre.model.manifest import Manifest
from osdre.model.percentiles import Percentiles
from osdre.model.reference_rows import ReferenceRows

_WARMING_ROWS = 100


@dataclass(frozen=True)
class Network:
    """All that scoring needs of an engine. It comes from memory, as the folder may have changed."""

    bundle: Bundle
    """Of the reference, it has only a few rows to warm up with."""
    percentiles: Percentiles | None
    device: Device

    @classmethod
    def of(cls, engine: Engine) -> Self:
        whole, reference = engine.bundle, engine.reference
        arrays = ReferenceRows(reference.values[:_WARMING_ROWS], reference.seen).arrays()
        if whole.graph_has_outlier_score:
            arrays[LEFT_OUT] = np.empty(0)
        np.savez(packed := io.BytesIO(), allow_pickle=False, **arrays)
        # A copy, without the caches that other threads may fill while it is pickled.
        manifest = Manifest.model_validate(whole.manifest.model_dump(mode="json"))
        files = {GRAPH: whole.graph, ARRAYS: packed.getvalue()}
        percentiles = None if manifest.kind == "pair" else engine.percentiles
        return cls(Bundle(manifest, whole.version, files, old_keys={}), percentiles, engine.device)

    def open(self) -> Engine:
        """An engine that is warm, and is fit only for scoring."""
        engine = Engine(self.bundle, self.device, threads=1)
        if self.percentiles:
            engine.percentiles = self.percentiles
        engine.score(engine.reference.rows)
        return engine
