"""A server killed again and again while a client sends to it, beside an unbroken run."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa

import osdre
from osdre import example
from tests.postgres import free_port
from tests.processes import serving, wait_for
from tests.streams import timeless

KILLS, BATCH_ROWS = 50, 137


def batch(number):
    """The drift comes and goes every 40 batches."""
    return example.orders(BATCH_ROWS, np.random.default_rng(number), drift=number // 40 % 2)


def send(client, name, going):
    """Batches for as long as `going(number)`, each of which must be counted exactly once."""
    client.put_monitor(name, "example", retain_rows=10**7)
    number = 0
    while going(number):
        assert client.ingest(name, batch(number)).rows_seen == (number + 1) * BATCH_ROWS
        number += 1
    return number


def compare(client, batches):
    send(client, "unbroken", lambda number: number < batches)
    broken, whole = ((client.windows(name), client.alarms(name)) for name in ("broken", "unbroken"))
    sent = pa.concat_tables(map(batch, range(batches)))
    print(f"{len(sent):,} rows, {len(broken[0])} windows, {len(broken[1])} alarms")
    print("Each row kept once:", client.rows("broken").to_pydict() == sent.to_pydict())
    print("The same windows and alarms:", timeless(*broken) == timeless(*whole))


def main(folder):
    port, rng, kills, reached = free_port(), np.random.default_rng(0), 0, [0]
    client = osdre.Client(f"http://127.0.0.1:{port}", retry_seconds=120)
    options = "--models", example.BUNDLE, "--store", f"sqlite:///{folder}/db", "--port", port

    def going(number):
        reached[0] = number
        return kills < KILLS

    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(send, client, "broken", going)
        while kills < KILLS:
            before = reached[0]
            with serving("serve", *options) as server:
                wait_for(lambda before=before: reached[0] > before + 1)
                time.sleep(rng.uniform(0, 0.2))
                server.process.kill()
            kills += 1
        with serving("serve", *options):
            print(f"{kills} kills during ingestion")
            compare(client, sending.result())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
