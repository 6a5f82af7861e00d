"""One tree of errors. Each carries the slug and the HTTP status that a caller sees."""


class OsdreError(Exception):
    """Something that the caller can put right. The message says what came and what to do."""

    status = 400
    code = "bad_request"

    def __init__(self, message: str, *, code: str | None = None) -> None:
        super().__init__(message)
        self.code = code or self.code


class UnreadableError(OsdreError):
    """Bytes that are not the table that they claim to be."""

    code = "unreadable_table"


class NotFoundError(OsdreError):
    status = 404
    code = "not_found"


class TooLargeError(OsdreError):
    status = 413
    code = "too_large"


class UnsupportedFormatError(OsdreError):
    status = 415
    code = "unsupported_format"


class InputError(OsdreError):
    """A table or a setting that could be read, but not used."""

    status = 422
    code = "bad_input"


class BundleError(OsdreError):
    """A model's folder cannot be read or written."""

    status = 503
    code = "broken_bundle"


class NotReadyError(OsdreError):
    status = 503
    code = "not_ready"


class StoreError(OsdreError):
    status = 503
    code = "store_unavailable"


class UnreachableError(OsdreError):
    """The client got no answer."""

    status = 503
    code = "unreachable"


class BusyError(OsdreError):
    status = 503
    code = "busy"


class UnauthorizedError(OsdreError):
    status = 401
    code = "unauthorized"


class SlowBodyError(OsdreError):
    status = 408
    code = "slow_body"
