"""The k3s programs and unpacked Rancher images that the caller has named, in K3S and RANCHER_ROOT."""

import os
import re
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

Version = tuple[int, ...]


def _version_in(text: str) -> Version:
    match = re.search(r"v(\d+)\.(\d+)\.(\d+)", text)
    assert match, f"no version in {text!r}"
    return tuple(map(int, match.groups()))


@dataclass(frozen=True)
class Program:
    path: Path
    version: Version

    def __str__(self) -> str:
        return ".".join(map(str, self.version))


def environment_of(root: Path) -> dict[str, str]:
    """An unpacked image has lost its ENV, so its caller puts that in image.env, a KEY=VALUE on each line."""
    return dict(line.partition("=")[::2] for line in (root / "image.env").read_text().splitlines() if line)


def _named_in(variable: str) -> list[Path]:
    return [Path(each).resolve() for each in os.environ.get(variable, "").split(":") if each]


@cache
def k3s_programs() -> list[Program]:
    """Oldest first."""
    found = [
        Program(path, _version_in(subprocess.check_output([path, "--version"], text=True))) for path in _named_in("K3S")
    ]
    return sorted(found, key=lambda each: each.version)


@cache
def rancher_images() -> list[Program]:
    """Oldest first."""
    found = [
        Program(root, _version_in(environment_of(root)["CATTLE_SERVER_VERSION"])) for root in _named_in("RANCHER_ROOT")
    ]
    return sorted(found, key=lambda each: each.version)
