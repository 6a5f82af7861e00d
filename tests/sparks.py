"""Spark on loopback, with no UI."""

import os
import sys
import tempfile
from contextlib import contextmanager
from unittest import mock


@contextmanager
def session(master="local[2]", **settings):
    from pyspark.sql import SparkSession

    env = {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    with tempfile.TemporaryDirectory() as folder:
        own = {
            **dict.fromkeys(["spark.driver.host", "spark.driver.bindAddress"], "127.0.0.1"),
            **dict.fromkeys(["spark.ui.enabled", "spark.ui.showConsoleProgress"], "false"),
            **dict.fromkeys(["spark.local.dir", "spark.sql.warehouse.dir"], folder),
            "spark.sql.session.timeZone": "UTC",
            "spark.sql.shuffle.partitions": "2",
            "spark.log.level": "OFF",
        }
        with mock.patch.dict(os.environ, env):
            spark = SparkSession.builder.master(master).config(map=own | settings).getOrCreate()
        with spark:
            yield spark
