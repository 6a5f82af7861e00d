"""The Open Inference Protocol (KServe v2) over HTTP, with the binary tensor extension."""

from osdre.http.v2.routes import router

__all__ = ["router"]
