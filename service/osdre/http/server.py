"""uvicorn's server, in the main process, with its workers."""

import asyncio
import socket
from collections.abc import Coroutine
from functools import partial
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from osdre.http.protocol import Http1
from osdre.http.workers.pool import Pool

_DRAIN_SECONDS = 50
"""After SIGTERM. A client that never reads its answer would otherwise hold the exit for ever."""
_KEEP_ALIVE_SECONDS = 75
"""Longer than a load balancer's usual 60, so that it never reuses a connection that is closing."""


class Server(uvicorn.Server):
    """It lends connections to workers, and serves those that come back."""

    def __init__(self, app: ASGIApp, pool: Pool) -> None:
        protocol: Any = partial(Http1, lend=pool.lend)
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            http=protocol,
            ws="none",
            timeout_graceful_shutdown=_DRAIN_SECONDS,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        )
        super().__init__(config)
        self._pool = pool

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        self._pool.start(lambda *returned: self._add_task(self._adopt(*returned)))
        await super().startup(sockets)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._add_task(self._drain_workers())
        try:
            await super().shutdown(sockets)
        finally:
            self._pool.kill()

    def _add_task(self, work: Coroutine[None, None, None]) -> None:
        """One that uvicorn waits for before it exits, within the same time as for requests."""
        self.server_state.tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self.server_state.tasks.discard)

    async def _adopt(self, connection: socket.socket, unread: bytes) -> None:
        protocol = Http1(
            config=self.config,
            server_state=self.server_state,
            app_state=self.lifespan.state,
            lend=self._pool.lend,
            unread=unread,
        )
        try:
            await asyncio.get_running_loop().connect_accepted_socket(lambda: protocol, connection)
        except OSError:  # its client has gone
            connection.close()
        else:
            if self.should_exit:
                protocol.shutdown()

    async def _drain_workers(self) -> None:
        await self._pool.stop()
        while self.server_state.connections:  # some of which have only now come back
            await asyncio.sleep(0.1)
