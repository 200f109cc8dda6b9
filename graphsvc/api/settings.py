"""The service's settings. Each is read from the variable GRAPHSVC_ and its name."""

from pathlib import Path
from typing import Any

import platformdirs
from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from graphsvc.model.errors import UsageError
from graphsvc.store.limits import MAX_SECONDS, MIN_MEMORY_MB, Limits

PREFIX = "GRAPHSVC_"
MIB = 1024 * 1024


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    host: str = Field(default="127.0.0.1", min_length=1)  # an empty address would mean every interface
    port: int = Field(default=8000, ge=0, le=65535)
    grpc_port: int | None = Field(default=None, ge=0, le=65535)  # None: no gRPC, but `serve` picks a port
    token: SecretStr | None = None
    send_token: SecretStr | None = None
    token_file: Path = Field(default_factory=lambda: platformdirs.user_state_path("graphsvc") / "token")
    allowed_hosts: str = ""  # separated by commas
    max_body_bytes: int = Field(default=MIB, gt=0)
    max_intake_bytes: int = Field(default=16 * MIB, gt=0)
    max_table_bytes: int = Field(default=128 * MIB, gt=0)
    max_queue_bytes: int = Field(default=1024 * MIB, gt=0)
    requests_per_second: float = Field(default=200, gt=0, allow_inf_nan=False)
    watch: bool = False
    watch_seconds: float = Field(default=1, gt=0, allow_inf_nan=False)
    webhook_url: SecretStr | None = None
    query_seconds: float = Field(default=Limits.seconds, gt=0, le=MAX_SECONDS)
    query_rows: int = Field(default=Limits.rows, gt=0)
    query_memory_mb: int = Field(default=Limits.memory_mb, ge=MIN_MEMORY_MB)

    @property
    def limits(self) -> Limits:
        return Limits(self.query_seconds, self.query_rows, self.query_memory_mb)

    @property
    def send_token_file(self) -> Path:
        return self.token_file.with_name(f"send-{self.token_file.name}")

    @property
    def allowed_names(self) -> set[str]:
        return {name.strip().lower() for name in self.allowed_hosts.split(",")} - {""}

    @property
    def host_names(self) -> set[str]:
        """The names that a request may call this service by."""
        return {"localhost", self.host.lower(), *self.allowed_names}


def read_settings(**overrides: Any) -> Settings:
    """The settings of `serve`: the environment's, under those overrides that aren't None."""
    try:
        settings = Settings(**{name: value for name, value in overrides.items() if value is not None})
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        source = f"--{name.replace('_', '-')}" if overrides.get(name) is not None else PREFIX + name.upper()
        raise UsageError(f"{source}: {problem['msg']}") from None
    # An app that is embedded in another program starts no work unless asked, but `serve` does.
    return settings if "watch" in settings.model_fields_set else settings.model_copy(update={"watch": True})
