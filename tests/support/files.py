"""Telling whether a tree of files has changed."""

import os
import stat
from pathlib import Path


def fingerprint(top: Path) -> dict[str, tuple[int, int, int, bytes | str]]:
    """The mode, owner, group and content or link target of everything at and beneath `top`."""
    facts = {}
    for path in [top, *top.rglob("*")]:
        status = path.lstat()
        content: bytes | str = ""
        if stat.S_ISLNK(status.st_mode):
            content = os.readlink(path)
        elif stat.S_ISREG(status.st_mode):
            content = path.read_bytes()
        facts[str(path.relative_to(top))] = (status.st_mode, status.st_uid, status.st_gid, content)
    return facts
