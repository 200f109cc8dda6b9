"""What routes ask for: the graph, their body, and a way to answer."""

from typing import Annotated, Any, Self

from fastapi import Depends, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict, ValidationError

from graphsvc.graph import Graph
from graphsvc.report.documents import to_json


async def _graph(request: Request) -> Graph:
    graph: Graph = request.app.state.graph
    return graph


ServedGraph = Annotated[Graph, Depends(_graph)]


async def raw_body(request: Request) -> bytes:
    return await request.body()


def json_response(document: object) -> Response:
    """The same JSON as the command line's. A route's `response_model` then only describes it."""
    return Response(to_json(document), media_type="application/json")


class JsonBody(BaseModel):
    """A request's body. A misspelled field is refused, since ignoring it would answer another question."""

    model_config = ConfigDict(extra="forbid", strict=True)

    @classmethod
    def documented(cls) -> dict[str, Any]:
        """A route's `openapi_extra`, since FastAPI doesn't see a body that `read` parses."""
        schema = cls.model_json_schema()
        return {"requestBody": {"required": "required" in schema, "content": {"application/json": {"schema": schema}}}}

    @classmethod
    async def read(cls, request: Request) -> Self:
        """Read JSON whatever the Content-Type, which `curl -d` gets wrong. No body means no fields."""
        return await run_in_threadpool(cls.parse, await request.body())

    @classmethod
    def parse(cls, body: bytes) -> Self:
        try:
            return cls.model_validate_json(body or b"{}")
        except ValidationError as error:
            problem = error.errors()[0]
            place = problem["loc"][0] if problem["loc"] else "the body"
            unknown = problem["type"] == "extra_forbidden"
            reason = f"no such field; the fields are {', '.join(cls.model_fields)}" if unknown else problem["msg"]
            raise HTTPException(422, f"{place}: {reason}") from None
