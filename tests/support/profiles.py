"""Workloads that have a profile's command name and do nothing, for tests that need no Kubernetes."""

import json
from typing import Any

from support.machine import Machine
from support.tenant import Tenant

COMMANDS = {"rancher": ["entrypoint.sh"], "k3s": ["k3s", "server"], "rke2": ["rke2", "server"]}


def install_program(machine: Machine, name: str, script: str, version: str = "") -> None:
    """A script that answers --version as k3s does, if it is given a version."""
    answer = f"echo {name} version v{version}+k3s1; " if version else ""
    machine.write(
        f"/usr/local/bin/{name}", f'#!/bin/bash\n[ "$1" != --version ] || {{ {answer}exit; }}\n{script}\n', 0o755
    )


def scripted_tenant(
    machine: Machine, profile: str, script: str, toml: str = "", name: str = "acme", version: str = ""
) -> Tenant:
    """The machine must be running. The command is in the tenant file, so that `check` sees it too."""
    command = COMMANDS[profile]
    no_check = "health.check = false" if "health." in toml else "[health]\ncheck = false"
    install_program(machine, command[0], script, version)
    return machine.tenant(name, f"command = {json.dumps(command)}\n{toml}\n{no_check}", None)


def idle_tenant(machine: Machine, profile: str, toml: str = "", name: str = "acme", version: str = "") -> Tenant:
    return scripted_tenant(machine, profile, "exec sleep infinity", toml, name, version)


def plan_of(tenant: Tenant, **options: Any) -> dict[str, Any]:
    (plan,) = json.loads(tenant.machine.run("ranchshim", "check", tenant.file, "--json", **options).stdout)
    return dict(plan)


def generated_settings(tenant: Tenant, file: str = "/etc/rancher/k3s/config.yaml") -> dict[str, Any]:
    return dict(json.loads(tenant.exec("cat", file).stdout))
