"""What a program can name: routes, parameters, commands, flags, settings and client methods."""

import json
from pathlib import Path

from tests.released.service import python


def _choices(schema):
    nested = (choice for each in schema.get("anyOf", []) for choice in _choices(each))
    return [*schema.get("enum", []), *nested]


def _operation(operation):
    parameters = operation.get("parameters", [])
    return {
        "id": operation["operationId"],
        "parameters": {
            f"{each['in']}:{each['name']}": dict.fromkeys(_choices(each.get("schema", {})), True)
            for each in parameters
        },
        "required": sorted(each["name"] for each in parameters if each.get("required")),
        "takes": dict.fromkeys(operation.get("requestBody", {}).get("content", {}), True),
        "gives": {
            status: dict.fromkeys(reply.get("content", {}), True)
            for status, reply in operation["responses"].items()
            if status.startswith("2")
        },
    }


def surface(service):
    """Sets are objects here, so that a comparison lets them grow."""
    routes = {
        f"route/{method.upper()} {path}": _operation(operation)
        for path, operations in service.get("/openapi.json").json()["paths"].items()
        for method, operation in operations.items()
    }
    done = python(service.checkout, Path(__file__).with_name("names.py"), COLUMNS=200)
    assert done.returncode == 0, done.stderr
    return routes | json.loads(done.stdout)
