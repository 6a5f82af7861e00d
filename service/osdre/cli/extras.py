"""The check before a command imports torch."""

from importlib.util import find_spec

from osdre.errors import OsdreError


def require_train_extra(task: str) -> None:
    if not (find_spec("torch") and find_spec("onnx")):
        raise OsdreError(
            f"{task} needs the train extra: run `scripts/install --train` in a clone, or "
            "install osdre again as osdre[train]"
        )
