"""Structs, maps and JSON in a watched table."""

import json

import numpy as np
import pytest

import osdre
from osdre.engines.engine import Engine
from osdre.profiles.elsewhere import counting_plan
from osdre.profiles.periods import Periods
from osdre.profiles.profiler import Profiler
from osdre.schemas.rules import Rule, constraints
from osdre.sql.addresses import Address
from osdre.sql.cells import as_schema, spelled_types
from osdre.sql.connecting import connect
from osdre.sql.fields import flat_columns
from osdre.sql.profiling import DatabaseProfiler
from osdre.sql.table import TimedTable
from osdre.tables import as_table, bind
from tests.tables.nested.records import COLUMNS, records
from tests.warehouses import DuckdbFile, PostgresDatabase

ROLES = {"time": "meta.at", "id": "meta.id"}
KEYS = "meta", "user", "order", "tags", "sizes", "clicks"


@pytest.fixture(params=["structs", "json", pytest.param("postgres", marks=pytest.mark.heavy)])
def load(request, tmp_path):
    def in_duckdb(rows):
        (file := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
        types = dict.fromkeys(KEYS, "JSON") | {"shop": "TEXT", "coupon": "TEXT"}
        columns = f"columns={types}" if request.param == "json" else "map_inference_threshold=20"
        database = DuckdbFile(tmp_path)
        database.execute(f"CREATE TABLE orders AS FROM read_json('{file}', {columns})")
        return database.address

    def in_postgres(rows):
        database = PostgresDatabase(request.getfixturevalue("postgres").new_database())
        types = 'meta json, "user" jsonb, "order" jsonb, tags text[], sizes int[], clicks jsonb'
        database.execute(
            f"CREATE TABLE orders AS SELECT * FROM json_to_recordset('{json.dumps(rows)}') "
            f"AS x({types}, shop text, coupon text)"
        )
        return database.address

    return in_postgres if request.param == "postgres" else in_duckdb


@pytest.mark.parametrize("load", ["structs"], indirect=True)
def test_a_changed_field_is_an_incident(load, watch):
    rows = [x for day in range(17) for x in records(day, 60, total=100 if day == 16 else 1)]
    watch.write(load(rows), orders={"columns": ROLES | {"ignore": ["user.address"]}})
    assert watch(16).incidents == []
    assert set(watch.monitors.engine("orders").manifest.groups) == COLUMNS - {
        "user.address.country"
    }
    assert [each.column for each in watch(17).incidents] == ["order.total"]


def test_a_database_counts_fields_as_a_monitor_would(load):
    engine = Engine(osdre.baseline(records(0), **ROLES, by="user.address.country"))
    rows, profiler = records(1, 1200), Profiler(engine.manifest, engine.metrics)
    rows[5]["order"]["total"] = -1e6
    rules = [Rule(column="order.total", min=0), Rule(column="order.items.length", max=2)]

    database = connect(Address(load(rows)))
    types = json.loads(json.dumps(spelled_types(database.schema_of(["orders"], None))))
    stored = database.table(["orders"], None, as_schema(types))
    names, ruled = flat_columns(stored, database.dialect), [x.column for x in rules]
    table = TimedTable(stored, database.dialect, names, "meta.at", Periods(86_400), ruled)
    plan = counting_plan(profiler).model_copy(update={"whole_rows": 500, "sample_rows": 300})
    sizes = {day: x.rows for day, x in table.survey(database.fetch, (0, 2e9), True).items()}
    (period,) = DatabaseProfiler(table, database.fetch, plan, constraints(rules)).read(sizes)
    database.close()

    assert [x.rows for x in period.breaches.values() if x.rows] == [
        *(1, sum(len(row["order"]["items"]) > 2 for row in rows))
    ]
    counted = {plan.recipes[key].column for key in period.totals}
    assert counted >= {"order.total", "user.age", "user.tier", "tags.length", "order.items.length"}
    values = bind(as_table(rows, engine.manifest), engine.manifest).values
    expected = engine.metrics.totals(values)
    for key, totals in period.totals.items():
        np.testing.assert_array_equal(totals, expected[key], key)
