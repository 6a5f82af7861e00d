"""A body that comes with `Content-Encoding: gzip`."""

import asyncio
import zlib

from osdre.errors import UnreadableError


class Gunzip:
    """Expands a body's chunks as they arrive, off the event loop."""

    def __init__(self) -> None:
        self._member = zlib.decompressobj(wbits=31)

    async def __call__(self, chunk: bytes, most: int, more: bool) -> bytes:
        """At most `most` bytes. `more` says that chunks follow."""
        try:
            expanded = await asyncio.to_thread(self._expand, chunk, most)
        except zlib.error as error:
            raise UnreadableError("the body is not gzip, as its Content-Encoding says") from error
        if not (more or self._member.eof or len(expanded) == most):
            raise UnreadableError("the body's gzip is cut short; send it again")
        return expanded

    def _expand(self, chunk: bytes, most: int) -> bytes:
        parts = []
        while chunk and most:
            if self._member.eof:  # files that were joined are one gzip stream
                self._member = zlib.decompressobj(wbits=31)
            parts.append(self._member.decompress(chunk, most))
            chunk, most = self._member.unused_data, most - len(parts[-1])
        return b"".join(parts)
