import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import osdre
from osdre import example
from osdre.engines.registry import Registry
from osdre.model.bundle import Bundle
from tests.processes import serving, wait_for


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(example.BUNDLE, tmp_path / "m")
    return tmp_path


def test_no_request_fails_while_a_model_is_replaced(folder, models):
    done, seen = threading.Event(), set()
    with serving("serve", "--models", folder) as server, ThreadPoolExecutor(1) as pool:

        def ask():
            client = osdre.Client(server.url, retry_seconds=0)
            while not done.is_set():
                seen.add(client.score("m", [example.ROW]).numerator)

        asking = pool.submit(ask)
        try:
            wait_for(lambda: seen)
            (folder / "m/model.onnx").write_bytes(b"half copied")
            wait_for(lambda: server.http.get("/v1/models").json()["broken"])
            Bundle.load(models / "pair").save(folder / "m")
            wait_for(lambda: "target" in seen or asking.done())
        finally:
            done.set()
        asking.result()
        assert seen == {"reference", "target"}
        assert not server.http.get("/v1/models").json()["broken"]


def test_models_come_and_go_with_their_folders(folder):
    registry = Registry(folder)
    registry.load()
    first = registry["m"]
    (folder / "m").rename(folder / "new")
    registry.load()
    assert registry["m"] is first
    assert registry["new"].bundle.version == first.bundle.version
    registry.load()
    assert list(registry.models) == ["new"]


def test_models_outlive_a_lost_folder(folder, caplog):
    registry = Registry(folder)
    registry.load()
    shutil.rmtree(folder)
    for _ in range(3):
        registry.load()
    assert list(registry.models) == ["m"]
    assert caplog.text.count("without their folder") == 1
