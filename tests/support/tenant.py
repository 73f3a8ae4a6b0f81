"""A tenant file and the launcher that runs it."""

import json
import signal
import subprocess
import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from support import places
from support.process import Argument, Process
from support.waiting import TIMEOUT, wait_for

if TYPE_CHECKING:
    from support.machine import Machine


class Tenant:
    """A string as `command` is a script for sh; None leaves the command to the file."""

    def __init__(self, machine: "Machine", name: str, toml: str, command: str | Sequence[Argument] | None) -> None:
        self.machine = machine
        self.name = name
        self.command = ["sh", "-c", command] if isinstance(command, str) else command
        self.file = f"{places.NODE_TENANTS}/{name}.toml"
        self._launcher: Process | None = None
        self.configure(toml)

    def configure(self, toml: str) -> None:
        """Writes the tenant file: the name on line 1, then `toml`."""
        self.machine.path(self.file).write_text(f'name = "{self.name}"\n{textwrap.dedent(toml)}\n')

    def start(self, *flags: Argument, env: Mapping[str, str] | None = None, **options: Any) -> "Tenant":
        command = ["--", *self.command] if self.command else []
        self._launcher = self.machine.launch("ranchshim", "run", "-c", self.file, *flags, *command, env=env, **options)
        return self

    @property
    def launcher(self) -> Process:
        assert self._launcher, f"{self.name} has not been started"
        return self._launcher

    @property
    def output(self) -> str:
        return self.launcher.output

    def status(self) -> dict[str, Any]:
        return dict(json.loads(self.machine.run("ranchshim", "status", self.name, "--json").stdout))

    def wait_ready(self, timeout: float = TIMEOUT) -> "Tenant":
        def ready() -> bool:
            assert self.launcher.running, f"{self.name} ended before it was ready: {self.launcher}"
            result = self.machine.run("ranchshim", "status", self.name, "--json", check=False)
            return result.returncode == 0 and json.loads(result.stdout)["state"] == "ready"

        wait_for(ready, f"{self.name} to be ready", timeout)
        return self

    def host_port(self, name: str) -> int:
        return int({port["name"]: port["host_port"] for port in self.status()["ports"]}[name])

    def exec(self, *argv: Argument, **options: Any) -> "subprocess.CompletedProcess[str]":
        return self.machine.run("ranchshim", "exec", self.name, "--", *argv, **options)

    def sh(self, script: str, **options: Any) -> str:
        return self.exec("sh", "-ec", script, **options).stdout

    def wait(self, timeout: float = TIMEOUT) -> int:
        return self.launcher.wait(timeout)

    def stop(self) -> int:
        """Sends the launcher SIGTERM, as a runtime does, and returns its exit status."""
        self.launcher.send_signal(signal.SIGTERM)
        return self.wait()

    def kill(self) -> int:
        return self.launcher.kill()
