"""One short run on Spark. `benchmarks/spark.py` has the rest."""

from unittest import mock

import numpy as np
import pyarrow.parquet as pq
import pytest

import osdre
from osdre import OsdreError, example
from osdre.tables.read.spark import Distributed
from tests.sparks import session
from tests.tools import tool

pytestmark = pytest.mark.heavy
QUICK_START = {"spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"}


def test_a_data_frame_gives_what_its_table_does(model, rng, tmp_path):
    tool("java")
    table = example.orders(1500, rng, drift=1)
    for part in range(3):
        pq.write_table(table.slice(500 * part, 500), tmp_path / f"{part}.parquet")
    with session("local[1]", **QUICK_START) as spark:
        first, *others = (spark.read.parquet(str(tmp_path / f"{i}.parquet")) for i in range(3))
        frame = first.union(others[0]).union(others[1])
        assert model.drift(frame) == model.drift(table)
        assert osdre.baseline(frame).version == osdre.baseline(table).version
        kls = ([w.kl for w in model.backtest(x, window_rows=400).windows] for x in (frame, table))
        assert next(kls) == next(kls)
        added = model.weights(model.score(frame), table).toArrow()
        np.testing.assert_allclose(added["weight"], model.weights(table, table).weights, 1e-5)
        np.testing.assert_allclose(added["log_ratio"], model.score(table).log_ratio, atol=1e-5)

        stream = model.score(spark.readStream.schema(frame.schema).parquet(str(tmp_path)))
        sink = stream.writeStream.format("memory").queryName("scores")
        sink.trigger(availableNow=True).start().awaitTermination()
        assert spark.table("scores").where("percentile >= 0").count() == 1500

        texts = [each.withColumn("items", each["items"].cast("string")) for each in (first, first)]
        spoiled = texts[0].union(texts[1].replace("5", "five", "items"))
        row = 500 + table["items"].to_pylist().index(5)
        with pytest.raises(OsdreError, match=f'^column "items", row {row}: "five"'):
            model.drift(spoiled)
        with pytest.raises(OsdreError, match='no column "amount"'):
            model.score(frame.drop("amount"))

        spark.conf.set("spark.sql.session.timeZone", "GMT+05:30")
        check_types(model, frame)


def check_types(model, orders):
    """Times and decimals give what they do in Arrow, in a zone that Arrow cannot name."""
    at = "timestamp_seconds(1700000000 + pmod(hash(amount), 864000))"
    frame = orders.selectExpr(
        "*",
        f"{at} AS at",
        f"cast({at} AS timestamp_ntz) AS wall",
        f"cast({at} AS date) AS day",
        "cast(amount AS decimal(12, 2)) AS price",
        "make_dt_interval(0, items) AS wait",
    )
    table = frame.toArrow()
    timed = osdre.baseline(frame, time="at")
    assert timed.version == osdre.baseline(table, time="at").version
    assert {"price", "wait"} <= set(timed.manifest.names)
    assert timed.drift(frame) == timed.drift(table)
    kls = ([w.kl for w in timed.backtest(x, window_rows=700).windows] for x in (frame, table))
    assert next(kls) == next(kls)
    added = model.weights(model.score(frame), frame).toArrow()
    assert added.select(table.column_names).to_pydict() == table.to_pydict()
    check_backtest_on_executors(timed, frame, table)


def check_backtest_on_executors(model, frame, table):
    def windows(source):
        found = model.backtest(source, window_seconds=86400).windows
        return [(w.start_time, w.start_row, w.rows, w.kl) for w in found]

    as_text = frame.withColumn("at", frame["at"].cast("string"))
    with mock.patch.object(Distributed, "pieces", side_effect=AssertionError("came to the driver")):
        assert windows(frame.repartition(1)) == windows(frame.repartition(7)) == windows(table)
        assert sum(rows for _, _, rows, _ in windows(as_text)) == len(table)
