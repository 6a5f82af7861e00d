"""Work that no request asks for."""

import asyncio
import logging
from collections.abc import Callable

from osdre.errors import StoreError

logger = logging.getLogger("osdre")


async def every(seconds: float, work: Callable[[], None]) -> None:
    """Do `work` off the event loop, again and again, whatever goes wrong with it."""
    while True:
        try:
            await asyncio.to_thread(work)
        except StoreError:  # the store has logged why
            await asyncio.sleep(5 * seconds)
        except Exception:
            logger.exception("%s failed", work.__name__)
        await asyncio.sleep(seconds)
