"""`pytest --lag`: a test that is slow to act, which exposes one that only passes by winning a race."""

import time

seconds = 0.0


def pause() -> None:
    if seconds:
        time.sleep(seconds)
