import subprocess
import sys
from pathlib import Path

import pytest

from tests.api.samples import train
from tests.server import serve

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
]


@pytest.mark.slow
def test_generated_requests_get_no_5xx_and_no_reply_outside_the_document(tmp_path):
    settings = {"ODDSMITH_API_KEYS": "key", "ODDSMITH_LOG_LEVEL": "warning"}
    with serve(tmp_path / "store", **settings) as server:
        server.client.headers["Authorization"] = "Bearer key"
        train(server.client, "a 1 2\nb 2 1\na 2 3\nb 4 4\n", alias="example")
        command = [Path(sys.executable).with_name("schemathesis"), "run"]
        command += [f"{server.url}/openapi.json", "--header", "Authorization: Bearer key"]
        command += ["--checks", ",".join(CHECKS), "--phases", "examples,coverage,fuzzing"]
        command += ["--seed", "1", "--max-examples", "25", "--generation-database", "none"]
        command += ["--suppress-health-check", "all"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
