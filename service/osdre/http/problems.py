"""Every failure as `{"error": "a sentence", "code": "a_slug"}`."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from osdre.errors import OsdreError, UnsupportedFormatError, bad_parameters
from osdre.tables.messages import encodable


class Problem(BaseModel):
    """Why a request failed: a sentence for a person, and a code for a program."""

    error: str = Field(examples=['column "age", row 12: "abc" is not a number'])
    code: str = Field(examples=["bad_input"])
    column: str | None = Field(default=None, description="Present if one column is at fault.")
    row: int | None = Field(default=None, description="Present if one row is, counted from 0.")


FAULT = 500, "internal_error", "osdre failed on this request; its log says where"
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}

PROBLEMS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Problem, "description": "The request must change."},
    503: {"model": Problem, "description": "The same request may work later."},
}


def problem(
    status: int,
    code: str,
    error: str,
    headers: Mapping[str, str] | None = None,
    *,
    column: str | None = None,
    row: int | None = None,
) -> Response:
    body = Problem(error=encodable(error), code=code, column=column and encodable(column), row=row)
    return JSONResponse(body.model_dump(exclude_none=True), status, headers)


def problem_of(error: OsdreError) -> Response:
    headers = _HEADERS.get(error.status)
    return problem(
        error.status, error.code, str(error), headers, column=error.column, row=error.row
    )


def handle_problems(app: FastAPI) -> None:
    @app.exception_handler(OsdreError)
    async def ours(_: Request, error: OsdreError) -> Response:
        return problem_of(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        if isinstance(error.body, bytes):
            unread = "the body must be JSON, with Content-Type: application/json"
            return problem(UnsupportedFormatError.status, UnsupportedFormatError.code, unread)
        return problem_of(bad_parameters(error.errors()))

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> Response:
        sentence = f"{request.method} {request.url.path}: {error.detail}; /docs lists the routes"
        code = HTTPStatus(error.status_code).name.lower()
        return problem(error.status_code, code, sentence, error.headers)

    @app.exception_handler(Exception)
    async def fault(_: Request, __: Exception) -> Response:
        return problem(*FAULT)
