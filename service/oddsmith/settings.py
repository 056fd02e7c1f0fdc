"""What an operator can change. Each setting is also an `ODDSMITH_*` variable."""

from pathlib import Path

from pydantic import ByteSize, Field
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    """Sizes are numbers of bytes, or have a unit: `500MB`, `4GiB`."""

    model_config = SettingsConfigDict(env_prefix="ODDSMITH_", env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    store: Path = Path("oddsmith-data")
    max_upload_bytes: ByteSize = Field(ByteSize(4 << 30), gt=0)
    max_json_bytes: ByteSize = Field(ByteSize(64 << 20), gt=0)
