"""What a command's exit status means."""

import errno
from collections.abc import Iterator

from osdre.errors import OsdreError

DRIFTED = 1
"""Only where `--fail-on-drift` or `--fail-on-incident` asks for it."""
BAD_INPUT = 2
FAILED = 3

_SERVICE_FAULTS = {"busy", "internal_error", "not_ready", "store_unavailable", "unreachable"}
_MACHINE_FAULTS = {errno.EDQUOT, errno.EFBIG, errno.EIO, errno.ENOMEM, errno.ENOSPC}


def explain(error: Exception) -> tuple[int, str]:
    """The status for a failure, and one sentence about it."""
    # Readers blame whatever goes wrong on their input, so the first cause has the last word.
    causes = list(_causes(error))
    if any(isinstance(cause, MemoryError) for cause in causes):
        return FAILED, "there is not enough memory; give the command more, or a smaller table"
    if isinstance(error, OsdreError):
        return FAILED if any(map(_is_no_fault_of_the_input, causes)) else BAD_INPUT, str(error)
    if isinstance(error, OSError):
        return FAILED, str(error)
    words = str(error).strip().partition("\n")[0]
    return FAILED, f"osdre failed unexpectedly ({type(error).__name__}: {words})"


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _is_no_fault_of_the_input(error: BaseException) -> bool:
    if isinstance(error, OsdreError):
        return error.code in _SERVICE_FAULTS
    return isinstance(error, OSError) and error.errno in _MACHINE_FAULTS
