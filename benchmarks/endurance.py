"""The service under a flood of connections, or under a long mixed load."""

import argparse
import asyncio
import json
import re
import time
from collections import Counter, defaultdict
from pathlib import Path

import aiohttp
import numpy as np

from benchmarks.common import print_table
from osdre import example
from osdre.tables.read.formats.arrow import ARROW, write_arrow
from tests.processes import serving

SCORE, DRIFT, ROWS = "/v1/models/example/score", "/v1/models/example/drift", "/v1/monitors/m/rows"
JSON = "application/json"


def megabytes(server, field):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", status)[1]) // 1024


class Traffic:
    def __init__(self, session):
        self.session, self.rng = session, np.random.default_rng(0)
        self.statuses, self.seconds = Counter(), defaultdict(list)

    def arrow(self, rows):
        drift = time.monotonic() // 30 % 2
        return write_arrow(example.orders(rows, self.rng, drift)), ARROW

    async def repeat(self, path, body, end, pause=0.0):
        while time.monotonic() < end:
            content, kind = body() if body else (None, JSON)
            request = self.session.request(
                "POST" if body else "GET", path, data=content, headers={"Content-Type": kind}
            )
            start = time.monotonic()
            async with request as answer:
                await answer.read()
            self.statuses[answer.status] += 1
            self.seconds[path].append(time.monotonic() - start)
            await asyncio.sleep(pause)


async def flood(server, traffic, seconds):
    """256 connections, and a body of 200 MB again and again: declared, and chunked."""

    async def chunks():
        for _ in range(200):
            yield b" " * 10**6

    end, batch, huge = time.monotonic() + seconds, traffic.arrow(1000), b" " * 200 * 10**6
    await asyncio.gather(
        *(traffic.repeat(path, lambda: batch, end) for path in [SCORE] * 224 + [DRIFT, ROWS] * 16),
        traffic.repeat(SCORE, lambda: (huge, JSON), end, pause=1),
        traffic.repeat(SCORE, lambda: (chunks(), JSON), end, pause=1),
        traffic.repeat("/healthz", None, end, pause=0.1),
    )
    probes = traffic.seconds["/healthz"]
    print(f"Statuses: {dict(traffic.statuses)}. Peak memory: {megabytes(server, 'VmHWM')} MB.")
    print(f"/healthz answered {len(probes)} times, in at most {max(probes) * 1000:.0f} ms.")


async def soak(server, traffic, seconds):
    one, lines = (json.dumps([example.ROW]), JSON), []
    for part in range(1, 11):
        traffic.seconds.clear()
        end = time.monotonic() + seconds / 10
        await asyncio.gather(
            traffic.repeat(SCORE, lambda: one, end, pause=0.005),
            traffic.repeat(DRIFT, lambda: traffic.arrow(1000), end, pause=0.2),
            traffic.repeat(ROWS, lambda: traffic.arrow(500), end, pause=0.05),
            traffic.repeat("/metrics", None, end, pause=1),
        )
        medians = (np.median(traffic.seconds[path]) * 1000 for path in (SCORE, DRIFT, ROWS))
        memory = megabytes(server, "VmRSS")
        lines.append([f"{part * seconds / 600:g}", memory, *(f"{ms:.1f}" for ms in medians)])
    print_table(["Minutes", "Memory, MB", "Score, median ms", "Drift", "Ingest"], lines)
    rows = server.http.get("/v1/monitors/m").json()["rows_seen"]
    print(f"\nStatuses: {dict(traffic.statuses)}. Rows ingested: {rows:,}.")


async def main(trial, seconds):
    with serving("serve", "--models", example.BUNDLE) as server:
        server.http.put("/v1/monitors/m", json={"model": "example"}).raise_for_status()
        unlimited = aiohttp.TCPConnector(limit=0)
        async with aiohttp.ClientSession(server.url, connector=unlimited) as session:
            await trial(server, Traffic(session), seconds)


if __name__ == "__main__":
    trials = {"flood": (flood, 30), "soak": (soak, 1200)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", choices=trials)
    asyncio.run(main(*trials[parser.parse_args().trial]))
