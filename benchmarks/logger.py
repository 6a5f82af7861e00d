"""What `osdre.Logger` costs an application, and what it loses when either side is killed.

python -m benchmarks.logger cost application
python -m benchmarks.logger latency
python -m benchmarks.logger service
"""

import json
import logging
import multiprocessing
import os
import random
import socket
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import uvicorn

import osdre
from benchmarks.common import print_table
from examples.checkout import app, tour
from tests.logger.orders import stored_ids
from tests.processes import serving, wait_for

FORK = multiprocessing.get_context("fork")
WORKERS, RECORDS, KILLS = 4, 100_000, 10
REQUESTS, PAUSE_SECONDS = 4000, 0.001


def record(id, rng):
    numbers = {f"number_{i}": round(rng.gauss(100, 20), 3) for i in range(13)}
    return {"id": id, **numbers, **{f"kind_{i}": rng.choice(["web", "app"]) for i in range(6)}}


def service(folder, port=0):
    options = "--models", folder / "models", "--store", f"sqlite:///{folder}/db"
    return serving("serve", *options, env={"OSDRE_PORT": str(port)})


def monitor(url, name):
    client = osdre.Client(url)
    client.put_monitor(name, "model", retain_rows=2 * RECORDS, window_seconds=3600)
    return client


@contextmanager
def addresses(folder):
    """Of a service that is up, of a port that refuses, and of one that never answers."""
    with service(folder) as server, socket.socket() as down, socket.socket() as hanging:
        for each in down, hanging:
            each.bind(("127.0.0.1", 0))
        hanging.listen()
        ports = {"down": down.getsockname()[1], "hanging": hanging.getsockname()[1]}
        yield {"up": server.url} | {k: f"http://127.0.0.1:{port}" for k, port in ports.items()}


def cost(folder):
    """Bursts of each in turn. The process's time has that of the logger's threads too."""
    rng = random.Random(0)
    records = [record(id, rng) for id in range(1000)]

    def burst(call):
        own, whole = time.thread_time(), time.process_time()
        for each in records:
            call(each)
        own = time.thread_time() - own
        time.sleep(0.1 if call is not json.dumps else 0)
        return own, time.process_time() - whole

    def rows(urls):
        for state, url in urls.items():
            for spool in None, folder / f"cost-{state}":
                log = osdre.Logger(url, "cost", spool=spool)
                bursts = [[*burst(json.dumps), *burst(log.record)] for _ in range(30)]
                log.close(0)
                dumps, _, own, whole = 1e6 * np.mean(bursts, axis=0) / len(records)
                yield state, bool(spool), dumps, own, own / dumps, whole / dumps

    with addresses(folder) as urls:
        monitor(urls["up"], "cost")
        header = "json.dumps, µs", "log.record, µs", "Ratio", "With its threads"
        print_table(["Service", "Spool", *header], rows(urls))


class NoLogger(nullcontext):
    def __init__(self, *_, **__):
        super().__init__()

    def record(self, record):
        pass


def serve_checkout(listener, url, spool):
    os.environ.update(OSDRE_URL=url or "", SPOOL=str(spool))
    if url is None:
        osdre.Logger = NoLogger
    uvicorn.Server(uvicorn.Config(app.create_app(), log_level="error")).run([listener])


@contextmanager
def checkout(url, spool):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (process := FORK.Process(target=serve_checkout, args=(listener, url, spool))).start()
        try:
            yield HTTPConnection(*listener.getsockname())
        finally:
            process.kill()
            process.join()


def latency(folder):
    """Each request goes to every copy of the application, in a random order.

    Two copies have no logger, and their difference shows the noise.
    """
    rng = random.Random(0)
    with addresses(folder) as urls, ExitStack() as stack:
        client = osdre.Client(urls["up"])
        client.put_monitor("checkout", columns=tour.COLUMNS, window_seconds=3600)
        client.rebase("checkout", reference=tour.held_out("v1"))
        copies = {"no logging": None, "no logging, again": None} | urls
        apps = {k: stack.enter_context(checkout(url, folder / k)) for k, url in copies.items()}
        seconds = {name: [] for name in apps}
        for order, _ in tour.customers(range(REQUESTS)):
            body, headers = order.model_dump_json().encode(), {"Content-Type": "application/json"}
            for name in rng.sample(list(apps), len(apps)):
                start = time.perf_counter()
                apps[name].request("POST", "/orders", body, headers)
                assert b"risk" in apps[name].getresponse().read()
                seconds[name].append(time.perf_counter() - start)
                time.sleep(PAUSE_SECONDS)
        wait_for(lambda: client.monitor("checkout").rows_seen == REQUESTS)
    found = {name: 1000 * np.percentile(each[200:], [50, 99]) for name, each in seconds.items()}
    rows = ((name, *own, own[1] / found["no logging"][1]) for name, own in found.items())
    print_table(["Service", "p50, ms", "p99, ms", "p99, as a ratio"], rows)


def work(log, ids, stage, dropped):
    """Log a part of the records in each of the service's lives."""
    rng = random.Random(ids[0])
    for place, id in enumerate(ids):
        while stage.value < place * KILLS // len(ids):
            time.sleep(0.05)
        if place % 20 == 0:
            time.sleep(0.01)
        log.record(record(id, rng))
    log.close(120)
    dropped.put(log.dropped)


def kill_service(folder):
    rng, stage, dropped = random.Random(0), FORK.Value("i", -1), FORK.SimpleQueue()
    with service(folder) as server:
        client, url = monitor(server.url, "kills"), server.url
    port = url.rpartition(":")[2]
    log = osdre.Logger(url, "kills", spool=folder / "kills")
    shares = [range(i, RECORDS, WORKERS) for i in range(WORKERS)]
    workers = [
        FORK.Process(target=work, args=(log, ids, stage, dropped), daemon=True) for ids in shares
    ]
    for worker in workers:
        worker.start()
    for stage.value in range(KILLS):
        with service(folder, port) as server:
            seen = client.monitor("kills").rows_seen
            wait_for(lambda seen=seen: client.monitor("kills").rows_seen > seen)
            time.sleep(rng.uniform(0, 0.5))
            server.process.kill()
    with service(folder, port):
        for worker in workers:
            worker.join()
        log.close(30)
        counts = Counter(Counter(stored_ids(client, "kills")).values())
        rows_seen = client.monitor("kills").rows_seen
    lost = sum(dropped.get() for _ in workers)
    row = RECORDS, KILLS, rows_seen, counts[1], counts.total() - counts[1], lost
    print_table(["Records", "Kills", "Rows seen", "Stored once", "Repeated", "Dropped"], [row])


def log_until_killed(url, spool, times, is_busy):
    log, rng = osdre.Logger(url, spool.name, spool=spool), random.Random(0)
    for id in range(len(times)):
        times[id] = time.monotonic()
        log.record(record(id, rng))
        while is_busy and time.monotonic() < times[id] + 0.001:
            pass
        time.sleep(0 if is_busy else 0.001)


def kill_application(folder):
    """Half of the applications hold Python's lock all the time. A new logger sends what is left."""
    rng = random.Random(0)

    def trial(urls, state, number):
        spool, times = folder / f"{state}-{number}", FORK.RawArray("d", 20_000)
        client = monitor(urls["up"], spool.name)
        process = FORK.Process(
            target=log_until_killed, args=(urls[state], spool, times, number % 2)
        )
        process.start()
        wait_for(lambda: times[0])
        time.sleep(rng.uniform(1.5, 2))
        killed_at = time.monotonic()
        process.kill()
        process.join()
        with osdre.Logger(urls["up"], spool.name, spool=spool) as log:
            own = log._pipeline._spool._folder  # the service is back, at another address
            own.mkdir(exist_ok=True)
            for batch in list(spool.glob("*/*")):
                with suppress(FileNotFoundError):
                    batch.rename(own / batch.name)
            assert log.flush(30)
        stored = stored_ids(client, spool.name)
        lost = set(range(np.count_nonzero(times))) - set(stored)
        return max((killed_at - times[id] for id in lost), default=0), len(stored) - len({*stored})

    def rows(urls):
        for state in urls:
            ages, repeats = zip(*(trial(urls, state, number) for number in range(4)), strict=True)
            yield state, len(ages), float(max(ages)), sum(repeats)

    with addresses(folder) as urls:
        print_table(["Service", "Kills", "Oldest lost record, s", "Repeated"], rows(urls))


PARTS = {"cost": cost, "latency": latency, "service": kill_service, "application": kill_application}

if __name__ == "__main__":
    logging.getLogger("osdre.logger").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        source = random.Random(1)
        reference = [record(id, source) for id in range(1000)]
        osdre.baseline(reference, id="id").save(Path(scratch, "models/model"))
        for part in sys.argv[1:] or PARTS:
            PARTS[part](Path(scratch))
