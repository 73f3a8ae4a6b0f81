"""A real Rancher in a privileged container of the node, behind ranchshim or as the stock image runs it."""

import http.client
import json
import shlex
import ssl
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from support.node import Node
from support.process import Process
from support.real import airgap
from support.real.programs import Program, environment_of
from support.standin.layout import HOST_WIDE_SETTINGS
from support.waiting import wait_for

PASSWORD = "bootstrap-password"
# At 500m CPU, or beside a second one on two cores.
PATIENCE = 900.0
# On a busy machine Rancher 2.6.3 now and then dies of a race in its own start, with or without ranchshim.
_RESTARTS = 2

# The stock image's kubelet would write these on the machine that runs the tests. A failure here starts nothing.
_SHADOW_HOST_SETTINGS = f"""
for setting in {shlex.join(HOST_WIDE_SETTINGS)}; do
    [ -e "$setting" ] || continue
    cat "$setting" >"/run/shadow-${{setting##*/}}"
    mount --bind "/run/shadow-${{setting##*/}}" "$setting"
done
exec "$@"
"""


def host_wide_settings() -> dict[str, str]:
    return {name: Path(name).read_text() for name in HOST_WIDE_SETTINGS if Path(name).exists()}


def _last_words(process: Process) -> list[str]:
    marks = ("[FATAL]", "panic: ", "exited with status")
    return [line[:1000] for line in process.output.splitlines() if any(mark in line for mark in marks)]


class Rancher:
    """One pod of a StatefulSet. Another with the same `name` is its successor, on the same volume."""

    def __init__(
        self, node: Node, image: Program, name: str = "acme", volumes: Mapping[str, str] | None = None
    ) -> None:
        self.node = node
        self.image = image
        self.volume = node.path(f"/srv/{name}")
        mounts = {"/var/lib/rancher": f"/srv/{name}", "/run/ranchshim/gate": "/srv/gate"}
        mounts |= {f"/var/{each}": f"/srv/{name}-{id(self)}/{each}" for each in ("lib/kubelet", "lib/cni", "log")}
        self.container = node.container(volumes=mounts | dict(volumes or {}), image=image.path)
        airgap.prepare(self.volume)

    def start(self, *flags: str, env: Mapping[str, str] | None = None) -> "Rancher":
        return self._boot("ranchshim", "run", *flags, "--", "entrypoint.sh", env=env)

    def start_stock(self, env: Mapping[str, str] | None = None) -> "Rancher":
        # kube-proxy's setting appears only once conntrack is loaded.
        assert len(host_wide_settings()) == len(HOST_WIDE_SETTINGS), "load nf_conntrack first"
        return self._boot("sh", "-ec", _SHADOW_HOST_SETTINGS, "sh", "entrypoint.sh", env=env)

    def _boot(self, *argv: str, env: Mapping[str, str] | None) -> "Rancher":
        variables = {**environment_of(self.image.path), "CATTLE_BOOTSTRAP_PASSWORD": PASSWORD, **(env or {})}
        self._boot_again = partial(self.container.boot, *argv, cwd="/var/lib/rancher", env=variables)
        self._boot_again()
        self._restarts_left = _RESTARTS
        return self

    @property
    def process(self) -> Process:
        """The container's PID 1."""
        return self.container.init

    def status(self) -> dict[str, Any]:
        return dict(json.loads(self.container.run("ranchshim", "status", "--json").stdout))

    def request(self, method: str, path: str, body: object = None, token: str = "") -> tuple[int, bytes]:
        """Over https, from the node."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
        connection = http.client.HTTPConnection(self.container.address)
        connection.sock = context.wrap_socket(self.node.connect(self.container.address, 443))
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
        try:
            connection.request(method, path, None if body is None else json.dumps(body), headers)
            response = connection.getresponse()
            return response.status, response.read()
        except http.client.HTTPException as error:
            raise OSError(error) from error
        finally:
            connection.close()

    def try_login(self) -> str:
        """A token, or nothing."""
        credentials = {"username": "admin", "password": "admin" if self.image.version < (2, 6) else PASSWORD}
        status, body = self.request("POST", "/v3-public/localProviders/local?action=login", credentials)
        return str(json.loads(body)["token"]) if status == 201 else ""

    def login(self) -> str:
        """Waits until it accepts one. Before its first, a container that dies is restarted, as by kubelet."""

        def token() -> str:
            if not self.process.running and self._restarts_left:
                print("restarting a Rancher that died while it started:", *_last_words(self.process), sep="\n")
                self._restarts_left -= 1
                self._boot_again()
            assert self.process.running, f"Rancher ended before it accepted a login: {self.process}"
            return self.try_login()

        accepted = wait_for(token, "a login", PATIENCE)
        self._restarts_left = 0
        return accepted

    def accepts(self, token: str) -> bool:
        return self.request("GET", "/v3/users?me=true", token=token)[0] == 200
