"""How soon a launcher sees that its tenant is ready, and how long `doctor` takes."""

import random
import time

from bench import figures
from support.node import Node
from support.supervision import HTTP_CHECK, HTTPD, LISTEN, get

ROUNDS = 21
HEALTHZ = "/var/lib/ranchshim/acme/www/healthz"


def until_readiness_is_seen(node: Node) -> float:
    tenant = node.tenant("acme", f"{HTTP_CHECK}{LISTEN}health.period = '1h'", HTTPD).start("--log-level", "debug")
    tenant.launcher.wait_output("status 404")
    time.sleep(random.uniform(0, 0.3))
    began = time.monotonic()
    node.path(HEALTHZ).touch()
    while get(node, "/readyz")[0] != 200:
        time.sleep(0.002)
    took = time.monotonic() - began
    tenant.stop()
    node.path(HEALTHZ).unlink()
    return took * 1000


def doctors_time(node: Node) -> float:
    began = time.monotonic()
    result = node.run("ranchshim", "doctor", "--tenants", "300", check=False)
    if not result.stdout:
        raise RuntimeError(f"doctor made no report: {result.stderr}")
    return (time.monotonic() - began) * 1000


def of_answers() -> None:
    with Node() as node:
        measures = {"From ready to /readyz": until_readiness_is_seen, "`doctor --tenants 300`": doctors_time}
        rows = [
            [name, figures.summarise([measure(node) for _ in range(ROUNDS)], ".0f")]
            for name, measure in measures.items()
        ]
    figures.print_table(["Promptness", f"Median (least-most) of {ROUNDS}, ms"], rows)
