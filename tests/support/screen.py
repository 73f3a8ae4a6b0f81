"""A pseudo-terminal, and what a terminal would show of the bytes that it gets."""

import fcntl
import os
import re
import struct
import termios
from typing import Any

# Moving up and erasing downwards; turning wrapping off and on.
_OWN_SEQUENCES = re.compile(r"\r\x1b\[(\d+)A\x1b\[J|\x1b\[\?7[lh]")


class Screen:
    """A context manager. `streams` are the options that put a process's output on it."""

    def __init__(self, rows: int = 24) -> None:
        self._master, self._slave = os.openpty()
        fcntl.ioctl(self._slave, termios.TIOCSWINSZ, struct.pack("HHHH", rows, 80, 0, 0))
        os.set_blocking(self._master, False)
        self.streams: dict[str, Any] = {"stdout": self._slave, "stderr": self._slave}
        self._received = b""

    def __enter__(self) -> "Screen":
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._master)
        os.close(self._slave)

    def received(self) -> bytes:
        try:
            while True:
                self._received += os.read(self._master, 65536)
        except BlockingIOError:
            return self._received

    def text(self) -> str:
        """It obeys only the live table's sequences. Any other control stays in the text."""
        pieces = _OWN_SEQUENCES.split(self.received().decode(errors="replace").replace("\r\n", "\n"))
        shown: str = pieces[0]
        for erased, piece in zip(pieces[1::2], pieces[2::2]):
            if erased:
                shown = "".join(line + "\n" for line in shown.split("\n")[: -1 - int(erased)])
            shown += piece
        return shown
