"""A worker's process. Its arguments are its channel, the board, and whether to log as JSON."""

import logging
import select
import sys

from osdre.http.logs import log_as_json


class _WithoutPandas:
    """Arrow imports pandas wherever it is installed. No body needs it, and it takes 40 MB."""

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


channel, board, logs_json = map(int, sys.argv[1:])
if logs_json:
    log_as_json()
sys.meta_path.insert(0, _WithoutPandas())
# Until there is a model to score, nothing comes, and it takes next to no memory.
select.select([channel], [], [])
try:
    from osdre.http.workers.worker import main

    main(channel, board)
except Exception:
    logging.getLogger("osdre").exception("a worker has failed")
    sys.exit(1)
