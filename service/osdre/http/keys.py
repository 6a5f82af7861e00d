"""The service's API key, in a request."""

import hmac

from osdre.http.origins import Headers


def has_key(headers: Headers, key: bytes) -> bool:
    """No request has an empty key."""
    scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
    return bool(key) and scheme.lower() == b"bearer" and hmac.compare_digest(given.strip(), key)
