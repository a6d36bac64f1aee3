"""The exceptions that callers of the sandbox need to know."""

# For errors whose real number nobody has published. No client should match on it.
UNKNOWN_NUMBER = 999999


class SandboxError(Exception):
    """The sandbox could not start, load a file or run a statement."""


class SqlError(SandboxError):
    """A statement failed. If the position is known, it is on `line` of `source`, counting from 1."""

    def __init__(self, message: str, errno: int = UNKNOWN_NUMBER, sqlstate: str = "42601") -> None:
        super().__init__(f"{errno:06d} ({sqlstate}): {message}")
        self.message = message
        self.errno = errno
        self.sqlstate = sqlstate
        self.source: str | None = None
        self.line: int | None = None


class NetworkError(SandboxError):
    """For an `intercept` callback to raise. The client gets no answer, rather than an SQL error.

    :param after_running: Whether the statement runs all the same, so that only its answer is lost.
    """

    def __init__(self, after_running: bool = False) -> None:
        super().__init__("The answer was lost on the network.")
        self.after_running = after_running
