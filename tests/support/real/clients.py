"""A customer's clients, outside the node: one of the API, and one that asks something ten times a second."""

import base64
import http.client
import json
import ssl
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

import yaml

from support.node import Node

# A request that takes longer has failed.
REQUEST_TIMEOUT = 2.0
# No loop outlives a test that has forgotten it.
_MOST_REQUESTS = 36000


def _exchange(
    node: Node, port: int, context: ssl.SSLContext | None, method: str, path: str, body: object, timeout: float
) -> tuple[int, bytes]:
    """The status is 0 where there was no answer."""
    with suppress(OSError, http.client.HTTPException), closing(http.client.HTTPConnection(node.address)) as connection:
        connection.sock = node.outside.socket()
        connection.sock.settimeout(timeout)
        connection.sock.connect((node.address, port))
        if context:
            connection.sock = context.wrap_socket(connection.sock, server_hostname=node.address)
        connection.request(method, path, json.dumps(body) if body else None, {"Content-Type": "application/json"})
        response = connection.getresponse()
        return response.status, response.read()
    return 0, b""


def page_is_served(node: Node, port: int) -> bool:
    return _exchange(node, port, None, "GET", "/", None, REQUEST_TIMEOUT)[0] == 200


class Api:
    """With the credentials that `ranchshim kubeconfig` prints."""

    def __init__(self, node: Node, name: str = "acme") -> None:
        config = yaml.safe_load(node.run("ranchshim", "kubeconfig", name).stdout)
        cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
        self._node = node
        self._port = int(cluster["server"].rpartition(":")[2])
        self._context = ssl.create_default_context(
            cadata=base64.b64decode(cluster["certificate-authority-data"]).decode()
        )
        if "client-key-data" in user:
            pair = node.disk / f"{name}.pem"
            pair.write_bytes(b"".join(base64.b64decode(user[f"client-{part}-data"]) for part in ("certificate", "key")))
        else:
            # k3s 1.18 hands out a password, but has made a certificate too.
            tls = node.path(f"/var/lib/ranchshim/{name}/k3s/server/tls")
            pair = node.disk / f"{name}.pem"
            pair.write_bytes(b"".join((tls / f"client-admin.{part}").read_bytes() for part in ("crt", "key")))
        self._context.load_cert_chain(pair)

    def request(self, method: str, path: str, body: object = None, timeout: float = 30.0) -> tuple[int, Any]:
        status, text = _exchange(
            self._node, self._port, self._context, method, f"/api/v1/namespaces/default{path}", body, timeout
        )
        return status, json.loads(text) if 200 <= status < 300 else None

    def answers(self) -> bool:
        return self.request("GET", "", timeout=REQUEST_TIMEOUT)[0] == 200


class Poller:
    """A context manager. It asks ten times a second, and keeps when each request began and whether it passed."""

    def __init__(self, ask: Callable[[], bool]) -> None:
        self.results: list[tuple[float, bool]] = []
        self._ask = ask
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._run)

    def __enter__(self) -> "Poller":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    def _run(self) -> None:
        for _ in range(_MOST_REQUESTS):
            began = time.monotonic()
            self.results.append((began, self._ask()))
            if self._done.wait(began + 0.1 - time.monotonic()):
                return

    @property
    def failures(self) -> int:
        return sum(not passed for _, passed in self.results)

    @property
    def seconds_down(self) -> float:
        """From each request that failed to the next one."""
        return sum(after - began for (began, passed), (after, _) in zip(self.results, self.results[1:]) if not passed)

    def has_recovered(self) -> bool:
        return len(self.results) >= 20 and all(passed for _, passed in self.results[-20:])
