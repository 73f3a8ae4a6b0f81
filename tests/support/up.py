"""A directory of tenant files, and the `ranchshim up` that runs them."""

import json
import signal
import textwrap
from collections.abc import Sequence
from typing import Any

from support import places
from support.machine import Machine
from support.process import Argument, Process
from support.waiting import TIMEOUT, wait_for

# Says that it has started, and stays.
IDLE = "echo hello from $(hostname); exec sleep infinity"


class Up:
    def __init__(self, machine: Machine, directory: str = places.NODE_TENANTS) -> None:
        self.machine = machine
        self.directory = directory
        self._process: Process | None = None

    def add(self, name: str, toml: str = "", command: str | Sequence[str] = IDLE) -> None:
        """Writes a tenant's file. A string as `command` is a script for sh."""
        words = ["sh", "-c", command] if isinstance(command, str) else list(command)
        self.write(name, f'name = "{name}"\ncommand = {json.dumps(words)}\n{textwrap.dedent(toml)}\n')

    def write(self, name: str, text: str) -> None:
        self.machine.write(f"{self.directory}/{name}.toml", text)

    def delete(self, name: str) -> None:
        self.machine.path(f"{self.directory}/{name}.toml").unlink()

    def start(self, *flags: Argument, **options: Any) -> "Up":
        self._process = self.machine.launch("ranchshim", "up", self.directory, *flags, **options)
        return self

    @property
    def process(self) -> Process:
        assert self._process, "up has not been started"
        return self._process

    def statuses(self) -> dict[str, dict[str, Any]]:
        return {each["name"]: each for each in json.loads(self.machine.run("ranchshim", "list", "--json").stdout)}

    def wait_ready(self, *names: str, timeout: float = TIMEOUT) -> dict[str, dict[str, Any]]:
        def ready() -> dict[str, dict[str, Any]] | None:
            assert self.process.running, f"up has ended: {self.process}"
            statuses = self.statuses()
            return statuses if all(statuses.get(name, {}).get("state") == "ready" for name in names) else None

        return wait_for(ready, f"{len(names)} tenants to be ready", timeout)

    def reload(self) -> bool:
        """Sends SIGHUP, and returns whether the files were accepted."""
        seen = len(self.process.stderr)
        self.process.send_signal(signal.SIGHUP)
        wait_for(lambda: "ranchshim: reload" in self.process.stderr[seen:], "the reload")
        return "ranchshim: reloaded" in self.process.stderr[seen:]

    def stop(self, timeout: float = TIMEOUT) -> int:
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(timeout)

    def logs(self, name: str) -> str:
        return self.machine.run("ranchshim", "logs", name, check=False).stdout

    def wait_logs(self, name: str, text: str, count: int = 1) -> str:
        def logged() -> str | None:
            logs = self.logs(name)
            return logs if logs.count(text) >= count else None

        return wait_for(logged, f"{name} to log {text!r}")


def shared_directory(machine: Machine) -> str:
    """Makes /srv/shared, and returns the line that mounts it there in a tenant."""
    machine.path("/srv/shared").mkdir(exist_ok=True)
    return 'storage.mounts = [{ source = "/srv/shared", target = "/srv/shared" }]\n'
