"""A script that starts processes as k3s does: a containerd, and through that a shim with a pod."""

import json
from typing import Any

from support.machine import Machine
from support.profiles import install_program
from support.waiting import wait_for

# The pod is started once for each sandbox. The script is ready unless /var/lib/rancher/broken exists.
# With DEAF=TERM it leaves a process that has to be killed.
SCRIPT = """
cd /var/lib/rancher
echo "start $COLOUR $*" >>starts
[ ! -e broken ] || exit 3
[ -e /run/containerd ] || { cp /bin/sleep /run/containerd; cp /bin/sleep /run/containerd-shim-runc-v2; }
setsid /run/containerd infinity &
(trap '' ${DEAF:-USR1}; exec sleep 1001) &
if ! pidof -q containerd-shim-runc-v2; then
    set -m; (trap '' TERM; exec /run/containerd-shim-runc-v2 infinity) & set +m
    setsid sh -c 'trap "echo told >>pod; exit" TERM; echo started >>pod; sleep 1002 & wait' &
fi
until pgrep -fx 'sleep 1002' >/dev/null && pidof -q containerd containerd-shim-runc-v2; do sleep 0.02; done
echo $$ >/run/server
exec sleep 1000
"""
HEALTH = "health.check = ['sh', '-c', 'grep -q sleep /proc/$(cat /run/server)/comm']\n"


def install(machine: Machine, version: str = "1.21.2", program: str = "k3s") -> None:
    """By a rename, as an installer replaces it."""
    install_program(machine, f".{program}", SCRIPT, version)
    machine.run("mv", f"/usr/local/bin/.{program}", f"/usr/local/bin/{program}")


def status_of(machine: Machine, name: str = "acme") -> dict[str, Any]:
    return dict(json.loads(machine.run("ranchshim", "status", name, "--json").stdout))


def pids(machine: Machine, command_line: str) -> list[str]:
    return machine.run("pgrep", "-fx", command_line, check=False).stdout.split()


def pod(machine: Machine) -> list[str]:
    """Its process and its shim, by the machine's pids."""
    return pids(machine, "sleep 1002|/run/containerd-shim-runc-v2 infinity")


def crash(machine: Machine) -> None:
    machine.run("kill", "-9", *wait_for(lambda: pids(machine, "sleep 1000"), "the server"))
