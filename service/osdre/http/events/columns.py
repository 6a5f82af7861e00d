"""Which of a monitor's columns the inputs and the outputs of a model are."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import pyarrow as pa

from osdre.errors import InputError
from osdre.http.bodies import dated
from osdre.http.events.envelopes import Event
from osdre.http.events.payloads import UNNAMED, Columns, Payload, unfit
from osdre.monitors.reading import Setup
from osdre.schemas.columns import ColumnOptions
from osdre.tables import as_table
from osdre.tables.convert.numeric import NUMBER
from osdre.tables.limits import check_body_shape
from osdre.tables.messages import listed
from osdre.tables.names import fold, is_among
from osdre.tables.nested.paths import parents_of
from osdre.tables.read.formats.records import from_columns

PREDICTION = "prediction"
"""The column of an output that has no name, where a monitor names none."""


class ColumnMap:
    """Makes one monitor's rows of requests and their responses."""

    def __init__(self, setup: Setup) -> None:
        self._setup, self._model = setup, setup.model
        self._options = setup.settings.columns or ColumnOptions()
        self._roles = setup.model or self._options

    def inputs(self, request: Payload) -> Columns:
        """A request's cells, under the monitor's names."""
        columns = request.columns
        if len(columns) == 1 and self._is_matrix(request):
            return self._by_position(*columns.values())
        if self._are_frames(columns):
            columns = {name: [x for own in cells for x in own] for name, cells in columns.items()}
        if len(set(map(len, columns.values()))) > 1:
            raise unfit(f"the inputs {listed(list(columns))} differ in their numbers of rows")
        if not columns or (self._model and not any(map(self._is_known, columns))):
            raise unfit(
                f"the request has none of the monitor's columns, {listed(self._features)}; if they "
                "are those of another step, name it in the logger's URL, as &component=transformer"
            )
        return {name: [self._cell(name, x) for x in cells] for name, cells in columns.items()}

    def needs_response(self, request: Payload) -> bool:
        """Whether a request leaves any column unfilled. It raises if the request does not fit."""
        inputs = self.inputs(request)
        if self._model is None:
            return True
        wanted = [*self._model.groups, *filter(None, [self._model.model_version])]
        given = set(map(fold, inputs))
        return any(given.isdisjoint(self._spellings[name]) for name in wanted)

    def table(self, event: Event, request: Payload, response: Payload) -> pa.Table:
        """The rows of a request. A column that neither half has is missing."""
        inputs = self.inputs(request)
        rows = len(next(iter(inputs.values())))
        columns = inputs | self._outputs(response, inputs, rows)
        version = response.version or (event.endpoint if response.columns else None)
        beside: dict[str | None, list[Any]] = {
            self._roles.id: ids_of(request.id or event.id, rows),
            self._roles.model_version: [version or None] * rows,
        }
        for name, cells in beside.items():
            if name and not _holds(columns, name):
                columns[name] = cells
        check_body_shape(rows, len(columns) + len(self._features))
        # A null may stand for an object, whose fields are then the columns that are missing.
        filled = {name: cells for name, cells in columns.items() if cells.count(None) < rows}
        filled = filled or {next(iter(self._expected or columns)): [None] * rows}
        records = [
            dict(zip(filled, row, strict=True)) for row in zip(*filled.values(), strict=True)
        ]
        table = as_table(records, self._model)
        given = set(map(fold, table.column_names))
        for name in self._expected or columns:
            if given.isdisjoint(self._own_spellings(name)):
                table = table.append_column(name, pa.nulls(rows))
        return dated(table, self._setup.time, event.time)

    def labels(self, id: str, truth: Payload) -> pa.Table:
        """Of Seldon's feedback. A truth is a label, or has a 1 in the place of its class."""
        label, cells = self._roles.label or "label", list(truth.columns.values())
        rows = cells[0] if len(cells) == 1 else list(map(list, zip(*cells, strict=False)))
        named = [name for name in truth.columns if fold(name) == fold(label)]
        labels = [self._label(row) for row in (truth.columns[named[0]] if named else rows)]
        return from_columns({self._roles.id or "id": ids_of(id, len(labels)), label: labels})

    @cached_property
    def _predictions(self) -> list[str]:
        """The columns that a response fills, whatever its outputs are called."""
        given = [each.rpartition("=")[2].strip() for each in self._options.prediction]
        if self._model is None:
            return given
        named = self._model.outputs or self._model.predictions or given or [PREDICTION]
        return [name for name in named if is_among(name, list(self._model.groups))]

    @cached_property
    def _features(self) -> list[str]:
        """The columns that a request fills, in order."""
        names = self._model.groups_as_given if self._model else self._options.only
        return [name for name in names if not is_among(name, self._predictions)]

    @cached_property
    def _expected(self) -> list[str]:
        """The columns that every table is to have, so that tables can be stacked."""
        if self._model is None:
            return []
        return [*self._model.groups, *filter(None, [self._model.id, self._model.model_version])]

    @cached_property
    def _spellings(self) -> dict[str, set[str]]:
        """The keys that may hold each column: its name, an object above it, or its first cell."""
        spellings = {}
        for name in self._expected:
            path = fold(name).split(".")
            above = {".".join(path[:depth]) for depth in range(1, len(path))}
            spellings[name] = above | self._own_spellings(name)
        return spellings

    @cached_property
    def _known(self) -> set[str]:
        groups = self._model.groups if self._model else ()
        return set[str]().union(*(self._spellings[name] for name in groups))

    def _own_spellings(self, name: str) -> set[str]:
        if self._model and name in self._model.lists:
            return {fold(name), fold(self._model.columns[self._model.lists[name][0]].name)}
        return {fold(name)}

    def _is_known(self, name: str) -> bool:
        return fold(name) in self._known

    def _is_matrix(self, request: Payload) -> bool:
        """Whether a lone input holds all the columns, and is not one of them."""
        ((name, cells),) = request.columns.items()
        if name == UNNAMED:
            return True
        if self._is_known(name) or is_among(name, self._options.named):
            return False
        has_lists = bool(cells) and isinstance(cells[0], list)
        return has_lists or (request.has_tensors and self._model is not None)

    def _are_frames(self, columns: Columns) -> bool:
        """Whether each instance is a table of its own, as KServe's sklearn server takes them."""
        if self._model and self._model.lists:
            return False
        cells = [cell for own in columns.values() for cell in own]
        if not all(isinstance(cell, list) for cell in cells):
            return False
        return len({tuple(map(len, own)) for own in columns.values()}) == 1

    def _cell(self, name: str, cell: Any) -> Any:
        """TensorFlow's inputs have a list of one for a single value."""
        is_single = isinstance(cell, list) and len(cell) == 1 and self._model is not None
        return cell[0] if is_single and name in self._single else cell

    @cached_property
    def _single(self) -> set[str]:
        return self._model.groups.keys() - self._model.lists.keys() if self._model else set()

    def _by_position(self, rows: list[Any]) -> Columns:
        if not rows:
            return {name: [] for name in self._features or ["x0"]}
        if not isinstance(rows[0], list):
            rows = [rows] if len(rows) == len(self._features) > 1 else [[cell] for cell in rows]
        if not all(isinstance(row, list) and len(row) == len(rows[0]) for row in rows):
            raise unfit("the request's rows differ in length")
        check_body_shape(len(rows), width := len(rows[0]))
        model, names = self._model, [f"x{i}" for i in range(width)]
        if model and len(self._features) == 1 and self._features[0] in model.lists and width > 1:
            return {self._features[0]: rows}
        if width == len(self._features) and not (model and self._is_numbered(names)):
            names = self._features
        elif model and not self._is_numbered(names):
            parts = {name: [model.columns[i].name for i in x] for name, x in model.lists.items()}
            names = [part for name in self._features for part in parts.get(name, [name])]
        if not 0 < width == len(names):
            raise unfit(
                f"the request has {width:,} unnamed inputs and the monitor has {len(names):,}, "
                f"{listed(names)}; name the inputs, or make the baseline of just the model's "
                "inputs, in their order, and its --prediction"
            )
        return {name: [row[i] for row in rows] for i, name in enumerate(names)}

    def _is_numbered(self, names: list[str]) -> bool:
        """Whether the monitor's own inputs came unnamed, and so many. It may have left some out."""
        own = [*self._model.groups, *self._model.left_out] if self._model else []
        return {name for name in own if re.fullmatch(r"x\d+", name)} == set(names)

    def _outputs(self, response: Payload, inputs: Columns, rows: int) -> Columns:
        wanted = [name for name in self._predictions if not _holds(inputs, name)]
        outputs = {name: _of_rows(cells, rows) for name, cells in response.columns.items()}
        if not (outputs and rows):
            return {name: [None] * rows for name in wanted}
        own = {name: cells for name, cells in outputs.items() if len(cells) == rows}
        if self._model is None and not self._predictions:
            given = list(inputs)
            return {k or PREDICTION: v for k, v in own.items() if not is_among(k, given)}
        parents = [parent for name in wanted for parent in parents_of(name)]
        named = {
            name: cells
            for name, cells in own.items()
            if (self._is_known(name) or is_among(name, parents))
            and not is_among(name, [*inputs, *self._predictions])
        }
        wanted = [name for name in wanted if not _holds(named, name)]
        if wanted and not own:
            counts = listed([str(len(cells)) for cells in outputs.values()])
            raise unfit(f"the request has {rows:,} rows, and its response has {counts}")
        return named | (self._predicted(own, wanted) if wanted else {})

    def _predicted(self, outputs: Columns, wanted: list[str]) -> Columns:
        """By name if that can be, and otherwise from the widest output that fits."""
        folded = {fold(name): cells for name, cells in outputs.items()}
        if len(wanted) == 1 and fold(wanted[0]) in folded:
            outputs = {wanted[0]: folded[fold(wanted[0])]}
        else:
            for names in wanted, self._predicted_classes:
                if len(names) == len(wanted) and all(fold(name) in folded for name in names):
                    return {k: folded[fold(name)] for k, name in zip(wanted, names, strict=True)}
        if self._model and wanted[0] in self._model.lists and len(outputs) == 1:
            return {wanted[0]: next(iter(outputs.values()))}

        choices = [[x if isinstance(x, list) else [x] for x in own] for own in outputs.values()]
        if len(choices) > 1 and all(_width(choice) == 1 for choice in choices):
            together = [[x[0] for x in row] for row in zip(*choices, strict=True)]
            if _are_shares(together) or len(choices) == len(wanted):
                choices = [together]
        fitting = [choice for choice in choices if self._fits(choice, wanted)]
        if len(fitting) > 1:  # such as a class beside its probability
            fitting = [x for x in fitting if any(isinstance(row[0], float) for row in x)] or fitting
            widest = max(map(_width, fitting))
            fitting = [choice for choice in fitting if _width(choice) == widest]
        if len(fitting) != 1:
            names = listed([name or "predictions" for name in outputs])
            raise unfit(
                f"{'several' if fitting else 'none'} of the response's outputs ({names}, with "
                f"{listed([str(_width(x)) for x in choices])} values in a row) could be "
                f"{listed(wanted)}; give the outputs and the --prediction columns the same names"
            )
        places = range(len(wanted)) if _width(fitting[0]) == len(wanted) else [self._positive]
        return {k: [row[i] for row in fitting[0]] for k, i in zip(wanted, places, strict=True)}

    def _fits(self, rows: list[list[Any]], wanted: list[str]) -> bool:
        width = _width(rows)
        return width == len(wanted) or (len(wanted) == 1 and width == 2 and _are_shares(rows))

    @property
    def _predicted_classes(self) -> Sequence[str]:
        classes = self._model.classes if self._model else ()
        return classes[1:] if len(classes) == 2 else classes

    @cached_property
    def _classes(self) -> list[str]:
        """In the order of a model's outputs: two are sorted, and more are as they were given."""
        classes = list(self._model.classes) if self._model else []
        are_numbers = all(re.fullmatch(NUMBER, name) for name in classes)
        if len(classes) == 2:
            classes.sort(key=float if are_numbers else str.casefold)
        return classes

    @property
    def _positive(self) -> int:
        """Which of two probabilities a monitor's one column holds."""
        own = self._predicted_classes
        return self._classes.index(own[0]) if len(own) == 1 else 1

    def _label(self, truth: Any) -> Any:
        if not isinstance(truth, list):
            return truth
        if len(truth) == 1:
            return truth[0]
        if len(truth) != len(self._classes) or not _are_shares([truth]):
            raise InputError("the feedback's truth is neither a label nor a 1 among zeros")
        return self._classes[truth.index(max(truth))]


def ids_of(id: str, rows: int) -> list[str]:
    return [id] if rows == 1 else [f"{id}-{row}" for row in range(rows)]


def _holds(columns: Columns, path: str) -> bool:
    """Whether a column is among some, or is a field of their objects."""

    def has(cell: Any, rest: str) -> bool:
        return isinstance(cell, dict) and _holds({k: [x] for k, x in cell.items()}, rest)

    path = fold(path)
    for name, cells in columns.items():
        rest = path.removeprefix(f"{fold(name)}.")
        if fold(name) == path or (rest != path and any(has(cell, rest) for cell in cells)):
            return True
    return False


def _of_rows(cells: list[Any], rows: int) -> list[Any]:
    """An output's cell for each row. For one row, a model may leave out the outer list."""
    cells = [cells] if rows == 1 < len(cells) and not isinstance(cells[0], list) else cells
    return [cell[0] if isinstance(cell, list) and len(cell) == 1 else cell for cell in cells]


def _width(rows: list[list[Any]]) -> int:
    """It is 0 if the rows differ."""
    widths = set(map(len, rows))
    return widths.pop() if len(widths) == 1 else 0


def _are_shares(rows: list[list[Any]]) -> bool:
    """Whether each row could be the probabilities of all classes, rounded."""
    are_numbers = all(isinstance(x, int | float) and 0 <= x <= 1 for row in rows for x in row)
    return are_numbers and all(abs(sum(row) - 1) < 0.02 for row in rows)
