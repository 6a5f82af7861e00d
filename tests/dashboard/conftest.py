import pytest

from tests.dashboard.browser import chromium, watching


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser, server):
    with watching(browser, server) as page:
        yield page
