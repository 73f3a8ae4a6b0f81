"""A client of a stand-in's API server, and a steady load on one."""

import http.client
import json
import socket
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from support.node import Node

RATE = 50  # requests a second, writes and reads in turn
TIMEOUT = 30.0
_CONFIG_MAPS = "/api/v1/namespaces/default/configmaps"


class Api:
    """Calls come from outside the node, through the published port. Each thread keeps its connection."""

    def __init__(self, node: Node, server: Path, address: str, port: int) -> None:
        """`server` is the test's way to the instance's k3s/server folder."""
        self._node = node
        self._endpoint = address, port
        self._token = (server / "token").read_text()
        self._context = ssl.create_default_context(cafile=server / "tls/server-ca.crt")
        self._threads = threading.local()

    def call(self, method: str, path: str, body: object = None) -> Any:
        """Raises OSError for any failure."""
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        connection = self._threads.__dict__.pop("connection", None) or self._connect()
        try:
            connection.request(method, path, None if body is None else json.dumps(body).encode(), headers)
            response = connection.getresponse()
            answer = response.read()
        except http.client.HTTPException as error:
            raise OSError(error) from error
        if not response.will_close:
            self._threads.connection = connection
        if response.status >= 300:
            raise OSError(f"{method} {path}: {response.status}")
        return json.loads(answer)

    def _connect(self) -> http.client.HTTPConnection:
        plain = self._node.outside.connect(*self._endpoint)
        plain.settimeout(TIMEOUT)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection = http.client.HTTPConnection("localhost")
        connection.auto_open = 0
        connection.sock = self._context.wrap_socket(plain, server_hostname="localhost")
        return connection


class Load:
    """A context manager. A request's latency runs from when it was due, so a stall hides no requests."""

    def __init__(self, api: Api) -> None:
        self.latencies: list[float] = []  # a failure counts as TIMEOUT at least
        self.failures: list[OSError] = []
        self._api = api
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._run)

    def __enter__(self) -> "Load":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    @staticmethod
    def prepare(api: Api) -> bool:
        return bool(api.call("POST", _CONFIG_MAPS, {"metadata": {"name": "load"}}))

    def _run(self) -> None:
        with ThreadPoolExecutor(16) as pool:
            due = time.monotonic()
            number = 0
            while not self._done.wait(max(0, due - time.monotonic())):
                pool.submit(self._request, number, due)
                number += 1
                due += 1 / RATE

    def _request(self, number: int, due: float) -> None:
        changed = {"metadata": {"name": "load"}, "data": {"due": str(due)}}
        try:
            self._api.call("GET" if number % 2 else "PUT", f"{_CONFIG_MAPS}/load", None if number % 2 else changed)
            self.latencies.append(time.monotonic() - due)
        except OSError as error:
            self.failures.append(error)
            self.latencies.append(max(TIMEOUT, time.monotonic() - due))
