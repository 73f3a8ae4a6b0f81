"""Real clients and servers at both ends of a tenant's network, as sockets of the test's own process."""

import json
import os
import socket
import subprocess
from contextlib import ExitStack, suppress
from typing import Any

from support import linux
from support.machine import Host
from support.process import Argument, Process
from support.tenant import Tenant

GATEWAY = "198.19.255.254"
RESOLVER = "198.19.255.253"


class Inside(Host):
    """A running tenant's network namespace. It keeps that alive, until close() or the node's end."""

    def __init__(self, tenant: Tenant) -> None:
        self._tenant = tenant
        resources = tenant.machine._resources.enter_context(ExitStack())
        status = tenant.wait_ready().status()
        network = os.open(tenant.machine.path(f"/proc/{status['pid']}/ns/net"), os.O_RDONLY)
        resources.callback(os.close, network)
        super().__init__(resources, network)
        self.address: str = status["address"]
        self.ports: dict[str, int] = {port["name"]: port["host_port"] for port in status["ports"]}

    def spawn(self, *argv: Argument, **options: Any) -> Process:
        return self._tenant.machine.spawn(*argv, network=self.network, **options)

    def close(self) -> None:
        self._resources.close()


def nft(host: Host, script: str) -> str:
    with linux.entered("net", host.network):
        return subprocess.check_output(["/usr/sbin/nft", "-f", "-"], input=script, text=True)


def links(host: Host) -> dict[str, dict[str, Any]]:
    return {link["ifname"]: link for link in json.loads(host.ip("link show"))}


def udp(host: Host, address: str = "0.0.0.0", port: int = 0) -> socket.socket:
    made = host.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM)
    made.bind((address, port))
    return made


def udp_client(host: Host, address: str, port: int, source: str | None = None) -> socket.socket:
    """It is connected, so it takes only replies that come from the very address that it asked."""
    client = udp(host, source or ("::" if ":" in address else "0.0.0.0"))
    client.connect((address, port))
    return client


def talk(client: socket.socket, server: socket.socket) -> str:
    """Passes a message each way, and returns the client's address as the server sees it.

    `server` is a listener, an accepted connection or a UDP socket.
    """
    if server.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
        with accept(server) as accepted:
            return talk(client, accepted)
    client.send(b"ping")
    message, sender = server.recvfrom(100)
    assert message == b"ping"
    if server.type == socket.SOCK_DGRAM:
        server.sendto(b"pong", sender)
    else:
        server.send(b"pong")
        sender = server.getpeername()
    assert client.recv(100) == b"pong"
    return str(sender[0])


def accept(listener: socket.socket) -> socket.socket:
    connection = listener.accept()[0]
    connection.settimeout(listener.gettimeout())
    return connection


def read_to_end(connection: socket.socket) -> bytes:
    with connection.makefile("rb") as stream:
        return stream.read()


def assert_dropped(probe: socket.socket, control: socket.socket, server: socket.socket) -> None:
    """A veth delivers within the sender's system call, so a probe that passed would arrive first."""
    with suppress(PermissionError):  # how the sender's own namespace reports a drop
        probe.send(b"probe")
    control.send(b"control")
    assert server.recv(100) == b"control"
