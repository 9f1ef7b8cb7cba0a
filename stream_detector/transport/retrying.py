"""What happens when Kafka or the registry is away: the transport retries, and its caller decides how long."""

import time
from collections.abc import Callable
from typing import Literal, TypeAlias, TypeVar

from stream_detector.errors import UserError

Result = TypeVar("Result")
Cause: TypeAlias = Literal["kafka", "rebalancing", "publishing", "registry", "quota"]
RETRY_SECONDS = 0.25


class UnavailableError(UserError):
    """A failure that may pass by itself."""

    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.cause = cause


WaitPolicy: TypeAlias = Callable[[UnavailableError, float], None]
"""Called several times a second with a failure and the seconds that it has lasted. It raises to give up."""


def give_up_after(seconds: float) -> WaitPolicy:
    def on_wait(problem: UnavailableError, waited: float) -> None:
        if waited > seconds:
            raise problem

    return on_wait


def retry(attempt: Callable[[], Result], on_wait: WaitPolicy) -> Result:
    started = time.monotonic()
    while True:
        tried = time.monotonic()
        try:
            return attempt()
        except UnavailableError as problem:
            on_wait(problem, time.monotonic() - started)
        time.sleep(max(0, tried + RETRY_SECONDS - time.monotonic()))
