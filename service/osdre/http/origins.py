"""Refuses a change that a page of another origin makes a visitor's browser ask for.

A browser asks first before it sends JSON or a key elsewhere, but not before a POST with no body.
"""

from urllib.parse import urlsplit

from fastapi import Depends, Request

from osdre.errors import ForbiddenError


async def _check(request: Request) -> None:
    """Browsers send `Sec-Fetch-Site` only over HTTPS and to loopback. Programs send neither."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        is_own = site in ("same-origin", "none")
    elif origin := headers.get("origin"):
        public = urlsplit(request.app.state.public_url).netloc
        hosts = headers.get("host"), headers.get("x-forwarded-host"), public or None
        is_own = origin.partition("://")[2] in hosts
    else:
        is_own = True
    if not is_own:
        raise ForbiddenError(
            "a page of another origin may not change a monitor; behind a proxy, give the "
            "service's own address as --public-url"
        )


SAME_ORIGIN = [Depends(_check)]
