"""Looking at a launcher's states and its health endpoint, as an orchestrator does."""

from typing import Any

from support.machine import Host
from support.tenant import Tenant
from support.waiting import wait_for

PORT = 9465
LISTEN = f"health.listen = '127.0.0.1:{PORT}'\n"
# Healthy for as long as /var/lib/rancher/www/healthz exists.
HTTPD = "mkdir -p /var/lib/rancher/www; exec busybox httpd -f -p 80 -h /var/lib/rancher/www"
HTTP_CHECK = "health.check = 'http://127.0.0.1/healthz'\n"


def exchange(host: Host, request: bytes) -> tuple[int, str]:
    with host.connect("127.0.0.1", PORT) as connection:
        connection.sendall(request)
        answer = b""
        while block := connection.recv(65536):
            answer += block
    head, _, body = answer.decode().partition("\r\n\r\n")
    return int(head.split()[1]), body


def get(host: Host, path: str) -> tuple[int, str]:
    return exchange(host, f"GET {path} HTTP/1.1\r\nHost: test\r\n\r\n".encode())


def probes(host: Host) -> tuple[int, int]:
    """The statuses of /livez and /readyz."""
    return get(host, "/livez")[0], get(host, "/readyz")[0]


def metrics(host: Host, tenant: Tenant) -> dict[str, float]:
    """By name and labels, without the prefix and the tenant's label."""
    text = get(host, "/metrics")[1].replace(f'tenant="{tenant.name}"', "").replace("{,", "{").replace("{}", "")
    samples = [line.split() for line in text.splitlines() if not line.startswith("#")]
    return {name.removeprefix("ranchshim_"): float(value) for name, value in samples}


def wait_state(tenant: Tenant, state: str, restarts: int = 0) -> dict[str, Any]:
    def reached() -> dict[str, Any] | None:
        if tenant.machine.run("ranchshim", "status", tenant.name, check=False).returncode != 0:
            return None
        status = tenant.status()
        return status if status["state"] == state and status["restarts"] >= restarts else None

    return wait_for(reached, f"{tenant.name} to be {state}")
