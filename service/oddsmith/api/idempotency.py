"""The `Idempotency-Key` header, and what makes two requests the same."""

import hashlib
import json
from typing import Any

from fastapi import Request

from oddsmith.errors import InvalidError
from oddsmith.limits import MAX_KEY_CHARACTERS
from oddsmith.store.jobs import Receipt


def key_of(request: Request) -> str | None:
    """Hash the request's key, which may be quoted or bare. The key itself goes nowhere."""
    given = request.headers.getlist("idempotency-key")
    keys = {text.removeprefix('"').removesuffix('"') for text in given}
    if not keys:
        return None
    key = keys.pop()
    if keys or not 1 <= len(key) <= MAX_KEY_CHARACTERS:
        raise InvalidError(
            "bad_idempotency_key",
            f"Send one Idempotency-Key of 1 to {MAX_KEY_CHARACTERS} characters, such as a UUID.",
        )
    return _digest(key)


def fingerprint(data_sha256: str, charset: str | None, options: dict[str, Any]) -> str:
    return _digest(json.dumps([data_sha256, (charset or "utf-8").lower(), options], sort_keys=True))


def same_model(receipt: Receipt, request_fingerprint: str) -> str:
    """Give the id of a key's model, unless the key came before with another request."""
    if receipt.request != request_fingerprint:
        raise InvalidError(
            "idempotency_key_reused",
            "This Idempotency-Key came before with other data or options. Send the same request "
            "again, or use a new key.",
        )
    return receipt.model_id


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
