"""Scores → the outputs that a request asks for, each as JSON or binary."""

from typing import Any

import numpy as np
import orjson
from starlette.responses import Response

from osdre.engines.engine import Engine
from osdre.errors import InputError
from osdre.http.v2.protocol import JSON_LENGTH, InferenceRequest
from osdre.model.scores import PER_ROW, Scores
from osdre.tables.messages import listed, quoted

BINARY = "application/octet-stream"
_OUTPUTS = {"baseline": (), "pair": PER_ROW[:1], "reference_only": PER_ROW}


def output_names(engine: Engine) -> list[str]:
    return list(_OUTPUTS[engine.manifest.kind])


def choose_outputs(request: InferenceRequest, names: list[str]) -> dict[str, bool]:
    """Whether each output is to be binary, in the order that they were asked for."""
    default = bool(request.parameters and request.parameters.binary_data_output)
    chosen = {}
    for output in request.outputs or ():
        if output.name not in names:
            raise InputError(
                f"the model has no output {quoted(output.name)}; it has {listed(names)}",
                code="unknown_output",
            )
        if output.name in chosen:
            raise InputError(f"output {quoted(output.name)} is asked for twice; ask for it once")
        binary = output.parameters.binary_data if output.parameters else None
        chosen[output.name] = default if binary is None else binary
    return chosen or dict.fromkeys(names, default)


def respond(about: dict[str, str], chosen: dict[str, bool], scores: Scores) -> Response:
    columns, outputs, binaries = scores.columns(), [], []
    for name, binary in chosen.items():
        values = np.ascontiguousarray(columns[name], "<f4")
        output: dict[str, Any] = {"name": name, "datatype": "FP32", "shape": values.shape}
        if binary:
            output["parameters"] = {"binary_data_size": values.nbytes}
            binaries.append(values.data)
        else:
            output["data"] = values
        outputs.append(output)
    answer = {**about, "parameters": scores.sides(), "outputs": outputs}
    content = orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY)
    if not binaries:
        return Response(content, media_type="application/json")
    headers = {JSON_LENGTH: str(len(content))}
    return Response(b"".join([content, *binaries]), headers=headers, media_type=BINARY)
