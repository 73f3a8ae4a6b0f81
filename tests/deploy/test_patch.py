"""The patch for an existing StatefulSet, as real kubectl merges it. tests/long applies it on a real cluster."""

import pytest

from support.shipped import patched_container
from support.waiting import wait_for

PROBES = ("startupProbe", "livenessProbe", "readinessProbe")
HANDLERS = [
    {"httpGet": {"path": "/healthz", "port": 443, "scheme": "HTTPS", "host": "rancher.example.com"}},
    {"tcpSocket": {"port": 80}},
    {"exec": {"command": ["curl", "localhost"]}},
]
ETCD = "#!/bin/sh\nmkdir /tmp/www; echo keys >/tmp/www/keys; exec busybox httpd -f -p 127.0.0.1:2379 -h /tmp/www\n"


@pytest.mark.parametrize("handler", [None, *HANDLERS])
def test_whatever_probes_the_container_had_only_ours_are_left(handler):
    container = patched_container({name: handler | {"initialDelaySeconds": 600} for name in PROBES if handler})

    timing = {"periodSeconds", "timeoutSeconds", "failureThreshold"}
    found = {
        name: {key: value for key, value in container[name].items() if key not in timing}
        for name in PROBES
        if name in container
    }
    assert found == {
        "livenessProbe": {"httpGet": {"path": "/livez", "port": 9465, "scheme": "HTTP"}},
        "readinessProbe": {"httpGet": {"path": "/readyz", "port": 9465, "scheme": "HTTP"}},
    }


def test_a_patched_pod_is_alive_while_it_queues_and_its_sidecar_then_reaches_etcd(node):
    container = patched_container({})
    _, run, *arguments = container["command"] + container["args"]

    def start(name):
        pod = node.container(volumes={"/var/lib/rancher": f"/srv/{name}", "/run/ranchshim/gate": "/srv/gate"})
        pod.boot()
        pod.write("/usr/local/bin/entrypoint.sh", ETCD, 0o755)
        return pod, pod.spawn("ranchshim", run, "--set=gate.slots=1", *arguments)

    def probe(pod, name):
        request = container[name]["httpGet"]
        url = f"http://{pod.address}:{request['port']}{request['path']}"
        return node.run("curl", "-so/dev/null", "-w%{http_code}", url, check=False).stdout

    def sidecar_reads(pod):
        return pod.run("curl", "-s", "127.0.0.1:2379/keys", check=False).stdout == "keys\n"

    first, launcher = start("first")
    wait_for(lambda: sidecar_reads(first), "etcd on the first pod's loopback")
    second, _ = start("second")
    wait_for(lambda: "queued" in second.run("ranchshim", "status", check=False).stdout, "the second pod to queue")

    assert (probe(second, "livenessProbe"), probe(second, "readinessProbe")) == ("200", "503")
    with pytest.raises(ConnectionRefusedError):
        node.connect(first.address, 2379)
    launcher.kill()
    wait_for(lambda: sidecar_reads(second), "etcd on the second pod's loopback")


@pytest.mark.parametrize("tenant_file, restarts", [("", True), ("lifecycle.restart = 'never'", False)])
def test_a_patched_pod_restarts_a_crashed_rancher_itself_unless_its_tenant_file_says_never(node, tenant_file, restarts):
    container = patched_container({})
    pod = node.container(volumes={"/var/lib/rancher": "/srv/data"})
    pod.boot()
    pod.write("/usr/local/bin/entrypoint.sh", "#!/bin/sh\nexit 3\n", 0o755)
    pod.write("/srv/tenant.toml", tenant_file)

    launcher = pod.spawn("ranchshim", *container["command"][1:], env={"RANCHSHIM_CONFIG": "/srv/tenant.toml"})

    wait_for(lambda: not launcher.running or "restarting in" in launcher.output, "the workload to end")
    assert launcher.returncode == (None if restarts else 3)
