"""The one container image that tests use: the static busybox, as a Docker archive."""

import hashlib
import io
import json
import shutil
import tarfile
from collections.abc import Sequence
from pathlib import Path

from .layout import Fatal

NAME = "stand-in.test/busybox:1"


def archive(files: dict[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            tar.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def build(path: Path, program: str = "busybox", other_names: Sequence[str] = ()) -> Path:
    busybox = shutil.which(program)
    if busybox is None:
        raise Fatal("busybox is not on PATH")
    layer = archive({"busybox": Path(busybox).read_bytes()})
    config = {
        "architecture": "amd64",
        "os": "linux",
        # This is what a pod's sandbox runs.
        "config": {"Entrypoint": ["/busybox", "sleep", "2147483647"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [NAME, *other_names], "Layers": ["layer.tar"]}]
    files = {
        "manifest.json": json.dumps(manifest).encode(),
        "config.json": json.dumps(config).encode(),
        "layer.tar": layer,
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(archive(files))
    return path
