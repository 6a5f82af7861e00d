"""A served model, in the protocol's terms."""

from dataclasses import dataclass
from typing import Annotated, Self

from fastapi import Depends, Request, Response

from osdre.engines.engine import Engine
from osdre.errors import NotFoundError
from osdre.http.routes.models import ModelName
from osdre.http.scorer import MainScorer
from osdre.http.state import Service, State
from osdre.http.v2.inference import Inference
from osdre.http.v2.inputs import MATRIX
from osdre.http.v2.outputs import output_names
from osdre.http.v2.protocol import ModelMetadata, TensorMetadata
from osdre.tables.messages import quoted


@dataclass(frozen=True)
class ServedModel:
    """A model that describes itself and scores in the Open Inference Protocol."""

    name: str
    engine: Engine
    scorer: MainScorer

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
        inference = Inference(self.name, self.engine, body, json_length)
        return await self.scorer.score(
            self.name, self.engine, len(body), inference.read, inference.write
        )


async def _find(model: ModelName, request: Request, service: Service) -> ServedModel:
    return ServedModel.find(service, model, request.path_params.get("version"))


Model = Annotated[ServedModel, Depends(_find)]
