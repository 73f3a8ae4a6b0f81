"""A folder that nothing may touch, watched by the kernel."""

import ctypes
import os
import struct
from pathlib import Path

_libc = ctypes.CDLL(None, use_errno=True)
_IN_ALL_EVENTS = 0xFFF
_EVENT = struct.Struct("iIII")


class Canary:
    """A context manager. Leaving it fails the test if the folder or a file in it was opened or changed."""

    def __init__(self, folder: Path) -> None:
        self._fd = _libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        assert self._fd >= 0, os.strerror(ctypes.get_errno())
        assert _libc.inotify_add_watch(self._fd, bytes(folder), _IN_ALL_EVENTS) >= 0, os.strerror(ctypes.get_errno())

    def __enter__(self) -> "Canary":
        return self

    def __exit__(self, *_: object) -> None:
        try:
            event = os.read(self._fd, 4096)
        except BlockingIOError:
            return
        finally:
            os.close(self._fd)
        _watch, mask, _cookie, size = _EVENT.unpack_from(event)
        name = event[_EVENT.size : _EVENT.size + size].rstrip(b"\0")
        raise AssertionError(f"the canary was touched: inotify event {mask:#x} on {name!r}")
