"""The setting `holidays`."""

from collections.abc import Container
from datetime import date
from functools import lru_cache
from typing import Annotated

from pydantic import AfterValidator, Discriminator, Field, Tag

from osdre.tables.messages import quoted

MAX_HOLIDAYS = 2000


@lru_cache(maxsize=64)
def public_holidays(code: str) -> Container[date]:
    """Those of a country, or of a part of one, by its code in ISO 3166."""
    import holidays  # which takes a tenth of a second

    country, _, part = code.upper().partition("-")
    if country not in (parts := holidays.list_supported_countries()):
        raise ValueError(
            f'{quoted(code)} is not a country; give a code, such as "US" or "DE-BY", or a list of '
            "dates"
        )
    if part and part not in parts[country]:
        choices = ", ".join([country, *(f"{country}-{each}" for each in parts[country])])
        raise ValueError(f"{quoted(code)} is not a part of {country}; choose from {choices}")
    return holidays.country_holidays(country, subdiv=part or None)


def _known_country(code: str) -> str:
    public_holidays(code)
    return code


Holidays = Annotated[
    Annotated[str, Field(max_length=64), AfterValidator(_known_country), Tag("country")]
    | Annotated[list[date], Field(max_length=MAX_HOLIDAYS), Tag("dates")],
    Discriminator(lambda given: "country" if isinstance(given, str) else "dates"),
]
