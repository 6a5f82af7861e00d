"""The Python API."""

import os
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

from osdre.engines.engine import Engine
from osdre.engines.spark import scored, weighted
from osdre.model.bundle import Bundle
from osdre.model.mismatches import UnseenCategories
from osdre.model.scores import Scores
from osdre.preparation.comparison import compare_tables, current_rows, table_drift
from osdre.preparation.prepare import prepare_baseline, warn
from osdre.reweighting.weights import Weights
from osdre.rules.files import RulesLike, given_rules
from osdre.rules.sources import ruled_source
from osdre.schemas.changepoints import ChangePoints
from osdre.schemas.columns import ColumnOptions
from osdre.schemas.drift import ALPHA, MIN_KL, Drift
from osdre.schemas.scope import table_name
from osdre.tables import TableLike, as_source
from osdre.tables.read.sources import Source
from osdre.tables.read.spark import is_spark

if TYPE_CHECKING:
    from osdre.schemas.backtests import Backtest


def compare(
    reference: TableLike,
    current: TableLike,
    *,
    alpha: float = ALPHA,
    min_kl: float = MIN_KL,
    rules: RulesLike | None = None,
    seed: int = 0,
    ignore: Sequence[str] = (),
    only: Sequence[str] = (),
    categorical: Sequence[str] = (),
    numeric: Sequence[str] = (),
    text: Sequence[str] = (),
    outcome: Sequence[str] = (),
    time: str | None = None,
    ordered: bool | None = None,
    by: Sequence[str] = (),
    given: Sequence[str] = (),
    id: str | None = None,
    label: str | None = None,
    prediction: Sequence[str] = (),
    model_version: str | None = None,
) -> Drift:
    """How far `current` has drifted from `reference`, and in which columns.

    Each is a pandas, Polars, Arrow or NumPy table, or the path of a file. The result is `drifted`
    if p < `alpha` and KL ≥ `min_kl`. The other options are those of `baseline`, which is the
    better call where one reference meets many tables.

    `rules` is a list of rules for `current`, or the path of a file of them or of a data contract:

        drift = osdre.compare(reference, current, rules=[{"column": "price", "min": 0.01}])
        for broken in drift.broken_rules:
            print(broken.change)
    """
    columns = ColumnOptions.among(locals())
    found = compare_tables(
        reference, current, columns, seed=seed, alpha=alpha, min_kl=min_kl, rules=given_rules(rules)
    )
    return found.drift


def baseline(
    reference: TableLike,
    *,
    seed: int = 0,
    ignore: Sequence[str] = (),
    only: Sequence[str] = (),
    categorical: Sequence[str] = (),
    numeric: Sequence[str] = (),
    text: Sequence[str] = (),
    outcome: Sequence[str] = (),
    time: str | None = None,
    ordered: bool | None = None,
    by: Sequence[str] = (),
    given: Sequence[str] = (),
    id: str | None = None,
    label: str | None = None,
    prediction: Sequence[str] = (),
    model_version: str | None = None,
) -> "Model":
    """A model of `reference` that does all but `score`, and so needs no training.

    With `only`, a column is left out unless that or another option names it.
    `ignore`, `categorical`, `numeric` and `text` name columns whose type should not be inferred.
    `outcome` names columns that only the reference has, whose means each drift then estimates.
    `time` names a column to sort by; it and `ordered=True` declare that neighbouring rows may
    depend on each other, and `ordered=False` that they do not. With neither, the rows decide.
    `by` names columns each of whose common values is a segment, which is judged apart as well.
    `given` names a context: drift is then that of the other columns, given these. With `label` and
    `prediction` each drift estimates a watched model's metrics, and `id` joins late labels to rows.
    `model_version` names the column that says which version of that model answered.
    """
    columns = ColumnOptions.among(locals())
    prepared = prepare_baseline(reference, columns, seed)
    warn([*prepared.notices, *prepared.manifest.diagnostics.warnings])
    return Model.build(prepared.manifest, b"", prepared.reference.arrays())


def load(path: str | os.PathLike[str]) -> "Model":
    """Open the bundle that `osdre baseline` or `osdre train` wrote to the folder `path`."""
    return Model.load(path)


def find_changepoints(
    table: TableLike,
    time: str | None = None,
    ordered: bool | None = None,
    ignore: Sequence[str] = (),
    *,
    categorical: Sequence[str] = (),
    numeric: Sequence[str] = (),
) -> ChangePoints:
    """The rows at which the table's distribution changed, in all its columns but `ignore`.

    `time` names a column to sort by. It implies `ordered`, which declares a time series: its
    neighbouring rows may depend on each other, and trends and cycles are normal. With neither,
    the rows themselves decide. `categorical` and `numeric` name columns whose type should not be
    inferred.
    """
    from osdre.changepoints import find  # slow to import, and `compare` does not need it

    return find.find_changepoints(
        table, time=time, ordered=ordered, ignore=ignore, categorical=categorical, numeric=numeric
    )


class Model(Bundle):
    """A bundle that answers questions about tables. It is safe to share between threads.

    Its methods take a pandas, Polars or Arrow table, whose columns are bound by name, or a NumPy
    matrix with the columns in the model's order. Given a Spark DataFrame, `score` and `weights`
    give it back with their columns added.
    """

    def score(self, table: TableLike, *, explain: bool = False) -> Scores:
        """Each row's log-ratio and, from a reference-only model, its log-density and percentile.

        With `explain`, `shares` has each column's share of each row's score.
        """
        self.manifest.require_network("scoring")
        if is_spark(table):
            return cast(Scores, scored(self._engine, table, explain))
        rows, unseen = self._engine.bind_scored(table), UnseenCategories(self.manifest)
        unseen.add(rows)
        warn(unseen.notices())
        return self._engine.explain(rows) if explain else self._engine.score(rows)

    def drift(
        self,
        table: TableLike,
        *,
        alpha: float = ALPHA,
        min_kl: float = MIN_KL,
        rules: RulesLike | None = None,
    ) -> Drift:
        """KL(table ‖ reference). It is `drifted` if p < `alpha` and KL ≥ `min_kl`.

        Its `broken_rules` are of `rules`: a list, or the path of a file of them or of a contract.
        """
        own = given_rules(rules)
        source = ruled_source(table, self.manifest, own)
        found = table_drift(self._engine, source, alpha, min_kl, own)
        return found.drift._with_scope(table=table_name(table))

    def weights(self, table: TableLike, current: TableLike) -> Weights:
        """For each row of `table`, a weight that moves the reference toward `current`."""
        rows = None if is_spark(table) else self._engine.bind(table)
        traffic = current_rows(self._source(current), self.manifest)
        if rows is None:
            return cast(Weights, weighted(self._engine, table, traffic))
        return self._engine.weights(rows, traffic)

    def changepoints(
        self,
        table: TableLike,
        *,
        time: str | None = None,
        ordered: bool | None = None,
        ignore: Sequence[str] = (),
    ) -> ChangePoints:
        """The rows at which the table's distribution changed, in the model's columns but `ignore`.

        `time` names a column to sort by, in place of the model's own. It implies `ordered`, which
        declares that neighbouring rows may depend on each other, as an ordered model does too.
        Where neither the call nor the model says, the rows themselves decide.
        """
        from osdre.changepoints import find

        return find.find_changepoints(
            table, self.manifest, time=time, ordered=ordered, ignore=ignore
        )

    def backtest(
        self,
        table: TableLike,
        *,
        rules: RulesLike | None = None,
        plant_faults: bool = False,
        **settings: Any,
    ) -> "Backtest":
        """The windows, alarms and incidents of a monitor with these settings, on past rows.

        `rules` is a list of rules, or the path of a file of them or of a data contract.

        With `plant_faults`, the usual kinds of fault are also put into copies of some days, and
        the result's `sensitivity` says for each column how often they were caught:

            result = model.backtest(last_year, window_seconds=86400, plant_faults=True)
            missed = [each for each in result.sensitivity if each.caught < each.tried]
        """
        from osdre.monitors.backtest import backtest

        return backtest(self._engine, table, settings | {"rules": given_rules(rules)}, plant_faults)

    def _source(self, table: TableLike) -> Source:
        return as_source(table, self.manifest, self.manifest.reads())

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the engine, whose ONNX session cannot be pickled."""
        return type(self), (self.manifest, self.version, self.files, self.old_keys)

    @cached_property
    def _engine(self) -> Engine:
        # A plain bundle, or the two would hold each other, and their memory, until a collection.
        return Engine(Bundle(self.manifest, self.version, self.files, self.old_keys))
