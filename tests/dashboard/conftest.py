import pytest

from tests.dashboard.browser import watching


@pytest.fixture
def page(browser, server):
    with watching(browser, server) as page:
        yield page
