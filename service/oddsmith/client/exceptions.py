"""What the client raises."""

from oddsmith.schemas.replies import Problem


class ClientError(Exception):
    """A call failed. `code` is stable; `status` is None where no reply came."""

    def __init__(
        self,
        code: str,
        detail: str,
        status: int | None = None,
        line: int | None = None,
        column: str | None = None,
    ) -> None:
        super().__init__(code, detail, status, line, column)
        self.code = code
        self.detail = detail
        self.status = status
        self.line = line
        self.column = column

    def __str__(self) -> str:
        return self.detail


class RefusedError(ClientError):
    """The service answered with a 4xx problem, or the client saw the fault before sending."""


class ServiceError(ClientError):
    """The service failed, or the reply came from something else, such as a proxy."""


class UnreachableError(ClientError):
    """Nothing answered, or the connection broke."""


def error_of(problem: Problem) -> ClientError:
    kind = RefusedError if problem.status < 500 else ServiceError
    return kind(problem.code, problem.detail, problem.status, problem.line, problem.column)
