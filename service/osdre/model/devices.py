"""Where a graph runs: ONNX Runtime on the CPU, or on a GPU with no way back to the CPU."""

import ctypes
import io
import logging
import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import cache
from typing import Any, Literal

import numpy as np

from osdre.arrays import Floats
from osdre.errors import BundleError, OsdreError
from osdre.example import BUNDLE, ROW

# ONNX Runtime reads this once, as it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

logger = logging.getLogger("osdre")

Device = Literal["cpu", "cuda"]
Runner = Callable[[list[str], Floats], list[Floats]]
"""From the names of outputs and a C-contiguous float64 matrix. Threads may share one."""

INPUT = "rows"

_CPU = "CPUExecutionProvider"
_CUDA = "CUDAExecutionProvider"
_TOLERANCE = 1e-3
"""Float32 sums in another order differ by far less."""


def choose(asked: Literal["auto", "cpu", "cuda"]) -> Device:
    """The device to serve on. A GPU counts only once it has scored rows as the CPU does."""
    if asked == "cpu":
        return "cpu"
    obstacle = _cuda_obstacle()
    if obstacle is None:
        if asked == "auto":
            logger.info("Chose the GPU, since a trial model ran on ONNX Runtime's CUDA provider")
        return "cuda"
    if asked == "cuda":
        raise OsdreError(f"cannot run on cuda: {obstacle}", code="no_gpu")
    logger.info("Chose the CPU, since %s", obstacle)
    return "cpu"


def open_runner(graph: bytes, device: Device) -> Runner:
    try:
        session = _cuda_session(graph) if device == "cuda" else _cpu_session(graph)
    except Exception as error:  # its errors share no narrower base
        where = " on cuda" if device == "cuda" else ""
        raise BundleError(f"ONNX Runtime cannot load model.onnx{where}: {error}") from error
    return _bound_runner(session) if device == "cuda" else _cpu_runner(session)


def _options() -> Any:
    """No threads of its own: callers spread the work, and spinning would take their cores."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return options


def _cpu_session(graph: bytes) -> Any:
    return onnxruntime.InferenceSession(graph, _options(), [_CPU], enable_fallback=False)


def _cuda_session(graph: bytes) -> Any:
    """Left to itself, ONNX Runtime falls back to the CPU by the node, at load and at run."""
    _preload()
    options = _options()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    # TF32 keeps only 10 bits of each factor, and a score should not depend on the device.
    providers = [(_CUDA, {"use_tf32": "0"})]
    session = onnxruntime.InferenceSession(graph, options, providers, enable_fallback=False)
    if _CUDA not in session.get_providers():
        raise RuntimeError("the CUDA provider did not load")
    session.disable_fallback()  # older versions ignore `enable_fallback`
    return session


def _cpu_runner(session: Any) -> Runner:
    def run(outputs: list[str], values: Floats) -> list[Floats]:
        results: list[Floats] = session.run(outputs, {INPUT: values})
        return results

    return run


def _bound_runner(session: Any) -> Runner:
    """One copy of the rows to the device, and one copy back of each output that was named."""

    def run(outputs: list[str], values: Floats) -> list[Floats]:
        binding = session.io_binding()  # one for each call, since threads may not share one
        binding.bind_cpu_input(INPUT, values)
        for name in outputs:
            binding.bind_output(name, "cpu")
        session.run_with_iobinding(binding)
        results: list[Floats] = binding.copy_outputs_to_cpu()
        return results

    return run


def _cuda_obstacle() -> str | None:
    """Why the example model does not run rightly on a GPU, if it does not."""
    if _CUDA not in onnxruntime.get_available_providers():
        return (
            "this build of ONNX Runtime has no CUDA provider; "
            "`scripts/install --gpu` puts onnxruntime-gpu in its place"
        )
    if fault := _driver_fault():
        return fault
    graph = (BUNDLE / "model.onnx").read_bytes()
    rows = np.eye(len(ROW))
    (expected,) = open_runner(graph, "cpu")(["log_ratio"], rows)
    try:
        (got,) = _bound_runner(_cuda_session(graph))(["log_ratio"], rows)
    except Exception as error:
        # For a missing library it blames the graph's nodes, and only logs the real cause.
        return f"ONNX Runtime's CUDA provider does not work: {_preload() or error}"
    if not np.allclose(got, expected, rtol=_TOLERANCE, atol=_TOLERANCE):
        return f"a trial model scored {got} on the GPU and {expected} on the CPU"
    return None


def _driver_fault() -> str | None:
    """Asked first, since a container without a GPU fails inside ONNX Runtime far less clearly."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError as error:
        return f"the NVIDIA driver does not load ({error}); install it, or lend the container a GPU"
    if status := driver.cuInit(0):
        text = ctypes.c_char_p()
        driver.cuGetErrorString(status, ctypes.byref(text))
        cause = text.value.decode() if text.value else f"error {status}"
        return f"the NVIDIA driver offers no GPU ({cause})"
    return None


@cache
def _preload() -> str:
    """Load CUDA's libraries from NVIDIA's wheels, and name those that failed.

    ONNX Runtime prints the failures to standard output, where the commands put their results.
    """
    with redirect_stdout(io.StringIO()) as printed:
        if hasattr(onnxruntime, "preload_dlls"):  # since 1.21
            onnxruntime.preload_dlls()
    return "; ".join(line for line in printed.getvalue().splitlines() if line.startswith("Failed"))
