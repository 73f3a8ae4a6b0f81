"""The namespace and mount system calls that Python 3.11 lacks."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

NAMESPACES = {
    "mnt": 0x00020000,
    "cgroup": 0x02000000,
    "uts": 0x04000000,
    "ipc": 0x08000000,
    "pid": 0x20000000,
    "net": 0x40000000,
}
MS_RDONLY = 0x1
MS_REMOUNT = 0x20
MS_BIND = 0x1000
MS_REC = 0x4000
MS_PRIVATE = 0x40000
MS_SHARED = 0x100000
_MNT_DETACH = 0x2
_SYS_PIVOT_ROOT = {"x86_64": 155, "aarch64": 41}

_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int, operation: str) -> None:
    if result != 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{operation}: {os.strerror(code)}")


def unshare(*kinds: str) -> None:
    _check(_libc.unshare(sum(NAMESPACES[kind] for kind in kinds)), f"unshare {kinds}")


def setns(fd: int) -> None:
    _check(_libc.setns(fd, 0), "setns")


def open_namespace(kind: str, pid: int | str = "thread-self") -> int:
    return os.open(f"/proc/{pid}/ns/{kind}", os.O_RDONLY)


@contextmanager
def entered(kind: str, fd: int | None) -> Iterator[None]:
    """Puts this thread (for "pid", its children) in a namespace; in a new one if fd is None."""
    home = open_namespace(kind)
    try:
        if fd is None:
            unshare(kind)
        else:
            setns(fd)
        yield
    finally:
        setns(home)
        os.close(home)


def mount(source: str | Path, target: str | Path, kind: str = "", flags: int = 0, options: str = "") -> None:
    result = _libc.mount(
        os.fsencode(source), os.fsencode(target), kind.encode(), ctypes.c_ulong(flags), options.encode()
    )
    _check(result, f"mount {source} on {target}")


def unmount(target: str | Path) -> None:
    _check(_libc.umount2(os.fsencode(target), _MNT_DETACH), f"unmount {target}")


def pivot_root(root: str | Path) -> None:
    os.chdir(root)
    _check(_libc.syscall(_SYS_PIVOT_ROOT[platform.machine()], b".", b"."), "pivot_root")
    unmount(".")
    os.chdir("/")
