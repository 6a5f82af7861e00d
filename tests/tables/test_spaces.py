import pyarrow as pa
import pytest

from osdre.errors import InputError
from osdre.model.bundle import Bundle
from osdre.model.manifest import Manifest
from osdre.tables import Column, bind, infer_schema, read_body


@pytest.mark.parametrize("space", ["\u00a0", "\u202f", "\u2009", "\u2007", " \u200b"])
def test_odd_spaces_give_the_clean_table_s_result(space):
    rows = [["unit price", "city"], *[["1 234.5", "New York"], ["12 000 ", "Le Mans"]] * 10]
    clean = "\n".join(map(";".join, rows))
    table = read_body(clean.encode(), "text/csv")
    schema, _ = infer_schema(table)
    odd = read_body(clean.replace(" ", space).encode(), "text/csv")
    assert infer_schema(odd) == (schema, [])

    cells = zip(*[[cell.replace(" ", space) for cell in row] for row in rows], strict=True)
    as_text = pa.table({name: column for name, *column in cells})
    assert [c.categories for c in infer_schema(as_text)[0].columns] == [(), ("Le Mans", "New York")]
    for each in (table, odd, as_text):
        assert bind(each, schema).values[:2].tolist() == [[1234.5, 1], [12_000, 0]]


def test_an_amount_with_a_no_break_space_is_refused_and_the_space_is_shown():
    with pytest.raises(InputError, match=r'"12\\u00a0%" is not a number'):
        infer_schema(pa.table({"a": ["12\u00a0%", "7\u00a0%"]}))


def test_a_stored_model_keeps_the_spellings_that_it_has():
    categories = ("a b", "a\u00a0b", "c\u00a0d")
    columns = [Column(name="x\u00a0y", kind="categorical", categories=categories)]
    old = Manifest(columns=columns, format_version=1, kind="baseline", settings={}, diagnostics={})
    rows = bind(pa.table({"x y": [*categories, "c d"]}), Bundle.build(old, b"", {}).manifest)
    assert rows.values.ravel().tolist() == [0, 1, 2, 2]
