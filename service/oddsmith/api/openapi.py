"""Print the OpenAPI document: `python -m oddsmith.api.openapi > openapi/openapi.json`."""

import json

from oddsmith.api.app import create_app
from oddsmith.settings import Settings

if __name__ == "__main__":
    print(json.dumps(create_app(Settings()).openapi(), indent=2))
