"""Workloads that have a profile's command name and do nothing, for tests that need no Kubernetes."""

import json
from typing import Any

from support.machine import Machine
from support.tenant import Tenant

COMMANDS = {"rancher": ["entrypoint.sh"], "k3s": ["k3s", "server"], "rke2": ["rke2", "server"]}


def idle_tenant(machine: Machine, profile: str, toml: str = "", name: str = "acme") -> Tenant:
    """The machine must be running. The command is in the tenant file, so that `check` sees it too."""
    command = COMMANDS[profile]
    machine.write(f"/usr/local/bin/{command[0]}", "#!/bin/sh\nexec sleep infinity\n", 0o755)
    return machine.tenant(name, f"command = {json.dumps(command)}\n{toml}\n[health]\ncheck = false", None)


def plan_of(tenant: Tenant, **options: Any) -> dict[str, Any]:
    (plan,) = json.loads(tenant.machine.run("ranchshim", "check", tenant.file, "--json", **options).stdout)
    return dict(plan)


def generated_settings(tenant: Tenant, file: str = "/etc/rancher/k3s/config.yaml") -> dict[str, Any]:
    return dict(json.loads(tenant.exec("cat", file).stdout))
