import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    if not os.environ.get("OSDRE_DATA"):
        pytest.skip("OSDRE_DATA does not name the folder of public data sets")
    return Path(os.environ["OSDRE_DATA"]).resolve()
