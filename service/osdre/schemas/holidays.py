"""The setting `holidays`."""

from collections.abc import Container
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache
from typing import Annotated

from pydantic import BeforeValidator, Field

from osdre.tables.messages import quoted

MAX_HOLIDAYS = 2000
_REMEDY = 'give a code, such as "US" or "DE-BY", or a list of dates'


@lru_cache(maxsize=64)
def public_holidays(code: str) -> Container[date]:
    """Those of a country, or of a part of one, by its code in ISO 3166."""
    import holidays  # which takes a tenth of a second

    country, hyphen, part = code.upper().partition("-")
    if country not in (countries := holidays.list_supported_countries()):
        raise ValueError(f"{quoted(code)} is not a country; {_REMEDY}")
    parts = {each.upper(): each for each in countries[country]}
    if hyphen and part not in parts:
        choices = ", ".join([country, *(f"{country}-{each}" for each in parts.values())])
        raise ValueError(f"{quoted(code)} is not a part of {country}; choose from {choices}")
    return holidays.country_holidays(country, subdiv=parts.get(part))


def _checked(given: object) -> str | list[date]:
    """Checks a value whole, since pydantic would report a fault once for each type in the union."""
    if isinstance(given, str):
        public_holidays(given)
        return given
    if not isinstance(given, list | tuple | set | frozenset):
        raise ValueError(f"{quoted(given)} is neither a country nor a list; {_REMEDY}")
    if len(given) > MAX_HOLIDAYS:
        raise ValueError(f"there are {len(given):,} dates, and the limit is {MAX_HOLIDAYS:,}")
    return [_as_date(each) for each in given]


def _as_date(given: object) -> date:
    """A time, such as one of pandas's timestamps, stands for its own date."""
    if isinstance(given, str):
        with suppress(ValueError):
            given = datetime.fromisoformat(given)
    if isinstance(given, datetime):
        return given.date()
    if isinstance(given, date):
        return given
    raise ValueError(f"{quoted(given)} is not a date; write each as in 2024-12-25")


Holidays = Annotated[
    str | Annotated[list[date], Field(max_length=MAX_HOLIDAYS)], BeforeValidator(_checked)
]
