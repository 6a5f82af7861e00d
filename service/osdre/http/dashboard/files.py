"""The pages at `/` and `/docs`, and their files. They hold no data, and so need no key."""

import mimetypes
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.staticfiles import StaticFiles

from osdre.views.document import STATIC

router = APIRouter(include_in_schema=False)

_FILES = StaticFiles(directory=Path(__file__).parent / "static")
_COMPONENTS = StaticFiles(directory=STATIC)
_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; "
)
# With trusted types the browser parses no string as HTML, so a name cannot become markup.
_OURS = _POLICY + "style-src 'self'; img-src 'self'; require-trusted-types-for 'script'"
_SWAGGER = _POLICY + "style-src 'self' 'unsafe-inline'; img-src 'self' data:"

# Windows may map it to text/plain, which a browser will not run as a module.
mimetypes.add_type("text/javascript", ".js")


@router.get("/")
async def page(request: Request) -> Response:
    return await _file(_FILES, "index.html", request)


@router.get("/docs")
async def docs(request: Request) -> Response:
    return await _file(_FILES, "docs.html", request, _SWAGGER)


@router.get("/ui/static/views/{path:path}")
async def component(path: str, request: Request) -> Response:
    return await _file(_COMPONENTS, path, request)


@router.get("/ui/static/{path:path}")
async def static(path: str, request: Request) -> Response:
    return await _file(_FILES, path, request)


async def _file(files: StaticFiles, path: str, request: Request, policy: str = _OURS) -> Response:
    response = await files.get_response(path, request.scope)
    response.headers["Content-Security-Policy"] = policy
    response.headers["X-Content-Type-Options"] = "nosniff"
    # Checked at each load, so that an upgrade never mixes old modules with new.
    response.headers["Cache-Control"] = "no-cache"
    return response
