"""Runs the components as one unit: k3s is a single process, so any fatal error ends them all."""

import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from .layout import Fatal


class ComponentEnded(Fatal):
    pass


class Processes:
    def __init__(self) -> None:
        self._children: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, command: list[str], log: Path | None = None) -> None:
        name = Path(command[0]).name
        print(f"stand-in: running {name}", *command[1:], flush=True)
        if log is None:
            self._children[name] = subprocess.Popen(command)
            return
        with log.open("ab") as output:
            self._children[name] = subprocess.Popen(command, stdout=output, stderr=output)

    def wait_until(self, condition: Callable[[], object], interval: float = 0.2) -> None:
        """Polls `condition`, to which an OSError means "not yet". Raises if a component ends."""
        while True:
            self._raise_if_one_ended()
            try:
                if condition():
                    return
            except OSError:
                pass
            time.sleep(interval)

    def run_until_one_ends(self) -> None:
        self.wait_until(lambda: False, interval=0.5)

    def stop(self) -> None:
        """Only etcd has state to close, and it waits for its clients to leave first."""
        for name, child in reversed(self._children.items()):
            if name == "etcd":
                child.terminate()
                child.send_signal(signal.SIGCONT)
            else:
                child.kill()
            child.wait()

    def _raise_if_one_ended(self) -> None:
        for name, child in self._children.items():
            code = child.poll()
            if code is not None:
                status = code if code >= 0 else 128 - code
                raise ComponentEnded(f"{name} exited with status {status}", status)
