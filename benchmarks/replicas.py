"""Two replicas on one PostgreSQL, with one killed and then the database, beside an unbroken run."""

import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from types import SimpleNamespace

import osdre
from benchmarks.kills import compare, send
from osdre import example
from tests.postgres import running_postgres
from tests.processes import serving, wait_for


def balanced(urls, failures):
    """A client that tries the replicas in turn, as a load balancer would."""
    clients = cycle([osdre.Client(url, retry_seconds=0) for url in urls])

    def ingest(name, rows):
        key = time.time_ns()

        def attempt():
            try:
                return next(clients).ingest(name, rows, key=key)
            except osdre.OsdreError as error:
                failures.add(error.code)

        return wait_for(attempt)

    return SimpleNamespace(ingest=ingest, put_monitor=next(clients).put_monitor)


def main(postgres):
    command = "serve", "--models", example.BUNDLE, "--store", postgres.new_database()
    with serving(*command) as one, serving(*command) as two, ThreadPoolExecutor(1) as pool:
        failures, reached = set(), [0]

        def going(number):
            reached[0] = number
            return number < 400

        sending = pool.submit(send, balanced([one.url, two.url], failures), "broken", going)
        wait_for(lambda: reached[0] > 140)
        two.process.kill()
        wait_for(lambda: reached[0] > 290)
        postgres.stop()
        time.sleep(2)
        postgres.start()
        batches = sending.result()
        print("Failures met, and tried again:", sorted(failures))
        compare(osdre.Client(one.url), batches)


if __name__ == "__main__":
    with running_postgres() as database:
        main(database)
