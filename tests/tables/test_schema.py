import copy
import pickle

from osdre.tables import Column, Schema

COLUMNS = (
    Column(name="a", kind="numeric"),
    *(Column(name=f"e[{i}]", kind="numeric", part_of="e") for i in range(2)),
)


def test_groups_are_found_once_and_leave_no_trace():
    used, fresh = Schema(columns=COLUMNS), Schema(columns=COLUMNS)
    assert used.groups is used.groups
    assert (used.groups, used.lists) == ({"a": [0], "e": [1, 2]}, {"e": [1, 2]})
    assert (used, hash(used), dict(used)) == (fresh, hash(fresh), dict(fresh))
    assert used.model_dump_json() == fresh.model_dump_json()
    assert pickle.loads(pickle.dumps(used)).groups == copy.deepcopy(used).groups == fresh.groups


def test_a_copy_with_other_columns_has_its_own_groups():
    schema = Schema(columns=COLUMNS)
    assert schema.lists
    changed = schema.model_copy(update={"columns": COLUMNS[:1]})
    assert (changed.groups, changed.lists) == ({"a": [0]}, {})
