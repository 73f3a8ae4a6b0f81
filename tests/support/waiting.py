"""Waiting on events, with deadlines that stretch on an emulated machine."""

import os
import time
from collections.abc import Callable
from typing import TypeVar

from support import lag

T = TypeVar("T")

SLOWDOWN = float(os.environ.get("RANCHSHIM_TEST_SLOWDOWN", "1"))
TIMEOUT = 60.0


def wait_for(
    predicate: Callable[[], T | None], what: str = "", timeout: float = TIMEOUT, longest_pause: float = 1.0
) -> T:
    """Returns the predicate's first true value. An OSError from it means "not yet"."""
    deadline = time.monotonic() + timeout * SLOWDOWN
    pause = 0.01 * SLOWDOWN
    while True:
        last: object
        try:
            if value := predicate():
                lag.pause()
                return value
            last = value
        except OSError as error:
            last = error
        if time.monotonic() > deadline:
            raise AssertionError(f"timed out waiting for {what or predicate}; last saw {last!r}")
        time.sleep(pause)
        pause = min(pause * 1.5, longest_pause)
