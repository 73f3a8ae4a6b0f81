"""Makes the kernel answer as Linux 4.18 does, with ENOSYS, to every system call that is newer."""

import ctypes
import errno
import struct

# The calls since Linux 5.1 have these numbers on every architecture. 4.19, 4.20 and 5.0 added none.
_FIRST_NEW, _LAST_NEW = 424, 511
_LOAD, _JUMP_IF_AT_LEAST, _JUMP_IF_ABOVE, _RETURN = 0x20, 0x35, 0x25, 0x06
_ERRNO, _ALLOW = 0x00050000, 0x7FFF0000
_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER = 22, 2
_FILTER = [
    (_LOAD, 0, 0, 0),
    (_JUMP_IF_AT_LEAST, 0, 2, _FIRST_NEW),
    (_JUMP_IF_ABOVE, 1, 0, _LAST_NEW),
    (_RETURN, 0, 0, _ERRNO | errno.ENOSYS),
    (_RETURN, 0, 0, _ALLOW),
]

# Set by `pytest --old-kernel`, for every program of every node.
everywhere = False


def impose() -> None:
    """On the calling process, which is root, and its children."""
    instructions = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in _FILTER))
    program = struct.pack("HP", len(_FILTER), ctypes.addressof(instructions))
    if ctypes.CDLL(None, use_errno=True).prctl(_PR_SET_SECCOMP, ctypes.c_ulong(_SECCOMP_MODE_FILTER), program) != 0:
        raise OSError(ctypes.get_errno(), "cannot load a seccomp filter")
