"""The choice of a device. A stand-in for the CUDA provider shows how each failure is told."""

import logging
import os
import re
from types import SimpleNamespace

import pytest

from osdre.errors import BundleError, OsdreError
from osdre.example import BUNDLE
from osdre.model import devices
from osdre.model.devices import choose, onnxruntime, open_runner
from tests.processes import run

CUDA = "CUDAExecutionProvider"
GRAPH = (BUNDLE / "model.onnx").read_bytes()
CAUSE = "has no CUDA provider|the NVIDIA driver"


@pytest.fixture
def cuda(monkeypatch):
    """A driver and a provider that work until a test says otherwise. The CPU does the sums."""
    state = SimpleNamespace(status=0, missing=None, providers=[CUDA], error=0.0, asked=None)

    class Session(onnxruntime.InferenceSession):
        def __init__(self, graph, options, providers, **others):
            if providers[0][0] == CUDA:
                state.asked = options, providers, others
                if state.missing:
                    raise RuntimeError("graph nodes are assigned to the default CPU EP")
            super().__init__(graph, None, ["CPUExecutionProvider"])

        def get_providers(self):
            return state.providers

        def io_binding(self):
            binding = super().io_binding()
            copy = binding.copy_outputs_to_cpu
            binding.copy_outputs_to_cpu = lambda: [x + state.error for x in copy()]
            return binding

    def preload():
        if state.missing:
            print(f"Failed to load {state.missing}")

    driver = SimpleNamespace(cuInit=lambda _: state.status, cuGetErrorString=lambda *_: 0)
    monkeypatch.setattr(devices.ctypes, "CDLL", lambda _: driver)
    monkeypatch.setattr(devices, "_preload", devices._preload.__wrapped__)
    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA])
    monkeypatch.setattr(onnxruntime, "preload_dlls", preload)
    return state


@pytest.fixture
def log(monkeypatch, caplog):
    monkeypatch.setattr(logging.getLogger("osdre"), "propagate", True)
    caplog.set_level(logging.INFO, "osdre")
    return caplog


@pytest.fixture
def no_gpu():
    return os.environ | {"CUDA_VISIBLE_DEVICES": "", "OSDRE_PORT": "0"}


def test_serving_on_cuda_without_a_gpu_stops_with_the_cause(no_gpu, tmp_path):
    done = run("serve", "--models", BUNDLE, "--device", "cuda", env=no_gpu, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert re.search(f"cannot run on cuda: .*({CAUSE})", " ".join(done.stderr.split()))


def test_a_gpu_that_works_is_chosen(cuda, log):
    assert [choose(asked) for asked in ("auto", "cuda", "cpu")] == ["cuda", "cuda", "cpu"]
    assert "Chose the GPU" in log.text


def test_cuda_is_opened_without_tf32_or_a_way_back_to_the_cpu(cuda):
    open_runner(GRAPH, "cuda")
    options, providers, others = cuda.asked
    assert options.get_session_config_entry("session.disable_cpu_ep_fallback") == "1"
    assert providers == [(CUDA, {"use_tf32": "0"})]
    assert others == {"enable_fallback": False}


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"status": 100}, r"the NVIDIA driver offers no GPU \(error 100\)"),
        ({"missing": "libcublas.so.13"}, "Failed to load libcublas.so.13"),
        ({"providers": ["CPUExecutionProvider"]}, "the CUDA provider did not load"),
        ({"error": 0.1}, "on the GPU and .* on the CPU"),
        ({"error": float("nan")}, "on the GPU and .* on the CPU"),
    ],
)
def test_a_gpu_that_does_not_work_stops_cuda_and_is_explained_by_auto(
    cuda, log, capsys, fault, cause
):
    vars(cuda).update(fault)
    with pytest.raises(OsdreError, match=cause):
        choose("cuda")
    assert choose("auto") == "cpu"
    assert re.search(f"Chose the CPU, since .*{cause}", log.text)
    assert capsys.readouterr().out == ""


def test_a_graph_that_does_not_load_is_a_broken_bundle(serving_device):
    with pytest.raises(BundleError, match=r"cannot load model\.onnx"):
        open_runner(GRAPH[:100], serving_device)
