"""Headless browsers, kept off the network, and monitors for them to show."""

import re
import subprocess
from contextlib import contextmanager
from itertools import product
from urllib.parse import quote

import numpy as np
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from osdre.tables.read.formats.arrow import ARROW, write_arrow
from tests.processes import wait_for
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
PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
}
DESKTOP, PHONE = {"width": 1280, "height": 900}, {"width": 360, "height": 740}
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
def firefox():
    from selenium import webdriver

    options = webdriver.FirefoxOptions()
    options.binary_location = tool("firefox-esr")
    options.add_argument("-headless")
    for name, value in PREFERENCES.items():
        options.set_preference(name, value)
    # With a driver's path, Selenium neither downloads one nor reports its use.
    with webdriver.Firefox(options, webdriver.FirefoxService(tool("geckodriver"))) as driver:
        yield driver


@contextmanager
def watching(browser, server=None, *, allowed=(), has_touch=False):
    """A page that must log no error, open no dialog and ask no other host."""
    own = f"{server.url}/" if server else "file:"
    with browser.new_context(viewport=DESKTOP, timezone_id="UTC", has_touch=has_touch) as context:
        page, faults, asked = context.new_page(), [], []
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", lambda entry: entry.type == "error" and faults.append(entry.text))
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: asked.append(request.url))
        yield page
        faults = [fault for fault in faults if not any(text in fault for text in allowed)]
        assert not faults, faults
        assert [url for url in asked if not url.startswith(own)] == []


def findings(page):
    """axe-core's serious ones, and any sideways scrolling, in both themes and at both widths."""
    found = []
    for scheme, size in product(("light", "dark"), (DESKTOP, PHONE)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size(size)
        wait_for(lambda: page.evaluate("document.documentElement.scrollWidth <= innerWidth"), 10)
        found += [
            (scheme, size["width"], each["id"], [node["target"] for node in each["nodes"]])
            for each in Axe().run(page).response["violations"]
            if each["impact"] in ("serious", "critical")
        ]
    page.set_viewport_size(DESKTOP)
    return found


def heat(page, name):
    """How far from grey each pixel of a column's or a segment's strip is."""
    strip = page.locator(".map .beside", has_text=name).locator("canvas")
    pixels = strip.evaluate("c => [...c.getContext('2d').getImageData(0, 0, c.width, 1).data]")
    return np.ptp(np.reshape(pixels, (-1, 4))[:, :3], axis=1)


def pixels_of(chart, tone):
    """Where a chart has one of the theme's colours: across, from 0 to 1, and down, in pixels."""
    places = chart.locator("canvas").evaluate(
        """(canvas, tone) => {
          const hex = getComputedStyle(canvas).getPropertyValue(`--${tone}`).trim().slice(1);
          const { left, width } = canvas.parentNode.querySelector(".u-over").style;
          const [from, wide] = [left, width].map(parseFloat);
          const { data } = canvas.getContext("2d").getImageData(from, 0, wide, canvas.height);
          const pixels = new DataView(data.buffer), places = [];
          for (let i = 0; i < data.length / 4; i++) {
            if (pixels.getUint32(4 * i) !== parseInt(`${hex}ff`, 16)) continue;
            places.push([i % wide / wide, Math.floor(i / wide)]);
          }
          return places;
        }""",
        tone,
    )
    return np.reshape(places, (-1, 2)).T


def printed(page, folder):
    """Each A4 sheet of a page's PDF: its text, and its pixels as rows of red, green and blue."""
    pdf = folder / "printed.pdf"
    page.pdf(path=pdf, format="A4")
    texts = subprocess.check_output([tool("pdftotext"), pdf, "-"], text=True).split("\f")[:-1]
    images, sheets = subprocess.check_output([tool("pdftoppm"), "-r", "96", pdf]), []
    for text in texts:
        head = re.match(rb"P6\s(\d+) (\d+)\s255\s", images)
        shape = int(head[2]), int(head[1]), 3
        end = head.end() + np.prod(shape)
        sheets.append((text, np.frombuffer(images[head.end() : end], np.uint8).reshape(shape)))
        images = images[end:]
    return sheets


def red_marks(pixels):
    """Where across a sheet, from 0 to 1, a red line runs down a chart."""
    red, green, blue = np.moveaxis(pixels.astype(int), 2, 0)
    totals = ((red - green > 35) & (abs(green - blue) < 15)).cumsum(axis=0)
    return np.flatnonzero((totals[60:] - totals[:-60] >= 55).any(axis=0)) / pixels.shape[1]


def across(track, share):
    """A position for the pointer."""
    return {"x": share * track.bounding_box()["width"], "y": 5}


def feed(server, name, *tables, **settings):
    path = f"/v1/monitors/{quote(name)}"
    settings = {"model": "example", "window_rows": 200} | settings
    server.http.put(path, json=settings).raise_for_status()
    for table in tables:
        body = {"content": write_arrow(table), "headers": {"Content-Type": ARROW}}
        server.http.post(f"{path}/rows", **body).raise_for_status()
    return server.http.get(path).json()


def windows(server, name):
    return server.http.get(f"/v1/monitors/{name}/windows").json()["windows"]
