"""Spools, and the processes that share them."""

import re
import stat
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

import osdre
from tests.logger.orders import HANG, LOSE_ANSWER, orders, proxy_to, stored_ids
from tests.processes import wait_for

PRELUDE = """
import os, sys, time, osdre
log = osdre.Logger(sys.argv[1], sys.argv[2], spool=sys.argv[3] or None)
type(log._pipeline).close.__defaults__ = (60,)  # for a busy machine
def record(*ids):
    for id in ids:
        log.record({"id": id, "amount": 50.5, "risk": 0.5})
"""


def application(program, url, monitor, spool=""):
    command = [sys.executable, "-c", PRELUDE + program, url, monitor, str(spool)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def output(*arguments):
    with application(*arguments) as process:
        printed, _ = process.communicate(timeout=60)
    assert process.returncode == 0
    return printed


def adopt(url, monitor, spool):
    with osdre.Logger(url, monitor, spool=spool) as log:
        assert log.flush(30)
    return log


def batches(spool):
    return sorted(Path(spool).glob("*/*"))


def test_a_killed_application_loses_and_repeats_nothing(server, client, monitor, tmp_path):
    faults = iter([LOSE_ANSWER])
    program = "record(1); input(); record(2, 3); input()"
    with proxy_to(server, lambda body: next(faults, HANG)) as proxy:
        with application(program, proxy.url, monitor, tmp_path) as process:
            wait_for(lambda: client.monitor(monitor).rows_seen)
            print(file=process.stdin, flush=True)
            wait_for(lambda: any(b'"id":3' in x.read_bytes() for x in batches(tmp_path)))
            process.kill()
        assert stored_ids(client, monitor) == [1]
        with batches(tmp_path)[-1].open("ab") as file:
            file.write(b'{"id": 4, "amo')
        proxy.fault = lambda body: None
        adopt(proxy.url, "another monitor", tmp_path)
        assert adopt(proxy.url, monitor, tmp_path).dropped == 0
    assert (stored_ids(client, monitor), batches(tmp_path)) == ([1, 2, 3], [])


def test_two_services_share_a_spool_and_get_only_their_own(
    server, client, monitor, tmp_path, caplog, monkeypatch
):
    monkeypatch.setattr("osdre.logger.spool._STRANDED_SECONDS", 0)
    with proxy_to(server, lambda body: 503) as staging:
        log = osdre.Logger(staging.url, monitor, spool=tmp_path)
        log.record(*orders([1]))
        log.close(0)
    (batch,) = batches(tmp_path)
    adopt(server.url, monitor, tmp_path)
    assert (stored_ids(client, monitor), batches(tmp_path)) == ([], [batch])
    batch.parent.rename(wait_for(lambda: re.search("move them to (.*)", caplog.text))[1])
    adopt(server.url.replace("//", "//user:password@") + "/", monitor, tmp_path)
    assert stored_ids(client, monitor) == [1]


def test_a_flush_waits_for_its_batch_in_another_loggers_hands(
    server, client, monitor, tmp_path, monkeypatch
):
    monkeypatch.setattr("osdre.logger.spool._address", lambda url: "one service")
    with proxy_to(server, lambda body: 503) as down, proxy_to(server, lambda body: HANG) as stuck:
        first, second = (osdre.Logger(x.url, monitor, spool=tmp_path) for x in (down, stuck))
        first.record(*orders([1]))
        wait_for(lambda: not first.flush(0.05) and stuck.requests)
        down.fault = lambda body: None
        assert not first.flush(0.2)
        second.close(0)
        stuck.closing.set()
        assert first.flush(30)
        first.close()
    assert stored_ids(client, monitor) == [1]


def test_a_full_spool_drops_the_oldest_and_is_private(server, client, monitor, tmp_path):
    spool = tmp_path / "spool"
    with proxy_to(server, lambda body: 503) as proxy:
        log = osdre.Logger(proxy.url, monitor, spool=spool, spool_bytes=40_000, api_key="sesame")
        for order in orders(range(2000)):
            log.record(order)
        log.close(0)
        content = b"".join(path.read_bytes() for path in batches(spool))
        modes = {stat.S_IMODE(x.stat().st_mode) for x in [spool, *spool.rglob("*")]}
        proxy.fault = lambda body: None
        adopt(proxy.url, monitor, spool)
    assert 30_000 < len(content) <= 40_000
    assert b"sesame" not in content
    assert modes == {0o700, 0o600}
    stored = stored_ids(client, monitor)
    assert len(stored) + log.dropped == 2000
    assert stored[-300:] == list(range(1700, 2000))


def test_a_spool_that_cannot_be_made_falls_back_on_memory(
    server, client, monitor, tmp_path, caplog
):
    (tmp_path / "file").touch()
    with osdre.Logger(server.url, monitor, spool=tmp_path / "file/spool") as log:
        log.record(*orders([1]))
    assert (log.dropped, stored_ids(client, monitor)) == (0, [1])
    assert "the spool cannot be written" in caplog.text


def test_a_disk_that_fills_inside_a_line_loses_nothing(server, client, monitor, tmp_path):
    program = """
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
record(*range(100))
"""
    output(program, server.url, monitor, tmp_path)
    assert stored_ids(client, monitor) == list(range(100))


@pytest.mark.parametrize("has_spool", [False, True])
def test_forks_send_their_own_records_as_they_exit(server, client, monitor, tmp_path, has_spool):
    program = """
import multiprocessing
record(0); time.sleep(0.2); record(1)
if not (pid := os.fork()):
    record(2); sys.exit()
child = multiprocessing.get_context("fork").Process(target=record, args=(3,))
child.start(); child.join(); os.waitpid(pid, 0)
record(4)
"""
    output(program, server.url, monitor, tmp_path if has_spool else "")
    assert sorted(stored_ids(client, monitor)) == [0, 1, 2, 3, 4]


def test_a_logger_loads_no_numerical_library(server, client, monitor, tmp_path):
    program = """
import decimal
log.record({"id": 1, "amount": decimal.Decimal("1.5"), "risk": 0.5}); log.close()
assert {"Client", "compare"} <= {*dir(osdre)}
print(*{"scipy", "onnxruntime", "numpy", "pyarrow", "pandas"} & {*sys.modules})
"""
    assert output(program, server.url, monitor, tmp_path) == "\n"
    assert stored_ids(client, monitor) == [1]


WSGI = """
import os, osdre
log = osdre.Logger(os.environ["URL"], os.environ["MONITOR"], spool=os.environ["SPOOL"])
type(log._pipeline).close.__defaults__ = (25,)  # for a busy machine
log.record({"id": -os.getpid(), "amount": 1.5, "risk": 0.5})
def app(request, respond):
    log.record({"id": request["QUERY_STRING"], "amount": 1.5, "risk": 0.5})
    respond("200 OK", [])
    return []
"""


@pytest.mark.parametrize("options", [[], ["--preload"]])
def test_gunicorns_workers_log_each_request_once(
    server, client, monitor, tmp_path, monkeypatch, options
):
    (tmp_path / "shop.py").write_text(WSGI)
    for key, value in {"URL": server.url, "MONITOR": monitor, "SPOOL": tmp_path / "spool"}.items():
        monkeypatch.setenv(key, str(value))
    monkeypatch.setenv("HOME", str(tmp_path))
    socket = tmp_path / "socket"
    command = ["gunicorn", "-w2", f"-bunix:{socket}", f"--pythonpath={tmp_path}", *options]
    with subprocess.Popen([sys.executable, "-m", *command, "shop:app"]) as gunicorn:
        try:
            loads = 1 if options else 2
            wait_for(lambda: socket.exists() and client.monitor(monitor).rows_seen == loads)
            with httpx.Client(transport=httpx.HTTPTransport(uds=str(socket))) as http:
                for id in range(40):
                    http.get(f"http://localhost/?{id}").raise_for_status()
        finally:
            gunicorn.terminate()
    assert sorted(stored_ids(client, monitor))[loads:] == list(range(40))
