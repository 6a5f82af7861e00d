"""The choices that a user makes about training, checked before any work starts."""

from collections.abc import Collection
from dataclasses import dataclass
from numbers import Integral

import torch
from pydantic import JsonValue

from osdre.errors import InputError
from osdre_training.method.kernels import KERNELS
from osdre_training.method.objectives import OBJECTIVES
from osdre_training.method.paths import PATHS

_MAX_SEED = 2**63 - 1


@dataclass(frozen=True)
class Settings:
    """The user's choices for one run of training, checked as they are made."""

    seed: int
    kernel: str
    path: str
    objective: str
    device: str
    steps: int | None

    def __post_init__(self) -> None:
        _check_choice("kernel", self.kernel, KERNELS)
        _check_choice("path", self.path, PATHS)
        _check_choice("objective", self.objective, OBJECTIVES)
        _check_choice("device", self.device, ("auto", "cpu", "cuda"))
        if not _is_whole(self.seed) or not 0 <= self.seed <= _MAX_SEED:
            raise InputError(f"seed is {self.seed!r}; give a whole number from 0 to {_MAX_SEED}")
        if self.steps is not None and (not _is_whole(self.steps) or self.steps < 1):
            raise InputError(f"steps is {self.steps!r}; give a whole number of at least 1")
        if self.device == "cuda" and (fault := _gpu_fault()):
            raise InputError(f'device is "cuda", but {fault}; choose "cpu" or "auto"')

    @property
    def torch_device(self) -> torch.device:
        return torch.device("cuda" if self.device != "cpu" and not _gpu_fault() else "cpu")

    def record(self, steps: int, best_step: int) -> dict[str, JsonValue]:
        """What the manifest says about a run."""
        return {
            "seed": int(self.seed),
            "kernel": self.kernel,
            "path": self.path,
            "objective": self.objective,
            "device": self.torch_device.type,
            "steps": steps,
            "best_step": best_step,
        }


def path_for(objective: str, path: str | None, pair: bool) -> str:
    """The path that was asked for, or else the one that suits the objective."""
    _check_choice("objective", objective, OBJECTIVES)
    noisy = OBJECTIVES[objective].needs_noise and pair
    if path is None:
        return "bridge" if noisy else "rotation"
    _check_choice("path", path, PATHS)
    if noisy and not PATHS[path].is_noisy:
        raise InputError(
            f'between two tables the objective "{objective}" needs a path with noise, which '
            f'"{path}" lacks; choose the path "bridge"'
        )
    return path


def _is_whole(value: object) -> bool:
    return isinstance(value, Integral)


def _gpu_fault() -> str | None:
    """A GPU is available to torch even if its build has no kernels for it, so one is run."""
    if not torch.cuda.is_available():
        return "torch finds no GPU"
    try:
        torch.ones(2, device="cuda").exp().sum().item()
    except (RuntimeError, AssertionError) as error:
        return f"torch cannot use the GPU ({str(error).splitlines()[0]})"
    return None


def _check_choice(setting: str, value: str, choices: Collection[str]) -> None:
    if value not in list(choices):
        raise InputError(f'there is no {setting} "{value}"; choose one of {", ".join(choices)}')
