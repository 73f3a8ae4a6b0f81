"""Data directories to back up, ways to compare them, and backups taken apart."""

import hashlib
import io
import os
import stat
import subprocess
import tarfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from support.node import Node
from support.tenant import Tenant

DATA = "/var/lib/ranchshim/acme"
ARCHIVE = "/srv/acme.tar.zst"

Member = tuple[tarfile.TarInfo, bytes]


def stopped_tenant(node: Node, script: str = "true", name: str = "acme", toml: str = "") -> Tenant:
    """A tenant that has run `script` once, in its /var/lib/rancher."""
    node.sysctl("net.ipv4.ip_forward", 1)
    tenant = node.tenant(name, toml, f"set -e; cd /var/lib/rancher; {script}")
    assert tenant.start().wait() == 0, tenant.output
    return tenant


def refused(node: Node, *arguments: str, **options: Any) -> str:
    """Runs a command of ranchshim that must fail, and returns what it said."""
    result = node.run("ranchshim", *arguments, check=False, **options)
    assert result.returncode == 1, result
    return result.stderr


def _describe(path: Path, first_name: str) -> dict[str, object]:
    status = path.lstat()
    facts: dict[str, object] = {
        "mode": stat.filemode(status.st_mode),
        "owner": (status.st_uid, status.st_gid),
        "same file as": first_name,
        "device": status.st_rdev,
        "xattrs": {
            key: os.getxattr(path, key, follow_symlinks=False) for key in os.listxattr(path, follow_symlinks=False)
        },
    }
    # A restore works in the data directory and in its .ranchshim.
    if first_name not in (".", ".ranchshim"):
        facts["modified"] = status.st_mtime_ns
    if stat.S_ISLNK(status.st_mode):
        facts["target"] = os.readlink(path)
    if stat.S_ISREG(status.st_mode):
        facts["content"] = hashlib.sha256(path.read_bytes()).hexdigest()
    return facts


def picture(top: Path, without: tuple[str, ...] = ()) -> dict[str, dict[str, object]]:
    """All that the kernel says of a data directory, but for its lock, the time of its last backup and what each start remakes."""
    left_out = {*(f".ranchshim/{name}" for name in ("lock", "last-backup", "scratch", "private/var/log")), *without}
    first_names: dict[int, str] = {}
    found = {}

    def visit(path: Path) -> None:
        name = str(path.relative_to(top))
        if name not in left_out:
            found[name] = _describe(path, first_names.setdefault(path.lstat().st_ino, name))
            if stat.S_ISDIR(path.lstat().st_mode):
                for child in sorted(path.iterdir()):
                    visit(child)

    visit(top)
    return found


def members(archive: Path) -> list[Member]:
    plain = subprocess.check_output(["zstd", "--decompress", "--stdout"], input=archive.read_bytes())
    with tarfile.open(fileobj=io.BytesIO(plain)) as tar:
        return [(info, file.read() if info.isreg() and (file := tar.extractfile(info)) else b"") for info in tar]


def repack(archive: Path, change: Callable[[list[Member]], object]) -> None:
    """Writes the archive again, well-formed, once `change` has had the list of its members."""
    entries = members(archive)
    change(entries)
    plain = io.BytesIO()
    with tarfile.open(fileobj=plain, mode="w", format=tarfile.PAX_FORMAT) as tar:
        for info, content in entries:
            info.size = len(content)
            tar.addfile(info, io.BytesIO(content))
    archive.write_bytes(subprocess.check_output(["zstd", "--stdout"], input=plain.getvalue()))


def member(name: str, kind: bytes = tarfile.REGTYPE, link: str = "") -> Member:
    info = tarfile.TarInfo(name)
    info.type, info.linkname = kind, link
    return info, b"planted" if kind == tarfile.REGTYPE else b""
