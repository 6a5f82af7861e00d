"""A served model, in the protocol's terms."""

from dataclasses import dataclass
from typing import Annotated, Self

from fastapi import Depends, Request, Response

from osdre.engines.engine import Engine
from osdre.errors import NotFoundError
from osdre.http.routes.models import ModelName
from osdre.http.scorer import Scorer
from osdre.http.state import Service, State
from osdre.http.v2.envelope import open_body
from osdre.http.v2.inputs import MATRIX, rows_of
from osdre.http.v2.outputs import choose_outputs, output_names, respond
from osdre.http.v2.protocol import ModelMetadata, TensorMetadata
from osdre.tables import Rows
from osdre.tables.messages import quoted


@dataclass(frozen=True)
class ServedModel:
    """A model that describes itself and scores in the Open Inference Protocol."""

    name: str
    engine: Engine
    scorer: Scorer

    @classmethod
    def find(cls, service: State, name: str, version: str | None) -> Self:
        engine = service.models[name]
        if version not in (None, served := engine.bundle.version):
            raise NotFoundError(
                f'model "{name}" is at version "{served}", not {quoted(version)}; '
                "ask for that one, or for none",
                code="unknown_version",
            )
        return cls(name, engine, service.scorer)

    def metadata(self) -> ModelMetadata:
        width = len(self.engine.scored.columns)
        return ModelMetadata(
            name=self.name,
            versions=[self.engine.bundle.version],
            platform="onnx_onnxv1",
            inputs=[TensorMetadata(name=MATRIX, datatype="FP64", shape=[-1, width])],
            outputs=[
                TensorMetadata(name=name, datatype="FP32", shape=[-1])
                for name in output_names(self.engine)
            ],
        )

    async def infer(self, body: bytes, json_length: int | None) -> Response:
        self.engine.manifest.require_network("inference")
        about = {"model_name": self.name, "model_version": self.engine.bundle.version}
        chosen: dict[str, bool] = {}

        # It runs in a scorer's thread, and notes there what the answer is to hold.
        def read() -> Rows:
            request, binaries = open_body(body, json_length)
            if request.id is not None:
                about["id"] = request.id
            chosen.update(choose_outputs(request, output_names(self.engine)))
            return rows_of(request.inputs, binaries, self.engine.scored)

        return await self.scorer.score(
            self.name, self.engine, len(body), read, lambda scores: respond(about, chosen, scores)
        )


async def _find(model: ModelName, request: Request, service: Service) -> ServedModel:
    return ServedModel.find(service, model, request.path_params.get("version"))


Model = Annotated[ServedModel, Depends(_find)]
