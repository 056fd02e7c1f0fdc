"""A checkout's service, with models that are trained when a case first asks for them."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.released import replies
from tests.server import environment, serve, wait_until

CHECKOUT = Path(__file__).parents[2]
FIXTURES = CHECKOUT / "tests/fixtures"


class Service:
    def __init__(self, client, folder=None, checkout=CHECKOUT):
        self.client, self.folder, self.checkout = client, folder, checkout
        self._trained = {}
        self._known = {str(folder): "<folder>"} if folder else {}

    def send(self, method, url, body=None, headers=None, **request):
        """`body` is bytes, or anything else as JSON."""
        if body is not None:
            request["content" if isinstance(body, bytes) else "json"] = body
        return self.client.request(method, url, headers=headers, **request)

    def get(self, url):
        return self.send("GET", url)

    def post(self, url, body=None, headers=None, **request):
        return self.send("POST", url, body, headers, **request)

    def trained(self, name, train):
        """The reply of `train(self)`, which runs once."""
        if name not in self._trained:
            response = self._trained[name] = train(self)
            if response.is_success:
                self.name(response.json()["id"], name)
        return self._trained[name]

    def name(self, model_id, name):
        """Have recordings show the model by this name."""
        self._known[model_id] = f"<{name}>"

    def ended(self, model_id):
        def state():
            response = self.get(f"/models/{model_id}")
            return response.json()["status"] in ("ready", "failed") and response

        return wait_until(state)

    def record(self, outcome):
        """A response, or a dict of responses and plain data, as a recording keeps it."""
        if isinstance(outcome, dict):
            return {key: self.record(each) for key, each in outcome.items()}
        if not hasattr(outcome, "status_code"):
            return replies.mask(outcome, self._known)
        sent = {hashlib.sha256(outcome.request.read()).hexdigest(): "<sha256 of the body>"}
        return replies.mask(replies.parse(outcome), self._known | sent)


def importing_from(checkout):
    """Variables under which Python, in a service and its workers, finds this checkout's package."""
    return {"PYTHONPATH": str(Path(checkout, "service").resolve())}


def python(checkout, *args, **settings):
    env = environment(importing_from(checkout) | settings)
    command = [sys.executable, "-P", *map(str, args)]
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False, timeout=60)


@contextmanager
def running(checkout=CHECKOUT, store=None):
    """The checkout's service, on an empty store or on a copy of `store`."""
    found = python(checkout, "-c", "import oddsmith; print(oddsmith.__file__)").stdout.strip()
    assert Path(found).is_relative_to(Path(checkout).resolve()), f"the package is at {found!r}"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "sources").resolve()
        folder.mkdir()
        if store:
            shutil.copytree(store, Path(scratch, "store"))
        settings = {"ODDSMITH_SOURCES": folder, "ODDSMITH_LOG_LEVEL": "error"}
        with serve(Path(scratch, "store"), **importing_from(checkout), **settings) as server:
            yield Service(server.client, folder, checkout)


def public_data():
    folder = os.environ.get("ODDSMITH_TEST_DATA")
    return Path(folder) if folder else None
