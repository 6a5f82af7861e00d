"""Two replicas on one PostgreSQL, with one killed and then the database, beside an unbroken run."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np

import osdre
from benchmarks.kills import compare, save_baselines, send
from tests.postgres import running_postgres
from tests.processes import serving, wait_for


class Balanced:
    """A client that tries the replicas in turn, as a load balancer would."""

    def __init__(self, urls):
        self.clients = cycle([osdre.Client(url, retry_seconds=0) for url in urls])
        self.failures = set()

    def __getattr__(self, method):
        return partial(self.call, method)

    def call(self, method, *arguments, **options):
        if method == "ingest":
            options["key"] = time.time_ns()

        def attempt():
            try:
                return [getattr(next(self.clients), method)(*arguments, **options)]
            except osdre.OsdreError as error:
                self.failures.add(error.code)

        return wait_for(attempt)[0]


def main(folder, postgres):
    model = save_baselines(folder, np.random.default_rng(0))
    command = "serve", "--models", folder, "--store", postgres.new_database()
    with serving(*command) as one, serving(*command) as two, ThreadPoolExecutor(1) as pool:
        client, reached = Balanced([one.url, two.url]), [0]

        def going(number):
            reached[0] = number
            return number < 72

        sending = pool.submit(send, client, going)
        wait_for(lambda: reached[0] > 24 or sending.done(), 300)
        two.process.kill()
        wait_for(lambda: reached[0] > 48 or sending.done(), 300)
        postgres.stop()
        time.sleep(2)
        postgres.start()
        sent = sending.result()
        print("Failures met, and tried again:", sorted(client.failures))
        compare(osdre.Client(one.url), model, sent)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, running_postgres() as database:
        main(Path(scratch), database)
