"""Three real etcd servers, on the same ports and the same path, side by side on one throwaway node."""

import os
import shlex
import sys

from support.node import Node
from support.tenant import Tenant
from support.waiting import wait_for

PORT_RANGES = {"acme": "20000-20099", "globex": "20100-20199", "initech": "20200-20299"}
ETCD = [
    "etcd",
    "--data-dir=/var/lib/rancher/etcd",
    "--listen-client-urls=http://0.0.0.0:2379",
    "--advertise-client-urls=http://localhost:2379",
]
TENANT_FILE = """\
[network]
port_range = "{port_range}"

[network.publish]
etcd = 2379

[resources]
memory = "512Mi"\
"""


def heading(text: str) -> None:
    print(f"\n== {text}", flush=True)


def show(command: list[str], output: str) -> None:
    print(f"$ {shlex.join(command)}\n{output}", end="", flush=True)


class Demo:
    def __init__(self, node: Node) -> None:
        self.node = node

    def etcdctl(self, tenant: Tenant, *arguments: str) -> list[str]:
        return ["etcdctl", f"--endpoints={self.node.address}:{tenant.host_port('etcd')}", *arguments]

    def ask(self, tenant: Tenant, *arguments: str) -> str:
        command = self.etcdctl(tenant, *arguments)
        output = self.node.outside.run(*command).stdout
        show(command, output)
        return output

    def ranchshim(self, *arguments: str) -> None:
        show(["ranchshim", *arguments], self.node.run("ranchshim", *arguments).stdout)

    def start(self, tenant: Tenant) -> None:
        show(tenant.start().launcher.argv, "")
        health = self.etcdctl(tenant.wait_ready(), "endpoint", "health")
        wait_for(lambda: self.node.outside.run(*health, check=False).returncode == 0, f"{tenant.name}'s etcd")

    def stop(self, tenant: Tenant) -> None:
        self.ranchshim("stop", tenant.name)
        tenant.wait()

    def run(self) -> None:
        before = self.node.snapshot()
        tenants = [
            self.node.tenant(name, TENANT_FILE.format(port_range=ports), ETCD) for name, ports in PORT_RANGES.items()
        ]

        heading("A tenant file")
        show(["cat", tenants[0].file], self.node.path(tenants[0].file).read_text())

        heading("Start three tenants: the same command, ports and path")
        for tenant in tenants:
            self.start(tenant)

        heading("From outside the node, write a different key to each through its published port")
        for tenant in tenants:
            self.ask(tenant, "put", f"/{tenant.name}", f"hello from {tenant.name}")

        heading(f"Restart {tenants[1].name}")
        self.stop(tenants[1])
        self.start(tenants[1])

        heading("Read everything back: each has its own key and no other")
        for tenant in tenants:
            if self.ask(tenant, "get", "--prefix", "/") != f"/{tenant.name}\nhello from {tenant.name}\n":
                sys.exit(f"demo: {tenant.name} does not hold exactly what was written to it")

        heading("The node's tenants")
        self.ranchshim("list")

        heading("Clean up")
        for tenant in tenants:
            self.stop(tenant)
        wait_for(lambda: self.node.snapshot() == before, "the node to be as it was")
        print("No link, route, rule, mount, cgroup or process is left.")


def main() -> None:
    if os.geteuid() != 0:
        sys.exit("demo: making a node needs root: run `sudo make demo`")
    with Node() as node:
        Demo(node).run()


if __name__ == "__main__":
    main()
