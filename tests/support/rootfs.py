"""The filesystem of a node or container: this machine's root, under an overlay in memory."""

import os
import stat
import tempfile
import uuid
from collections.abc import Mapping
from pathlib import Path

from support import cgroups, linux, places

# Empty at first, and kept on the scratch disk.
DISK_DIRECTORIES = ("/var/lib", "/var/log", "/srv", "/tmp", places.NODE_TENANTS)

_BUNDLE = "/opt/ranchshim"
_DEVICES = {
    "null": (1, 3),
    "zero": (1, 5),
    "full": (1, 7),
    "random": (1, 8),
    "urandom": (1, 9),
    "kmsg": (1, 11),
    "tty": (5, 0),
    "ptmx": (5, 2),
}
_DEVICE_LINKS = {
    "fd": "/proc/self/fd",
    "stdin": "/proc/self/fd/0",
    "stdout": "/proc/self/fd/1",
    "stderr": "/proc/self/fd/2",
}


def prepare_disk(disk: Path) -> None:
    for directory in (*DISK_DIRECTORIES, "/layers"):
        os.makedirs(f"{disk}{directory}")
    (disk / "tmp").chmod(0o1777)


def enter(
    disk: Path, hostname: str, resolver: str, volumes: Mapping[str, Path], cgroup_subtree: str, image: Path | None
) -> None:
    """Builds the root and pivots into it. The caller is PID 1, in namespaces of its own.

    An unpacked `image` takes the place of this machine's root, and gets the bundle as a pod does.
    """
    linux.mount("", "/", flags=linux.MS_REC | linux.MS_PRIVATE)
    os.umask(0)
    if image:
        # As under a runtime, what the container writes goes to disk and is gone at its next boot.
        root = _mount_overlay(image, tempfile.mkdtemp(dir=f"{disk}/layers"))
        _bind(places.BUILD / "bundle", root + _BUNDLE, read_only=True)
    else:
        linux.mount("tmpfs", f"{disk}/layers", "tmpfs")
        root = _mount_overlay(places.BASE_ROOT, f"{disk}/layers")
    for directory in ("/srv", places.NODE_TENANTS) if image else DISK_DIRECTORIES:
        _bind(f"{disk}{directory}", root + directory)
    _mount_new("tmpfs", f"{root}/run", "mode=755")
    for target, source in volumes.items():
        _bind(source, root + target)
    shown = {places.NODE_SOURCE: places.SOURCE, places.NODE_BUILD: places.BUILD, places.NODE_CACHE: places.CACHE}
    for target, source in shown.items():
        if source.exists():
            _bind(source, root + target, read_only=True)
    _mount_new("proc", f"{root}/proc")
    _mount_new("sysfs", f"{root}/sys")
    _mount_devices(f"{root}/dev")
    _mount_cgroups(root, cgroup_subtree)
    linux.pivot_root(root)
    os.umask(0o022)
    _write_identity(hostname, resolver)
    program = Path("/usr/local/bin/ranchshim")
    program.parent.mkdir(parents=True, exist_ok=True)
    program.unlink(missing_ok=True)
    program.symlink_to(f"{_BUNDLE if image else places.NODE_BUILD}/ranchshim")


def _mount_overlay(lower: Path, layers: str) -> str:
    for name in ("upper", "work"):
        os.mkdir(f"{layers}/{name}", 0o755)
    options = f"lowerdir={lower},upperdir={layers}/upper,workdir={layers}/work"
    _mount_new("overlay", f"{layers}/root", options)
    return f"{layers}/root"


def _make_directory(path: str) -> None:
    if not os.path.isdir(path):
        _make_directory(os.path.dirname(path))
        os.mkdir(path, 0o755)


def _mount_new(kind: str, target: str, options: str = "") -> None:
    _make_directory(target)
    linux.mount(kind, target, kind, options=options)


def _bind(source: str | Path, target: str, read_only: bool = False) -> None:
    _make_directory(target)
    linux.mount(source, target, flags=linux.MS_BIND)
    if read_only:
        linux.mount("", target, flags=linux.MS_BIND | linux.MS_REMOUNT | linux.MS_RDONLY)


def _mount_devices(dev: str) -> None:
    _mount_new("tmpfs", dev, "mode=755")
    for name, numbers in _DEVICES.items():
        os.mknod(f"{dev}/{name}", stat.S_IFCHR | 0o666, os.makedev(*numbers))
    for name, target in _DEVICE_LINKS.items():
        os.symlink(target, f"{dev}/{name}")
    # Shared, so that a terminal which a test opens has a name in the node.
    _bind("/dev/pts", f"{dev}/pts")
    _mount_new("tmpfs", f"{dev}/shm")


def _mount_cgroups(root: str, subtree: str) -> None:
    """Mirrors this machine's mounts. A subtree is shown the way that runtimes show it on v1."""
    if cgroups.mode() != "v2":
        _mount_new("tmpfs", f"{root}{cgroups.MOUNT_ROOT}", "mode=755")
    for hierarchy in cgroups.hierarchies():
        target = f"{root}{hierarchy.mount_point}"
        whole = f"{root}/run/hierarchy" if subtree else target
        _mount_new("cgroup" if hierarchy.controllers else "cgroup2", whole, hierarchy.controllers)
        if subtree:
            _bind(f"{whole}/{subtree}", target)
            linux.unmount(whole)
            os.rmdir(whole)
        if "," in hierarchy.mount_point.name:
            for alias in hierarchy.mount_point.name.split(","):
                os.symlink(hierarchy.mount_point.name, f"{root}{cgroups.MOUNT_ROOT}/{alias}")


def _write_identity(hostname: str, resolver: str) -> None:
    files = {
        "/etc/hostname": f"{hostname}\n",
        "/etc/hosts": f"127.0.0.1 localhost\n::1 localhost\n127.0.1.1 {hostname}\n",
        "/etc/machine-id": f"{uuid.uuid4().hex}\n",
        "/etc/resolv.conf": f"nameserver {resolver}\n",
    }
    for name in (*files, "/.dockerenv"):
        Path(name).unlink(missing_ok=True)
    for name, text in files.items():
        Path(name).write_text(text)
