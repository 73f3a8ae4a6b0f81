"""Container images that stand in for rancher/rancher. They hold no part of Rancher."""

import hashlib
import io
import json
import os
import re
import subprocess
import tarfile
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from support import places

DEBIAN = places.CACHE / "debian"
BUSYBOX = DEBIAN / "bin/busybox"
CONTAINER_RUNTIME = [DEBIAN / "usr/bin" / name for name in ("containerd", "containerd-shim-runc-v2", "ctr", "runc")]
AIRGAP_TARBALL = "/var/lib/rancher/k3s/agent/images/k3s-airgap-images.tar"


class StandInImage:
    """Like the real one, it starts `entrypoint.sh` in /var/lib/rancher. Busybox is last on its PATH."""

    def __init__(self, entrypoint: str) -> None:
        self._files: dict[str, Path] = {"/busybox/busybox": BUSYBOX}
        self._texts = {"/usr/bin/entrypoint.sh": entrypoint, "/etc/passwd": "root:x:0:0::/root:/bin/sh\n"}
        self._links = {f"/{name}": f"usr/{name}" for name in ("bin", "sbin", "lib", "lib64")}
        self._links |= {"/usr/bin/sh": "/busybox/busybox", "/var/run": "/run"}
        applets = subprocess.check_output([BUSYBOX, "--list"], text=True).split()
        self._links |= {f"/busybox/{applet}": "busybox" for applet in applets if applet != "busybox"}

    def add(self, source: Path, target: str | Path = "") -> "StandInImage":
        """A file or a tree, at its own path by default."""
        for file in [source, *source.rglob("*")]:
            if file.is_file():
                self._files[os.path.normpath(Path(target or source, file.relative_to(source)))] = file
        return self

    def add_programs(self, programs: Iterable[Path], folder: str = "/usr/bin") -> "StandInImage":
        for program in programs:
            self.add(program, f"{folder}/{program.name}").add_libraries_of([program])
        return self

    def add_libraries_of(self, programs: Iterable[Path]) -> "StandInImage":
        listing = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
        for library in re.findall(r"(/(?:usr/)?lib\S+) \(0x", listing):
            self.add(Path(library), "/usr" + library.removeprefix("/usr"))
        return self

    def write(self, archive: Path, name: str, environment: Mapping[str, str] | None = None) -> None:
        variables = {"PATH": "/usr/bin:/busybox", "HOME": "/root", **(environment or {})}
        with tempfile.NamedTemporaryFile(dir=archive.parent) as layer, tarfile.open(archive, "w") as tar:
            self._write_layer(layer.name)
            digest = hashlib.file_digest(layer, "sha256").hexdigest()
            config = {
                "architecture": "amd64",
                "os": "linux",
                "config": {
                    "Entrypoint": ["entrypoint.sh"],
                    "WorkingDir": "/var/lib/rancher",
                    "Env": [f"{key}={value}" for key, value in variables.items()],
                    "Volumes": {f"/var/{each}": {} for each in ("lib/rancher", "lib/kubelet", "lib/cni", "log")},
                },
                "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
            }
            manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
            tar.add(layer.name, "layer.tar")
            _add_text(tar, "config.json", json.dumps(config))
            _add_text(tar, "manifest.json", json.dumps(manifest))

    def _write_layer(self, path: str) -> None:
        with tarfile.open(path, "w", dereference=True, copybufsize=1 << 20) as tar:  # type: ignore[call-arg]
            for folder in ("tmp", "root", "run", "usr/sbin", "usr/lib64", "var/lib/rancher"):
                _add_entry(tar, folder, tarfile.DIRTYPE)
            for name, source in self._files.items():
                tar.add(source, name)
            for name, text in self._texts.items():
                _add_text(tar, name, text)
            for name, target in self._links.items():
                _add_entry(tar, name, tarfile.SYMTYPE, target)


def _add_entry(tar: tarfile.TarFile, name: str, kind: bytes, target: str = "") -> None:
    entry = tarfile.TarInfo(name.lstrip("/"))
    entry.type, entry.linkname, entry.mode = kind, target, 0o755
    tar.addfile(entry)


def _add_text(tar: tarfile.TarFile, name: str, text: str) -> None:
    entry = tarfile.TarInfo(name.lstrip("/"))
    entry.size, entry.mode = len(text.encode()), 0o755
    tar.addfile(entry, io.BytesIO(text.encode()))
