"""A process that a test started, with its output kept in files so that it never blocks."""

import os
import select
import shlex
import signal
import subprocess
import traceback
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from support import lag, old_kernel, places
from support.waiting import SLOWDOWN, TIMEOUT, wait_for

Argument = str | int | Path

_ENVIRONMENT = {
    "PATH": places.NODE_PATH,
    "HOME": "/root",
    "AWS_EC2_METADATA_DISABLED": "true",
    "PYTHONDONTWRITEBYTECODE": "1",
}


class Process:
    """`pid` is the test's view of it. `options` (stdin, stdout, pass_fds...) go to Popen."""

    def __init__(
        self,
        argv: Sequence[Argument],
        prepare: Callable[[], None],
        log: Path,
        env: Mapping[str, str] | None = None,
        **options: Any,
    ) -> None:
        def prepare_or_explain() -> None:
            try:
                # A shell ignores these for a job in the background, and so would everything that we start.
                for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
                    signal.signal(number, signal.SIG_DFL)
                if old_kernel.everywhere:
                    old_kernel.impose()
                prepare()
            except BaseException:
                os.write(2, traceback.format_exc().encode())
                raise

        lag.pause()
        self.argv = [str(argument) for argument in argv]
        if "strace" in self.argv:
            env = {"LSAN_OPTIONS": "detect_leaks=0", **(env or {})}  # LeakSanitizer needs ptrace for itself
        self._stdout = log.with_suffix(".out")
        self._stderr = log.with_suffix(".err")
        with open(self._stdout, "ab") as stdout, open(self._stderr, "ab") as stderr:
            streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr}
            try:
                self.popen: subprocess.Popen[bytes] = subprocess.Popen(
                    self.argv,
                    env={**_ENVIRONMENT, **(env or {})},
                    preexec_fn=prepare_or_explain,
                    start_new_session=True,
                    **(streams | options),
                )
            except subprocess.SubprocessError as error:
                raise RuntimeError(f"cannot start {shlex.join(self.argv)}:\n{self.stderr}") from error
        self.pid = self.popen.pid

    @property
    def stdout(self) -> str:
        return self._stdout.read_text(errors="replace")

    @property
    def stderr(self) -> str:
        return self._stderr.read_text(errors="replace")

    @property
    def output(self) -> str:
        return self.stdout + self.stderr

    @property
    def returncode(self) -> int | None:
        """None while it runs; minus the signal's number if one killed it."""
        return self.popen.poll()

    @property
    def running(self) -> bool:
        return self.returncode is None

    def send_signal(self, number: int) -> None:
        lag.pause()
        if self.running:
            try:
                os.kill(self.pid, number)
            except ProcessLookupError:
                pass

    def wait(self, timeout: float = TIMEOUT) -> int:
        if self.running:
            fd = os.pidfd_open(self.popen.pid)
            try:
                poller = select.poll()
                poller.register(fd, select.POLLIN)
                ended = poller.poll(timeout * SLOWDOWN * 1000)
            finally:
                os.close(fd)
            assert ended, f"timed out waiting for {self}"
        return self.popen.wait()

    def kill(self) -> int:
        self.send_signal(signal.SIGKILL)
        return self.wait()

    def wait_output(self, text: str, timeout: float = TIMEOUT) -> None:
        def printed() -> bool:
            was_running = self.running
            found = text in self.output
            assert found or was_running, f"ended without printing {text!r}: {self}"
            return found

        wait_for(printed, f"{self.argv[0]} to print {text!r}", timeout)

    def __str__(self) -> str:
        state = "running" if self.running else f"status {self.returncode}"
        return f"{shlex.join(self.argv)} ({state})\n{self.stdout[-4000:]}{self.stderr[-4000:]}"
