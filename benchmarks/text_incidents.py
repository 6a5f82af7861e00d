"""Incidents in a column of text, with default settings: what is caught, and in which words.

The texts are Banking77's (Casanueva et al., 2020). Name some of `daily`, `large`, `topics` and
`calm` to run only those.
"""

import json
import logging
import sys
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

import osdre
from benchmarks.common import data_file, print_table
from osdre.engines.engine import Engine
from osdre.monitors.intake import Intake
from osdre.monitors.memory_monitor import MemoryMonitor
from osdre.schemas.monitors import MonitorSettings

DAY, START = 86_400, 1_704_067_200
REFERENCE_ROWS, LEARNING_DAYS = 5000, 28
SPANISH = """¿por qué no ha llegado mi tarjeta nueva? necesito cambiar el número secreto de cuenta
    quiero saber cuánto tarda una transferencia me han cobrado dos veces por un pago en el cajero
    cómo puedo recargar dinero desde otro banco gracias por su ayuda"""
ARABIC = "لماذا لم تصل بطاقتي الجديدة أريد تغيير الرقم السري كم يستغرق التحويل من حسابي إلى البنك"
RUSSIAN = "почему моя новая карта не пришла хочу сменить код сколько идёт перевод со счёта в банк"
CHINESE = "为什么我的新卡还没有到想更改密码转账需要多长时间账户被扣了两次款如何从其他银行充值"
TRACE = (
    "We are sorry, but something went wrong while your request was being handled. Our engineers "
    "have been told about this problem. Please wait a few minutes and then try again, or write to "
    "our support team if it keeps happening."
)


class TextFault(NamedTuple):
    """A way to break some texts, and the words that its incident must have."""

    name: str
    change: Callable[[str, np.random.Generator], str | None]
    says: str
    share: float = 0.03


def drawn_from(words, space=" "):
    """A change into as many words of another language, drawn at random."""
    return lambda text, rng: space.join(rng.choice(words, 1 + text.count(" "))) + "?"


def typeset(text):
    """With the quotation marks that a phone writes. Plain ASCII cannot be decoded wrongly."""
    return f"“{text}”".replace("'", "’").encode()


CUT, DECODED, MARKUP, REPEATED = "cut short", "wrongly decoded", "markup", "one repeated text"
FAULTS = [
    *(TextFault(f"Cut at {n}", lambda x, _, n=n: x[:n], CUT) for n in (10, 20, 30)),
    TextFault("Cut at half", lambda x, _: x[: len(x) // 2], CUT),
    TextFault("UTF-8 as Latin-1", lambda x, _: typeset(x).decode("latin-1"), DECODED),
    TextFault("UTF-8 as cp1252", lambda x, _: typeset(x).decode("cp1252", "ignore"), DECODED),
    TextFault("U+FFFD", lambda x, _: typeset(x).decode("ascii", "replace"), DECODED),
    TextFault("UTF-16 as Latin-1", lambda x, _: x.encode("utf-16").decode("latin-1"), DECODED),
    TextFault("Russian", drawn_from(RUSSIAN.split()), "Cyrillic"),
    TextFault("Arabic", drawn_from(ARABIC.split()), "Arabic"),
    TextFault("Chinese", drawn_from(list(CHINESE), ""), "Chinese"),
    TextFault("HTML", lambda x, _: f'<div class="note"><p>{x}</p><br/></div>', MARKUP),
    TextFault("Markdown", lambda x, _: f"**Question:** {x} [help](/faq)", MARKUP),
    TextFault("JSON", lambda x, _: json.dumps({"text": x}), MARKUP),
    TextFault("A short error", lambda *_: "Internal Server Error", REPEATED),
    TextFault("An error in common words", lambda *_: "Please try again.", REPEATED),
    TextFault("A long error", lambda *_: TRACE, REPEATED),
    TextFault("An error code", lambda *_: "ERR_CONNECTION_RESET", REPEATED),
    TextFault(
        "An error with an id", lambda _, rng: f"Request {rng.integers(10**9)} timed out.", REPEATED
    ),
    TextFault("A code with an id", lambda _, rng: f"E_TIMEOUT id={rng.bytes(8).hex()}", REPEATED),
    TextFault("Missing", lambda *_: None, "missing"),
    TextFault("Empty", lambda *_: " ", "missing"),
    TextFault("Spanish", drawn_from(SPANISH.split()), "new words"),
    TextFault("All in Spanish", drawn_from(SPANISH.split()), "new words", 1),
    TextFault("All cut at 20", lambda x, _: x[:20], "median length", 1),
]


class Traffic:
    """A monitor whose texts come from all topics but one. None of them is in its reference."""

    def __init__(self, seed, rows, replace=False):
        self.rng, self.rows, self.day = np.random.default_rng(seed), rows, 0
        self.replace = replace
        table = pd.read_csv(data_file("banking77.csv")).sample(frac=1, random_state=seed)
        is_new = table["category"] == table["category"].iloc[0]
        self.new_topic, texts = (table["text"][x].to_numpy(object) for x in (is_new, ~is_new))
        self.pool = texts[REFERENCE_ROWS:]
        reference = self._dated(texts[:REFERENCE_ROWS], -5, days=5)
        engine = Engine(osdre.baseline(reference, time="at"))
        self.monitor = MemoryMonitor.new(
            engine, MonitorSettings(model="", window_seconds=DAY), START
        )

    def texts(self):
        """A day has a text twice only with `replace`, or if there are too few for it."""
        return self.rng.choice(self.pool, self.rows, self.replace or self.rows > len(self.pool))

    def go_on(self, days):
        for _ in range(days):
            self.send(self.monitor, self.texts())
            self.day += 1

    def send(self, monitor, texts):
        table = self._dated(texts, self.day)
        monitor.take(Intake.of(table, monitor.engine.manifest, monitor.state.settings))
        monitor.pass_time(START + (self.day + 1) * DAY)

    def broken_by(self, fault):
        """The incidents and the alarms that a broken day opens, in a fork of the monitor."""
        texts = self.texts()
        hit = self.rng.choice(self.rows, round(fault.share * self.rows), replace=False)
        texts[hit] = [fault.change(text, self.rng) for text in texts[hit]]
        fork, known = self.monitor.fork(), self.monitor.store.incidents
        self.send(fork, texts)
        incidents = [each for id, each in fork.store.incidents.items() if id not in known]
        return incidents, [x for row, x in fork.store.alarms.items() if row >= self.day * self.rows]

    def _dated(self, texts, day, days=1):
        seconds = START + DAY * (day + days * np.sort(self.rng.random(len(texts))))
        times = pa.array((1000 * seconds).astype(int), pa.timestamp("ms", "UTC"))
        return pa.table({"at": times, "message": pa.array(texts, pa.string())})


def caught(rows, trials):
    """Each fault on one day, after four weeks. Each trial has another reference and new topic."""
    found = {}
    for seed in range(trials):
        traffic = Traffic(seed, rows)
        traffic.monitor.measures_drift = False
        traffic.go_on(LEARNING_DAYS)
        for fault in FAULTS:
            key = fault.name, f"{fault.share:.0%}", fault.says
            found.setdefault(key, []).append(traffic.broken_by(fault)[0])

    def measure():
        for (name, share, says), days in found.items():
            own = [x for x in days if any(each.column == "message" for each in x)]
            right = [x for x in own if len(x) == 1 and says in x[0].change]
            wrong = [x for x in own if x not in right]
            example = "; ".join(each.change for each in [*wrong, *right, []][0])
            yield name, share, len(own), len(right), example

    header = f"Caught that day, of {trials}", "As one incident that says which", "Worst example"
    print_table([f"Fault, in days of {rows:,} texts", "Rows", *header], measure())


def daily():
    caught(rows=1000, trials=20)


def large():
    caught(rows=60_000, trials=1)


def topics(trials=20):
    """A day on which some texts are of a topic that the monitor has never seen."""
    found = {0.05: [], 0.1: []}
    for seed in range(trials):
        (traffic := Traffic(seed, 1000)).go_on(LEARNING_DAYS)
        for share, days in found.items():
            fault = TextFault("", lambda _, rng, x=traffic: rng.choice(x.new_topic), "", share)
            incidents, alarms = traffic.broken_by(fault)
            days.append(([x.change for x in incidents], [x.columns[0].change for x in alarms]))

    def measure():
        for share, days in found.items():
            words = [incidents + alarms for incidents, alarms in days if incidents or alarms]
            counts = (sum(map(bool, each)) for each in zip(*days, strict=True))
            yield f"{share:.0%}", *counts, len(words), "; ".join(each[0] for each in words[:4])

    print_table(
        ["A new topic in", f"Incidents, of {trials}", "Alarms", "Either", "Words"], measure()
    )


def calm(trials=4, days=180):
    """Half years in which nothing changes, with drift measured too."""

    def measure():
        for replace, seed in product((False, True), range(trials)):
            (traffic := Traffic(seed, 1000, replace)).go_on(days)
            incidents = traffic.monitor.store.incidents.values()
            alarms = len(traffic.monitor.store.alarms)
            words = "; ".join(each.change for each in incidents)
            yield days, "Yes" if replace else "No", len(incidents), alarms, words

    header = "Days of 1,000 texts", "With replacement", "False pages", "False alarms", "Their words"
    print_table(header, measure())


if __name__ == "__main__":
    logging.getLogger("osdre").setLevel(logging.ERROR)
    parts = {part.__name__: part for part in (daily, large, topics, calm)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
