"""With workers the service behaves as one process does, also when they die."""

import json
import os
import pickle
import shutil
import signal
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from http.client import HTTPResponse
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import osdre
from osdre import example
from osdre.engines.engine import Engine
from osdre.http.origins import Origins
from osdre.http.workers import sizing
from osdre.http.workers.heads import Heads
from osdre.http.workers.network import Network
from osdre.model.bundle import Bundle
from osdre.tables.read.formats.arrow import ARROW, write_arrow
from tests.http.test_service import metric
from tests.processes import python, serving, wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="they read /proc")

KEY, SCORE, QUEUE = "s3cret", "/v1/models/example/score", 20
BODY = json.dumps([example.ROW]).encode()
FIXTURES = Path(__file__).parents[1] / "fixtures"


def request(path=SCORE, body=BODY, method="POST", **headers):
    usual = {"Host": "localhost", "Authorization": f"Bearer {KEY}", "Content-Length": len(body)}
    headers = usual | {"Content-Type": "application/json"} | headers
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"{method} {path} HTTP/1.1\r\n{lines}\r\n".encode() + body


class Caller(socket.socket):
    """One connection, which is never opened anew."""

    def __init__(self, server):
        super().__init__()
        self.settimeout(30)
        self.connect(("127.0.0.1", server.http.base_url.port))

    def ask(self, content=None):
        self.sendall(content or request())
        return self.answer()

    def answer(self):
        with HTTPResponse(self) as response:
            response.begin()
            headers = {name: value for name, value in response.getheaders() if name != "date"}
            return response.status, headers, response.read()

    def holder(self, server):
        """The process that has the other end."""
        ends = [f"0100007F:{port:04X}" for _, port in (self.getpeername(), self.getsockname())]
        lines = map(str.split, Path("/proc/net/tcp").read_text().splitlines())
        link = next(f"socket:[{line[9]}]" for line in lines if line[1:3] == ends)
        for pid in (*server.workers(), server.process.pid):
            files = Path(f"/proc/{pid}/fd").iterdir()
            if any(os.path.realpath(file).endswith(link) for file in files):
                return pid
        return None


@contextmanager
def with_workers(folder=example.BUNDLE, **options):
    arguments = "serve", "--models", folder, "--workers", 2, "--max-queue", QUEUE
    with serving(*arguments, env={"OSDRE_API_KEY": KEY}, **options) as server:
        server.http.headers["Authorization"] = f"Bearer {KEY}"
        yield server


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workers")
    for name in ("example", "changing"):
        shutil.copytree(example.BUNDLE, folder / name)
    return folder


@pytest.fixture(scope="module")
def pooled(folder):
    with with_workers(folder) as server:
        yield server


def counts(server):
    route = "/v1/models/{model}/score"
    return np.array(
        [
            metric(server.http, "osdre_rows_scored_total", model="example"),
            metric(server.http, "osdre_http_requests_total", route=route, status="200"),
            metric(server.http, "osdre_http_request_duration_seconds_count", route=route),
        ]
    )


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def test_a_worker_answers_as_the_main_process_does(pooled, model, rng):
    table = pa.table(example.orders(50, rng))
    csv = f"{','.join(example.ROW)}\n{','.join(map(str, example.ROW.values()))}\n".encode()
    tensor = {"name": "rows", "datatype": "FP64", "shape": [1, 5], "data": [1, 1, 1, 1, 1]}
    inference = json.dumps({"id": "a", "inputs": [tensor]}).encode()
    cases = [
        (SCORE, BODY, {"Accept": "application/x-npy"}),
        (SCORE, b"[]", {}),
        (SCORE, csv, {"Content-Type": "text/csv"}),
        (SCORE, write_arrow(table), {"Content-Type": ARROW, "Accept": ARROW}),
        ("/v2/models/example/infer", inference, {}),
        (f"/v2/models/example/versions/{model.version}/infer", inference, {}),
    ]
    with Caller(pooled) as caller:
        for path, body, headers in cases:
            answer = caller.ask(request(path, body, **headers))
            assert answer[0] == 200
            assert caller.holder(pooled) in pooled.workers()
            assert caller.ask(request(f"{path}?a", body, **headers)) == answer
            assert caller.holder(pooled) == pooled.process.pid


@pytest.mark.parametrize(
    ("content", "status"),
    [
        (request(Authorization="Bearer wrong"), 401),
        (request(Origin="http://other.example"), 403),
        (request("/v1/models/absent/score"), 404),
        (request("/v2/models/example/versions/0/infer"), 404),
        (request(body=b'[{"amount": "x"}]'), 422),
        (request(body=b"[" * 5000), 413),
        (request("/v1/monitors", b"", "GET"), 200),
        (request(body=BODY + b" " * 2**20), 200),
    ],
    ids=lambda value: value if isinstance(value, int) else "",
)
def test_any_other_request_is_answered_on_the_same_connection(pooled, content, status):
    with Caller(pooled) as caller:
        scores = caller.ask()
        assert caller.ask(content)[0] == status
        assert caller.ask() == scores


def test_requests_are_answered_in_order_however_they_are_cut(pooled, rng):
    kinds = [(request(), b"200"), (request("/absent"), b"404"), (request(body=b"[1"), b"400")]
    for _ in range(20):
        chosen = [kinds[i] for i in rng.choice(3, 5, p=[0.6, 0.2, 0.2])]
        stream = b"".join(content for content, _ in chosen) + request(Connection="close")
        ends = np.cumsum([len(content) for content, _ in chosen])
        cuts = sorted({0, len(stream), *rng.choice(ends, 3), *rng.integers(len(stream), size=2)})
        with Caller(pooled) as caller:
            caller.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for start, end in pairwise(cuts):
                caller.sendall(stream[start:end])
                time.sleep(rng.choice([0, 0.0002, 0.003]))
            answers = b"".join(iter(lambda: caller.recv(2**16), b"")).split(b"HTTP/1.1 ")[1:]
        assert [answer[:3] for answer in answers] == [status for _, status in chosen] + [b"200"]


@pytest.mark.parametrize(
    ("content", "status"),
    [(request(), 200), (request(body=b"[1"), 400), (request("/v1/monitors", b"", "GET"), 200)],
    ids=["scores", "refusal", "store"],
)
def test_a_client_that_closes_its_side_is_answered(pooled, content, status):
    for earlier_requests in (0, 1) * 5:
        with Caller(pooled) as caller:
            for _ in range(earlier_requests):
                caller.ask()
            caller.sendall(content)
            caller.shutdown(socket.SHUT_WR)
            assert caller.answer()[0] == status
            assert caller.recv(1) == b""


def test_a_long_answer_is_written_whole_before_its_connection_goes_back(pooled):
    rows = 80_000
    body = json.dumps({"data": [[1, 1, 1, 1, 1]] * rows}, separators=(",", ":")).encode()
    with Caller(pooled) as caller:
        caller.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16)
        caller.sendall(request(body=body))
        caller.recv(1, socket.MSG_PEEK)
        caller.sendall(request("/absent", Connection="close"))
        _, first, second = b"".join(iter(lambda: caller.recv(2**16), b"")).split(b"HTTP/1.1 ")
    assert len(json.loads(first.partition(b"\r\n\r\n")[2])["log_ratio"]) == rows
    assert second.startswith(b"404")


def test_connections_spread_evenly_and_each_answer_is_counted_at_once(pooled):
    before = counts(pooled)
    with ExitStack() as stack:
        callers = [stack.enter_context(Caller(pooled)) for _ in range(8)]
        for caller in callers:
            caller.ask(request(body=json.dumps([example.ROW] * 3).encode()))
        holders = [caller.holder(pooled) for caller in callers]
    assert [holders.count(pid) for pid in pooled.workers()] == [4, 4]
    assert (counts(pooled) - before).tolist() == [24, 8, 8]


def test_requests_that_are_scored_together_get_their_own_rows(pooled, model):
    def ask(amount):
        rows = [{**example.ROW, "amount": amount}] * (1 + amount % 3)
        with Caller(pooled) as caller:
            answers = [caller.ask(request(body=json.dumps(rows).encode())) for _ in range(20)]
        for _, _, body in answers:
            assert json.loads(body)["log_ratio"] == pytest.approx(expected(rows), abs=1e-3)

    def expected(rows):
        return model.score(rows).log_ratio.tolist()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(ask, range(10, 90, 10)))


def test_the_queue_is_one_for_all_processes(pooled):
    with Caller(pooled) as caller:
        with ExitStack() as stack:
            caller.ask()
            for _ in range(QUEUE):
                stack.enter_context(Caller(pooled)).sendall(request()[:-1])
            wait_for(lambda: caller.ask()[0] == 503, seconds=5)
        wait_for(lambda: caller.ask()[0] == 200, seconds=5)


def test_a_slow_request_goes_back_to_the_time_limits_of_the_main_process(pooled):
    with Caller(pooled) as caller:
        caller.ask()
        caller.sendall(request()[:-1])
        wait_for(lambda: caller.holder(pooled) == pooled.process.pid, seconds=5)
        assert caller.ask(BODY[-1:])[0] == 200


def test_scored_rows_can_be_read_at_once(pooled):
    with osdre.Client(pooled.url, api_key=KEY) as client:
        client.put_monitor("watched", "example")
        for sent in (1, 2):
            client.score("example", [example.ROW])
            client.score("example", [example.ROW], monitor="watched")
            assert client.monitor("watched").rows_seen == sent


def test_no_worker_answers_from_a_version_that_has_been_replaced(pooled, folder, models):
    def numerator():
        status, _, body = caller.ask(request("/v1/models/changing/score"))
        assert status == 200
        return json.loads(body)["numerator"]

    with Caller(pooled) as caller:
        assert numerator() == "reference"
        Bundle.load(models / "pair").save(folder / "changing")
        wait_for(lambda: numerator() and "pair" in pooled.http.get("/v1/models/changing").text)
        assert numerator() == "target"
        wait_for(lambda: numerator() and caller.holder(pooled) in pooled.workers())
        assert numerator() == "target"


def test_a_dead_worker_is_replaced_and_costs_only_its_own_connections(pooled):
    with ExitStack() as stack:
        callers = [stack.enter_context(Caller(pooled)) for _ in range(4)]
        before, seconds = counts(pooled), metric(pooled.http, "process_cpu_seconds_total")
        for caller in callers:
            caller.ask()
        holders = [caller.holder(pooled) for caller in callers]
        os.kill(dead := holders[0], signal.SIGKILL)
        spared = [caller for caller, pid in zip(callers, holders, strict=True) if pid != dead]
        assert callers[0].recv(1) == b""
        assert (counts(pooled) - before).tolist() == [4, 4, 4]
        assert metric(pooled.http, "process_cpu_seconds_total") >= seconds

        def are_spread():
            assert [caller.ask()[0] for caller in spared] == [200, 200]
            return {caller.holder(pooled) for caller in spared} == {*pooled.workers()}

        wait_for(lambda: are_spread() and len(pooled.workers()) == 2 and are_spread())
    assert dead not in pooled.workers()
    assert metric(pooled.http, "osdre_workers") == 2
    assert metric(pooled.http, "osdre_worker_deaths_total") == 1
    assert "signal 9" in json.loads(pooled.log.read_text().splitlines()[-1])["message"]


def test_a_worker_that_hangs_is_passed_over_and_then_replaced():
    program = (
        "import osdre.cli, osdre.http.workers.pool as p; p._HUNG_SECONDS = 4; osdre.cli.main()"
    )
    with with_workers(command=python(program)) as server:
        os.kill(hung := server.workers()[0], signal.SIGSTOP)
        wait_for(lambda: metric(server.http, "osdre_workers") == 1, seconds=10)
        with Caller(server) as first, Caller(server) as second:
            assert first.ask()[0] == second.ask()[0] == 200
        wait_for(lambda: metric(server.http, "osdre_worker_deaths_total") == 1, seconds=10)
        assert not is_running(hung)
        assert "has not responded" in server.log.read_text()


def test_a_stop_resets_no_connection_that_is_in_use():
    def ask_until_told_to_close(caller, content):
        while "connection" not in (answer := caller.ask(content))[1]:
            time.sleep(0.01)
        return answer[0]

    with with_workers() as server, ExitStack() as stack, ThreadPoolExecutor(6) as pool:
        contents = [request(), request(f"{SCORE}?a")] * 3
        callers = [stack.enter_context(Caller(server)) for _ in contents]
        for caller in callers:
            caller.ask()
        statuses = pool.map(ask_until_told_to_close, callers, contents)
        server.process.terminate()
        assert set(statuses) == {200}


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 0), (signal.SIGINT, 130)])
def test_a_signal_to_every_process_finishes_the_requests_in_flight(number, status):
    with with_workers() as server, Caller(server) as caller:
        caller.ask()
        caller.sendall(request()[:-1])
        for pid in (*(workers := server.workers()), server.process.pid):
            os.kill(pid, number)
        wait_for(lambda: not any(map(is_running, workers)))
        assert caller.ask(BODY[-1:])[0] == 200
        assert server.process.wait(30) == status
        assert {json.loads(x)["level"] for x in server.log.read_text().splitlines()} == {"info"}


def test_workers_end_with_a_main_process_that_is_killed():
    with with_workers() as server, Caller(server) as caller:
        caller.ask()
        workers = server.workers()
        server.process.kill()
        wait_for(lambda: not any(map(is_running, workers)), seconds=5)


def test_the_service_scores_when_no_worker_can_start():
    command = python("import sys, osdre.cli; sys.executable = 'false'; osdre.cli.main()")
    with with_workers(command=command) as server:
        assert server.http.post(SCORE, json=[example.ROW]).is_success
        start = time.monotonic()
        before = metric(server.http, "osdre_worker_deaths_total")
        wait_for(lambda: metric(server.http, "osdre_worker_deaths_total") > before + 2)
        assert time.monotonic() - start > 0.25
        assert "exited with status 1" in server.log.read_text()


@pytest.mark.parametrize(
    "path",
    [example.BUNDLE, *sorted(graph.parent for graph in FIXTURES.rglob("model.onnx"))],
    ids=lambda path: path.name,
)
def test_a_worker_is_sent_few_rows_and_gives_the_same_scores(path):
    whole = Engine(Bundle.load(path))
    sent = pickle.loads(pickle.dumps(Network.of(whole))).open()
    assert len(sent.reference.values) <= 100
    assert (sent.scored, sent.bundle.version) == (whole.scored, whole.bundle.version)
    rows = whole.reference.rows
    np.testing.assert_equal(sent.score(rows).columns(), whole.score(rows).columns())


def test_one_worker_is_one_process():
    with serving("serve", "--models", example.BUNDLE, "--workers", 1) as server:
        assert server.workers() == []


@pytest.mark.parametrize(
    "content",
    [
        request(Host="other.example"),
        request(**{"Transfer-Encoding": "chunked"}),
        request(**{"content-length": len(BODY)}),
        request(**{"Content-Length": "+5"}),
        request(**{"Content-Encoding": "gzip"}),
        request(Expect="100-continue"),
        request("/v1/models/a%2Fb/score"),
        request(f"{SCORE}?monitor=m"),
        request()[:60],
    ],
    ids=range(9),
)
def test_a_head_that_is_not_plain_is_left_to_the_main_process(content):
    heads = Heads(b"", Origins())
    assert heads.read(request("/v1/models/a%20b/score")).model == "a b"
    assert heads.read(content) is None


@pytest.mark.parametrize(
    ("group", "files", "cores", "workers"),
    [
        ("0::/", {}, 64, 16),
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, 64, 16),
        ("0::/", {"cpu.max": "250000 100000"}, 3, 3),
        ("0::/", {"cpu.max": "50000 100000"}, 1, 1),
        ("0::/a/b", {"a/cpu.max": "400000 100000", "a/b/cpu.max": "max 100000"}, 4, 4),
        ("0::/", {"memory.max": 2**31}, 64, 5),
        ("0::/", {"memory.max": 2**29}, 64, 1),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100}, 64, 16),
        ("1:cpu:/pod", {"cpu/cpu.cfs_quota_us": 200, "cpu/cpu.cfs_period_us": 100}, 2, 2),
        ("2:memory:/", {"memory/memory.limit_in_bytes": 2**31}, 64, 5),
    ],
)
def test_the_default_follows_a_containers_limits(
    tmp_path, monkeypatch, group, files, cores, workers
):
    monkeypatch.setattr(sizing, "CORES", 64)
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": group}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert sizing.usable_cores(tmp_path) == cores
    assert sizing.default_workers(cores, tmp_path) == workers
    assert sizing.default_workers(1000, tmp_path) == workers
    assert sizing.default_workers(1, tmp_path) == 1
