"""Real k3s: readiness, stopping, restarting, settings and upgrades."""

import time

import pytest

from support import kube
from support.real.k3s import SERVER, K3s
from support.real.programs import k3s_programs
from support.waiting import wait_for

RANGE = "network.port_range = '20000-20099'\n"
RANGES = f"{RANGE}kubernetes.service_cidr = '10.53.0.0/16'\n"
SLOW_TO_STOP = "trap '/busybox sleep 3; /busybox touch /out/done; exit' TERM; while :; do /busybox sleep 0.1; done"
WEB = "/busybox mkdir /www; echo hello >/www/index.html; exec /busybox httpd -f -p 8080 -h /www"


def api_address(k3s):
    return k3s.get("/api/v1/namespaces/default/services/kubernetes")["spec"]["clusterIP"]


def node_port(k3s, name):
    k3s.create("Service", name, spec={"type": "NodePort", "selector": {"app": "web"}, "ports": [{"port": 8080}]})
    return k3s.get(f"/api/v1/namespaces/default/services/{name}")["spec"]["ports"][0]["nodePort"]


def test_a_shell_command_is_usable_when_ready_gets_its_settings_and_stops_in_order(node, k3s):
    node.write("/root/.kube/config", "not: [a kubeconfig")
    node.write("/run/resolve/resolv.conf", "nameserver 192.0.2.53\n")
    toml = f"""{RANGES}
        lifecycle.stop_timeout = '1h'
        kubernetes.config = {{ node-external-ip = '{node.address}', resolv-conf = '/run/resolve/resolv.conf' }}"""
    acme = K3s(node, k3s, toml, ["sh", "-c", "exec " + " ".join(SERVER)]).start().wait_ready()

    assert acme.kubectl("get", "nodes", "--output=name").stdout == "node/acme\n"
    acme.kubectl("get", "serviceaccount", "default")
    node.run("ranchshim", "kubeconfig", "acme")
    assert api_address(acme) == "10.53.0.1" and node_port(acme, "web") in range(20010, 20100)
    (subset,) = acme.get("/api/v1/namespaces/default/endpoints/kubernetes")["subsets"]
    assert (subset["addresses"][0]["ip"], subset["ports"][0]["port"]) == (node.address, 20000)

    volumes = [{"name": "out", "hostPath": {"path": "/var/lib/rancher"}}]
    mounts = {"volumeMounts": [{"name": "out", "mountPath": "/out"}]}
    acme.run_pod("slow", SLOW_TO_STOP, container=mounts, volumes=volumes, dnsPolicy="Default")
    assert "192.0.2.53" in acme.kubectl("exec", "slow", "--", "/busybox", "cat", "/etc/resolv.conf").stdout
    assert "slow" in acme.tenant.exec("k3s", "crictl", "pods").stdout
    assert acme.tenant.stop() == 0
    assert (acme.data_dir / "done").exists()


def test_a_server_without_an_agent_advertises_the_published_port(node, k3s):
    acme = K3s(node, k3s, RANGE, [*SERVER, "--disable-agent"]).start().wait_ready()
    (subset,) = acme.get("/api/v1/namespaces/default/endpoints/kubernetes")["subsets"]
    assert (subset["addresses"][0]["ip"], subset["ports"][0]["port"]) == (node.address, 20000)


def test_a_node_that_never_comes_is_not_ready_and_k3s_says_why(node, k3s):
    acme = K3s(node, k3s, "kubernetes.config.flannel-iface = 'nowhere0'").start()

    def report():
        if not acme.tenant.launcher.running:
            return acme.tenant.status()["last_exit"]["detail"]
        lines = [line for line in acme.tenant.output.splitlines() if line.startswith("ranchshim: acme: not ready")]
        return next((line for line in lines if "says:" in line), None)

    assert "no such interface: its stderr says:" in wait_for(report, "k3s's own line", kube.PATIENCE)
    assert "acme: ready after" not in acme.tenant.output


def test_a_restart_with_etcd_waits_for_no_old_lease(node, k3s):
    if k3s.version < (1, 19):
        pytest.skip("it has no etcd")
    acme = K3s(node, k3s, RANGE, [*SERVER, "--cluster-init"]).start().wait_ready()
    acme.run_pod("web", WEB)
    url = f"http://{node.address}:{node_port(acme, 'web')}/"

    def page():
        return node.outside.run("curl", "-sm1", url, check=False).stdout

    acme.wait_for(page, "the NodePort")
    stopped = time.monotonic()
    acme.tenant.stop()
    acme.start().wait_for(page, "the NodePort")
    print(f"the NodePort was down for {time.monotonic() - stopped:.0f} s")
    leases = acme.get("/apis/coordination.k8s.io/v1/namespaces/kube-system/leases")["items"]
    assert not {"kube-scheduler", "kube-controller-manager"} & {each["metadata"]["name"] for each in leases}


def test_a_cluster_that_ran_without_its_ranges_keeps_its_own_through_an_upgrade(node):
    programs = k3s_programs()
    if len(programs) < 2 or programs[0].version >= (1, 19):
        pytest.skip("needs k3s 1.18 and a later one")
    # With no profile it runs as it did when no setting reached it.
    K3s(node, programs[0], f"profile = 'none'\n{RANGE}").start().wait_for(
        lambda: node.path("/var/lib/ranchshim/acme/k3s/agent/client-kubelet.crt").exists(), "the first start"
    )
    node.run("ranchshim", "stop", "acme", timeout=kube.PATIENCE)

    acme = K3s(node, programs[0], f"{RANGES}resources.cpu = 1.5\nkubernetes.allow_version = '{programs[1]}'")
    for number, acme.program in enumerate(programs[:2]):
        acme.start().wait_ready()
        assert api_address(acme) == "10.43.0.1" and node_port(acme, f"web-{number}") >= 30000
        assert "service-cidr from the tenant file is left out" in acme.tenant.output
        assert ("kubelet may evict pods" in acme.tenant.output) == (number == 0)
        acme.tenant.stop()
