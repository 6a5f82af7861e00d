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

    Args:
        reference: Normal rows: a pandas, Polars, Arrow or NumPy table, or the path of a file.
        current: The rows to judge, in any of those forms.
        alpha: The result is `drifted` only if its p-value is under this.
        min_kl: And only if its KL is at least this, in nats.
        rules: A list of rules, or the path of a file of them or of a data contract.

    The other arguments are those of `baseline`, which is the better call where one reference meets
    many tables.

    Example:
        >>> drift = osdre.compare(past, today, rules=[{"column": "amount", "min": 0.01}])
        >>> drift.drifted, drift.columns[0].name
        (True, 'amount')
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
    """Keep `reference` as a baseline, which does all but `score`, and so needs no training.

    Args:
        reference: Normal rows: a pandas, Polars, Arrow or NumPy table, or the path of a file.
        seed: The same seed gives the same result.
        ignore: Columns to leave out.
        only: Leave out every column that neither this nor another argument names.
        categorical: Columns to read as categories, whatever they look like.
        numeric: Columns to read as numbers.
        text: Columns to read as sentences.
        outcome: Columns that only the reference has, whose means each drift then estimates.
        time: A column to sort by. It implies `ordered`.
        ordered: Whether neighbouring rows may depend on each other. By default the rows decide.
        by: Columns each of whose common values is a segment, which is judged apart as well.
        given: A context. Drift is then that of the other columns, given these.
        id: The column that joins late labels to rows.
        label: The column of the truth. With `prediction`, each drift has your model's metrics.
        prediction: The column of your model's output, or "LABEL=COLUMN" for each class.
        model_version: The column that says which version of your model answered.

    Example:
        >>> osdre.baseline(past, by=["country"]).save(folder / "orders")
    """
    columns = ColumnOptions.among(locals())
    prepared = prepare_baseline(reference, columns, seed)
    warn([*prepared.notices, *prepared.manifest.diagnostics.warnings])
    return Model.build(prepared.manifest, b"", prepared.reference.arrays())


def load(path: str | os.PathLike[str]) -> "Model":
    """Open a bundle.

    Args:
        path: The folder that `osdre baseline`, `osdre train` or `save` wrote.

    Example:
        >>> osdre.load(folder / "orders").manifest.kind
        'baseline'
    """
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
    """The rows at which a table's distribution changed.

    Args:
        table: The whole sequence.
        time: A column to sort by. It implies `ordered`.
        ordered: True for a time series, in which trends and cycles are normal. False for
            independent rows. By default the rows decide.
        ignore: Columns to leave out.
        categorical: Columns to read as categories, whatever they look like.
        numeric: Columns to read as numbers.

    Example:
        >>> points = osdre.find_changepoints(today, ordered=False).to_pandas()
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
        """How unusual each row is, or how like the target. It needs a trained bundle.

        Args:
            table: The rows to score.
            explain: Also give `shares`, each column's part in each row's score.

        Returns:
            Each row's `log_ratio` and, without a target, its `log_density`, `percentile` and
            `outlier_score`.

        Example:
            >>> unusual = model.score(today).percentile < 1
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
        """How far a table has drifted from the reference, as KL(table ‖ reference).

        Args:
            table: The rows to judge.
            alpha: The result is `drifted` only if its p-value is under this.
            min_kl: And only if its KL is at least this, in nats.
            rules: A list of rules, or the path of a file of them or of a data contract.

        Example:
            >>> model.drift(today).drifted
            True
        """
        own = given_rules(rules)
        source = ruled_source(table, self.manifest, own)
        found = table_drift(self._engine, source, alpha, min_kl, own)
        return found.drift._with_scope(table=table_name(table))

    def weights(self, table: TableLike, current: TableLike) -> Weights:
        """Sample weights that make rows like the reference stand for current ones.

        Args:
            table: The rows to weight, such as a training set.
            current: The rows that they should stand for.

        Example:
            >>> sample_weight = model.weights(past, current=today).weights
        """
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
        """The rows at which a table's distribution changed, in the bundle's columns.

        Args:
            table: The whole sequence.
            time: A column to sort by. It implies `ordered`.
            ordered: True for a time series, in which trends and cycles are normal. False for
                independent rows. By default the rows decide.
            ignore: Columns to leave out.

        The bundle's own time column and order hold unless these arguments give others.

        Example:
            >>> points = model.changepoints(today).to_pandas()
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
        """The windows, alarms and incidents that a monitor would have had on past rows.

        Args:
            table: The past rows.
            rules: A list of rules, or the path of a file of them or of a data contract.
            plant_faults: Also put the usual kinds of fault into copies of some days. The result's
                `sensitivity` says for each column how often they were caught.
            **settings: Those of `Client.put_monitor`.

        Example:
            >>> len(model.backtest(today, window_rows=250).windows)
            2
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
