"""Results as pandas data frames, for those who have pandas."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from osdre.errors import OsdreError


def data_frame(records: Sequence[Sequence[object]], columns: list[str]) -> Any:
    try:
        pandas = import_module("pandas")
    except ImportError as error:
        raise OsdreError(
            "to_pandas needs pandas, which osdre does not install; run `pip install pandas`",
            code="missing_package",
        ) from error
    return pandas.DataFrame(records, columns=columns)
