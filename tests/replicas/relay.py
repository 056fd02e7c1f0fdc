"""An HTTP relay on loopback to the tests' S3 server, which can be told to misbehave."""

import http.client
import threading
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.s3 import S3


class Reply(NamedTuple):
    status: int
    headers: tuple = ()
    body: bytes = b""


def faithful(request):
    return request.forward()


def hang_up(request):
    return None


class _Request(BaseHTTPRequestHandler):
    def forward(self):
        """The headers stay as they are, since they are signed."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.server.target, 60)) as server:
            server.request(self.command, self.path, self.body, dict(self.headers))
            reply = server.getresponse()
            return Reply(reply.status, tuple(reply.getheaders()), reply.read())

    def _answer(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with suppress(OSError):
            if reply := self.server.rule(self):
                self.send_response_only(reply.status)
                for name, value in reply.headers:
                    if name.lower() not in ("transfer-encoding", "connection"):
                        self.send_header(name, value)
                self.end_headers()
                self.wfile.write(reply.body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = _answer  # noqa: N815


class Relay(ThreadingHTTPServer):
    """`rule` turns a request into a `Reply`, or into None to close the connection."""

    request_queue_size = 64

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Request)
        self.target, self.rule, self.s3 = target.port, faithful, S3(self.server_port)


@contextmanager
def relay_to(s3):
    with Relay(s3) as relay:
        threading.Thread(target=relay.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield relay
        finally:
            relay.shutdown()
