"""Reads settings by k3s's rules: config.yaml, its drop-ins by name, then the command line.

k3s 1.18 reads no file, and 1.19 and 1.20 no drop-in.
"""

import os
from collections.abc import Iterator

import yaml

from .layout import SETTINGS_FILE, Fatal, kubernetes_minor

# An unknown setting is fatal, as it is in k3s up to 1.21. These are the settings that the stand-in knows.
AGENT_KEYS = {
    "kube-proxy-arg",
    "kubelet-arg",
    "log",
    "node-label",
    "node-name",
    "server",
    "token",
}
SERVER_KEYS = AGENT_KEYS | {
    "advertise-address",
    "advertise-port",
    "cluster-cidr",
    "cluster-init",
    "cluster-reset",
    "disable",
    "disable-agent",
    "disable-kube-proxy",
    "egress-selector-mode",
    "etcd-snapshot-schedule-cron",
    "kube-apiserver-arg",
    "kube-cloud-controller-manager-arg",
    "kube-controller-manager-arg",
    "kube-scheduler-arg",
    "service-cidr",
    "tls-san",
}
# The minor version of the first k3s that has each.
LATER_KEYS = {"etcd-snapshot-schedule-cron": 19, "egress-selector-mode": 22}


def as_strings(value: object) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [str(item).lower() if isinstance(item, bool) else str(item) for item in items]


def split_flag(flag: str) -> tuple[str, str]:
    name, equals, value = flag.removeprefix("--").partition("=")
    return name, value if equals else "true"


def file_entries() -> Iterator[tuple[str, object]]:
    files = [SETTINGS_FILE] if kubernetes_minor() >= 19 else []
    if kubernetes_minor() >= 21:
        files += sorted(SETTINGS_FILE.parent.glob("config.yaml.d/*"))
    for path in files:
        if path.is_file() and path.suffix.lower() in (".yaml", ".yml"):
            yield from (yaml.safe_load(path.read_text()) or {}).items()


class Settings:
    def __init__(self, role: str, arguments: list[str]) -> None:
        self._values: dict[str, list[str]] = {}
        if token := os.environ.get("K3S_TOKEN"):
            self._values["token"] = [token]
        for key, value in file_entries():
            name = key.removesuffix("+")
            earlier = self.all(name) if key.endswith("+") else []
            self._values[name] = earlier + as_strings(value)
        for name, text in map(split_flag, arguments):
            self._values[name] = [*self.all(name), text]

        unknown = self._values.keys() - (SERVER_KEYS if role == "server" else AGENT_KEYS)
        unknown |= {key for key, since in LATER_KEYS.items() if key in self._values and kubernetes_minor() < since}
        if unknown:
            raise Fatal(f"flag provided but not defined: {', '.join(sorted(unknown))}")

    def all(self, key: str) -> list[str]:
        return self._values.get(key, [])

    def one(self, key: str, default: str = "") -> str:
        return (self.all(key) or [default])[-1]

    def is_on(self, key: str) -> bool:
        return self.one(key) == "true"

    def flags(self, key: str, defaults: dict[str, object]) -> list[str]:
        """A component's command line: `defaults`, overridden by the list under `key`."""
        merged = defaults | dict(map(split_flag, self.all(key)))
        return [f"--{name}={value}" for name, value in merged.items()]
