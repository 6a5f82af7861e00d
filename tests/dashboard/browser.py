"""Headless Chromium, kept off the network, and monitors for it to show."""

from contextlib import contextmanager
from urllib.parse import quote

from playwright.sync_api import expect, sync_playwright

from tests.tools import tool

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
MARKUP = "<img src=x onerror=alert(1)>"
PATIENCE_MS = 60_000

expect.set_options(timeout=PATIENCE_MS)


@contextmanager
def chromium():
    path = tool("chromium")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=FLAGS) as browser,
    ):
        yield browser


@contextmanager
def watching(browser, server, *, allowed=()):
    """A page that must log no error, open no dialog and ask no other host."""
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        page, faults, asked = context.new_page(), [], []
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", lambda entry: entry.type == "error" and faults.append(entry.text))
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: asked.append(request.url))
        yield page
        assert [fault for fault in faults if not any(text in fault for text in allowed)] == []
        assert [url for url in asked if not url.startswith(f"{server.url}/")] == []


def feed(server, name, *tables, **settings):
    path = f"/v1/monitors/{quote(name)}"
    settings = {"model": "example", "window_rows": 200} | settings
    server.http.put(path, json=settings).raise_for_status()
    for table in tables:
        server.http.post(f"{path}/rows", json=table.to_pylist()).raise_for_status()
    return server.http.get(path).json()


def windows(server, name):
    return server.http.get(f"/v1/monitors/{name}/windows").json()["windows"]
