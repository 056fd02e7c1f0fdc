"""Model ids: the time in microseconds, then random digits, so that they sort by creation."""

import secrets
import time
from datetime import UTC, datetime, timedelta

_TIME_DIGITS = 14


def new_model_id() -> str:
    return f"{time.time_ns() // 1000:0{_TIME_DIGITS}x}{secrets.token_hex(9)}"


def creation_time(model_id: str) -> datetime:
    microseconds = int(model_id[:_TIME_DIGITS], 16)
    return datetime.fromtimestamp(0, UTC) + timedelta(microseconds=microseconds)
