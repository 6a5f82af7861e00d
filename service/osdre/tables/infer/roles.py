"""What the options that give a column a role, such as `--label`, make of a reference's columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from osdre.errors import InputError
from osdre.tables.convert.calendar import CALENDAR_PARTS
from osdre.tables.convert.categories import Labelled
from osdre.tables.convert.cells import MISSING
from osdre.tables.convert.numeric import NUMBER
from osdre.tables.infer.caller import Caller
from osdre.tables.infer.types import declared_options
from osdre.tables.messages import listed, quoted
from osdre.tables.names import fold, is_among
from osdre.tables.schema import Schema

MAX_GIVEN, MAX_CLASSES = 12, 50
ROLES = ("given", "id", "label", "prediction", "model-version")
OTHER_OPTIONS = ("ignore", "time", "by", "outcome", "categorical", "text")
NO_PERFORMANCE = "performance is not estimated: it takes --label and --prediction"
_CALLER = Caller(options=(*OTHER_OPTIONS, *ROLES))


@dataclass(frozen=True)
class Roles:
    """The columns that have those roles, by the names that the table has for them."""

    given: tuple[str, ...]
    id: str | None
    label: str | None
    predictions: dict[str, str | None]
    """With the label whose probability each is, where that was said."""
    model_version: str | None
    """The reference may lack this column, as a training set does."""

    @classmethod
    def of(
        cls,
        header: Sequence[str],
        roles: dict[str, Sequence[str]],
        others: dict[str, Sequence[str]],
    ) -> "Roles":
        """Both map options to the names that they were given."""
        names = [name.strip() for name in header]
        calendar = [
            fold(name)
            for name in roles["given"]
            if fold(name) in CALENDAR_PARTS and not is_among(name, names)
        ]
        if calendar and not others["time"]:
            raise InputError(
                f"--given names {quoted(calendar[0])}, which is no column; add --time, and it is "
                "taken from that",
                code="missing_column",
                column=calendar[0],
            )
        pairs = [_label_and_column(text, names) for text in roles["prediction"]]
        own = roles | {
            "given": [name for name in roles["given"] if fold(name) not in calendar],
            "prediction": [column for _, column in pairs],
            "model-version": [name for name in roles["model-version"] if is_among(name, names)],
        }
        declared = declared_options(names, own, _CALLER)
        for option, named in others.items():  # a context stays a column, with a type and segments
            free = {"given"} if option in ("by", "categorical") else set()
            free |= {"id", "label", "model-version"} if option == "categorical" else set()
            if clashing := {role: each for role, each in own.items() if each and role not in free}:
                declared_options(names, clashing | {option: named}, _CALLER)

        def having(role: str) -> list[str]:
            return [name for name, option in declared.items() if option == role]

        if len(columns := having("prediction")) < len(pairs):
            raise InputError("--prediction names a column twice; give each label its own")
        return cls(
            (*having("given"), *dict.fromkeys(calendar)),
            next(iter(having("id")), None),
            next(iter(having("label")), None),
            dict(zip(columns, (label for label, _ in pairs), strict=True)),
            next(iter(having("model-version") or roles["model-version"]), None),
        )

    def applied(self, schema: Schema, reference: pa.Table) -> tuple[Schema, list[str]]:
        """The schema with these roles, and notices."""
        self._check_given(schema)
        fields, notices = {"given": self.given, "id": self.id, "label": self.label}, []
        fields["model_version"] = self.model_version
        fields["outputs"] = tuple(self.predictions)
        if self.model_version and not is_among(self.model_version, schema.left_out):
            fields["left_out"] = (*schema.left_out, self.model_version)
            notices.append(
                f"the reference has no column {quoted(self.model_version)}, so versions are read "
                "only from later rows"
            )
        if self.model_version and not self.predictions:
            notices.append(
                "no --prediction is given, so every column is expected to be alike in all "
                "versions; if one is the model's output, name it, or a new version will page"
            )
        if not (self.label and self.predictions):
            if self.label or self.predictions:
                notices.append(NO_PERFORMANCE)
            return schema.model_copy(update=fields), notices
        if lists := [name for name in self.predictions if name in schema.lists]:
            raise InputError(
                f"--prediction names {quoted(lists[0])}, which holds lists; give each label's "
                "probability a column, as LABEL=COL",
                column=lists[0],
            )
        cells = reference.column([n.strip() for n in reference.column_names].index(self.label))
        classes, columns = self._task(list(Labelled.read(self.label, cells).counts()))
        if classes and None in self.predictions.values():
            notices.append(
                f"{quoted(columns[0])} is read as the probability of {quoted(classes[1])}"
            )
        if not classes:
            notices.append(
                f"the label {quoted(self.label)} is a number with over two values, so this is read "
                "as a regression; for classes, give --prediction LABEL=COL for each"
            )
        task = {"classes": tuple(classes), "predictions": tuple(columns)}
        return schema.model_copy(update=fields | task), notices

    def _check_given(self, schema: Schema) -> None:
        if len(self.given) > MAX_GIVEN:
            raise InputError(
                f"--given names {len(self.given)} columns, and the limit is {MAX_GIVEN}"
            )
        for name in self.given:
            unfit = dict.fromkeys(schema.left_out, "is left out")
            unfit |= dict.fromkeys(schema.lists, "holds lists")
            unfit |= dict.fromkeys(schema.texts, "holds text")
            if why := unfit.get(name):
                raise InputError(
                    f"--given names {quoted(name)}, which {why}; give a column of numbers or "
                    "categories, and say which with --numeric or --categorical",
                    column=name,
                )
        if self.given and schema.groups.keys() <= set(self.given):
            raise InputError("every column is named by --given, so there is none left to judge")

    def _task(self, seen: list[str]) -> tuple[list[str], list[str]]:
        """The classes, which a regression lacks, and the columns that predict them."""
        name, columns = quoted(self.label), list(self.predictions)
        filled = [label for label in seen if label not in MISSING]
        if all(re.fullmatch(f"{NUMBER}|true|false", label) for label in filled):
            seen = filled
        found = list({label.casefold(): label for label in seen}.values())
        are_numbers = all(re.fullmatch(NUMBER, label) for label in found)
        found.sort(key=float if are_numbers else str.casefold)
        said = Labelled.of(pa.array(list(self.predictions.values()), pa.string()))
        named = [said.labels[i] for i in said.indices]
        if len(found) < 2:
            raise InputError(
                f"the label {name} has only {listed(found)} in the reference; give it others too",
                column=self.label,
            )
        if named == [None] and (len(found) == 2 or are_numbers):
            return found if len(found) == 2 else [], columns
        classes = [label for label in named if label is not None]
        folded = {label.casefold() for label in classes}
        lacking = [label for label in found if label.casefold() not in folded]
        if len(found) == 2 and len(classes) == len(columns) == len(lacking) == 1:
            return [*lacking, *classes], columns
        if lacking or not len(folded) == len(columns) <= MAX_CLASSES:
            raise InputError(
                f"the label {name} has {listed(found)}; give --prediction LABEL=COL once for each, "
                f"up to {MAX_CLASSES}",
                column=self.label,
            )
        if len(classes) > 2:
            return classes, columns
        return found, [columns[[c.casefold() for c in classes].index(found[1].casefold())]]


def _label_and_column(text: str, names: Sequence[str]) -> tuple[str | None, str]:
    """A column's name may have = in it, and so may a label."""
    cuts = [i for i, letter in enumerate(text) if letter == "="]
    if not cuts or is_among(text, names):
        return None, text
    cut = next((i for i in cuts if is_among(text[i + 1 :], names)), cuts[0])
    return text[:cut].strip(), text[cut + 1 :].strip()
