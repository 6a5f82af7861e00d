"""One request for inference, from its body to its answer."""

from starlette.responses import Response

from osdre.engines.engine import Engine
from osdre.http.v2.envelope import open_body
from osdre.http.v2.inputs import rows_of
from osdre.http.v2.outputs import choose_outputs, output_names, respond
from osdre.model.scores import Scores
from osdre.tables import Rows


class Inference:
    """Reading the request notes what its answer is to hold."""

    def __init__(self, name: str, engine: Engine, body: bytes, json_length: int | None) -> None:
        self._engine, self._body, self._json_length = engine, body, json_length
        self._about = {"model_name": name, "model_version": engine.bundle.version}
        self._chosen: dict[str, bool] = {}

    def read(self) -> Rows:
        request, binaries = open_body(self._body, self._json_length)
        if request.id is not None:
            self._about["id"] = request.id
        self._chosen = choose_outputs(request, output_names(self._engine))
        return rows_of(request.inputs, binaries, self._engine.scored)

    def write(self, scores: Scores) -> Response:
        return respond(self._about, self._chosen, scores)
