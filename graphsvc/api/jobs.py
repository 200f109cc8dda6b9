"""Training, as a background job."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response

from graphsvc.api.dependencies import JsonBody
from graphsvc.live.jobs import JOBS_KEPT, BusyError, Job, Jobs
from graphsvc.model.window import Window


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    yield
    app.state.jobs.close()


router = APIRouter(lifespan=_lifespan)


class Training(JsonBody):
    """There is no `cluster`: a request must not choose an address for the service to connect to."""

    start: str | int | float | None = None
    end: str | int | float | None = None
    size: str | None = None
    seed: int | None = None
    metric_method: str | None = None


@router.post("/train", status_code=202, openapi_extra=Training.documented())
def train(training: Annotated[Training, Depends(Training.read)], request: Request, response: Response) -> Job:
    """Start learning what is normal. `Location` names the job to poll."""
    from graphsvc.analysis.trainers.job import TrainingOptions

    Window.between(training.start, training.end)
    TrainingOptions.parse(training.model_dump(exclude={"start", "end"}, exclude_none=True))
    jobs: Jobs = request.app.state.jobs
    try:
        job = jobs.train(training.model_dump(exclude_none=True))
    except BusyError as error:
        raise HTTPException(409, str(error)) from None
    response.headers["Location"] = f"/jobs/{job.id}"
    return job


@router.get("/jobs/{id}")
def job(id: str, request: Request) -> Job:
    """A job's progress, and at its end the models or the error."""
    jobs: Jobs = request.app.state.jobs
    if found := jobs.get(id):
        return found
    raise HTTPException(404, f"there is no job {id!r} among the last {JOBS_KEPT} that were started on this machine")
