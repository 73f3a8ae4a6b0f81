"""Whole Kubernetes instances on one node, each the stand-in for k3s, on the standard ports and paths.

The tests of a version share its instances, and all but the last leave them running.
"""

from dataclasses import dataclass
from pathlib import Path

import pytest

from support import kube
from support.node import Node
from support.standin.layout import HOST_WIDE_SETTINGS

TENANT_FILES = {
    "acme": """
        resources = { memory = "2Gi", cpu = 1 }
        network.port_range = "20000-20029"
    """,
    "globex": """
        network.port_range = "20100-20129"
        storage.mounts = [
            { source = "/srv/own/config.yaml", target = "/etc/rancher/k3s/config.yaml" },
            { source = "/srv/own/drop-ins", target = "/etc/rancher/k3s/config.yaml.d" },
        ]
        [kubernetes]
        leader_election = "relaxed"
        tls_san = ["globex.example.com"]
        cluster_cidr = "10.52.0.0/16"
        service_cidr = "10.53.0.0/16"
        config = { kubelet-arg = ["max-pods=11", "node-labels=passed=through"] }
    """,
    "initech": 'network.port_range = "20200-20229"',
}
OWN_FILES = {
    "/srv/own/config.yaml": "kubelet-arg: [max-pods=33]\nservice-cidr: 10.63.0.0/16\n",
    "/srv/own/drop-ins/50-lease.yaml": "kube-scheduler-arg+: [leader-elect-lease-duration=90s, leader-elect-renew-deadline=80s]\n",
}
STANDARD_PORTS = {2379, 2380, 6443, 10010, 10248, 10249, 10250, 10256}


@dataclass
class Site:
    node: Node
    instances: list[kube.Instance]
    settings_before: dict[str, str]
    snapshot_before: dict[str, list[str]]


def host_wide_settings():
    return {path: Path(path).read_text().strip() for path in HOST_WIDE_SETTINGS if Path(path).exists()}


def page(instance):
    """What the instance's pod says, asked from outside through a NodePort."""
    port = instance.get("/api/v1/namespaces/default/services/web")["spec"]["ports"][0]["nodePort"]
    url = f"http://{instance.node.address}:{port}/"
    return instance.node.outside.run("curl", "--silent", "--max-time", "10", url, check=False).stdout


def wait_for_page(instance):
    return instance.wait_for(lambda: page(instance), "the NodePort to answer")


def page_from_inside(instance):
    """After a restart the pod has a new address, which its service learns only once the old lease runs out."""
    address = instance.wait_for_pod(instance.name)["status"]["podIP"]
    return instance.tenant.sh(f"curl --silent --max-time 2 http://{address}:{kube.POD_PORT}/", check=False)


def process_ids(instance):
    return instance.tenant.sh("pidof etcd kube-apiserver kube-scheduler containerd kubelet kube-proxy")


@pytest.fixture(scope="module", params=[(kube.NEW, 3), (kube.OLD, 2)], ids=["three-1.34", "two-1.18"])
def site(request):
    version, count = request.param
    kube.require(version)
    with Node() as node:
        for path, text in OWN_FILES.items():
            node.write(path, text)
        instances = [kube.Instance(node, name, version, TENANT_FILES[name]) for name in list(TENANT_FILES)[:count]]
        made = Site(node, instances, host_wide_settings(), node.snapshot())
        for instance in instances:
            instance.start()
        for instance in instances:
            instance.wait_for_api()
            instance.create_web_pod(instance.name)
            spec = {"type": "NodePort", "selector": {"app": instance.name}, "ports": [{"port": kube.POD_PORT}]}
            instance.create("Service", "web", spec=spec)
        for instance in instances:
            instance.wait_for_node()
            instance.wait_for_pod(instance.name)
        yield made


def test_every_instance_is_a_ready_node_with_a_running_pod(site):
    for instance in site.instances:
        (node,) = instance.get("/api/v1/nodes")["items"]
        assert kube.is_ready(node)
        instance.tenant.wait_ready()
        assert node["status"]["nodeInfo"]["kubeletVersion"].startswith(f"v{instance.version}")
        assert instance.kubectl("exec", instance.name, "--", "/busybox", "hostname").stdout == f"{instance.name}\n"


def test_every_instance_has_the_standard_ports_and_var_lib_rancher_to_itself(site):
    databases = set()
    for instance in site.instances:
        wait_for_page(instance)
        sockets = instance.tenant.sh("ss --no-header --listening --tcp --numeric").splitlines()
        assert STANDARD_PORTS <= {int(line.split()[3].rpartition(":")[2]) for line in sockets}
        databases.add(instance.tenant.sh("stat -c %i /var/lib/rancher/k3s/server/db/etcd/member/snap/db"))
    assert len(databases) == len(site.instances)
    assert not site.node.path("/var/lib/rancher/k3s").exists()


def test_kubectl_from_outside_sees_only_that_tenants_objects(site):
    for instance in site.instances:
        assert instance.kubectl("config", "current-context").stdout == f"{instance.name}\n"
        assert instance.names("pods") == [instance.name]
        assert instance.names("nodes") == [instance.name]


def test_one_tenants_credentials_do_not_open_another(site):
    acme, globex = site.instances[:2]
    server = f"--server=https://{site.node.address}:{globex.tenant.host_port('api')}"
    result = acme.kubectl(server, "--insecure-skip-tls-verify", "get", "--raw=/api/v1/pods", check=False)
    assert "Unauthorized" in result.stderr or "must be logged in" in result.stderr


def test_a_node_port_in_each_tenants_range_answers_from_outside(site):
    for index, instance in enumerate(site.instances):
        port = instance.get("/api/v1/namespaces/default/services/web")["spec"]["ports"][0]["nodePort"]
        assert port - 100 * index in range(20010, 20030)
        assert wait_for_page(instance).split()[0] == instance.name


def test_the_node_reports_the_tenants_memory_and_cpu(site):
    limited, unlimited = (instance.wait_for_node()["status"] for instance in site.instances[:2])
    assert limited["capacity"]["memory"] in ("2Gi", "2097152Ki")
    assert limited["allocatable"]["cpu"] == "1"
    assert unlimited["allocatable"]["cpu"] == unlimited["capacity"]["cpu"]


def test_the_components_take_the_generated_settings_and_the_users_own_win(site):
    acme, globex = site.instances[:2]
    reads_own_files = globex.version != kube.OLD
    assert acme.lease("kube-scheduler") == {}
    assert globex.lease("kube-controller-manager")["leaseDurationSeconds"] == 60
    assert globex.lease("kube-scheduler")["leaseDurationSeconds"] == (90 if reads_own_files else 60)

    node = globex.wait_for_node()
    assert node["status"]["capacity"]["pods"] == ("33" if reads_own_files else "11")
    assert node["metadata"]["labels"]["passed"] == "through"
    assert globex.wait_for_pod("globex")["status"]["podIP"].startswith("10.52.")
    service = globex.get("/api/v1/namespaces/default/services/web")
    assert service["spec"]["clusterIP"].startswith("10.63." if reads_own_files else "10.53.")
    assert {path: site.node.path(path).read_text() for path in OWN_FILES} == OWN_FILES

    globex.kubectl("--tls-server-name=globex.example.com", "get", "--raw=/version")
    assert "x509" in acme.kubectl("--tls-server-name=globex.example.com", "get", "--raw=/version", check=False).stderr


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_ending_and_restarting_one_disturbs_no_other_and_loses_nothing(site, ending):
    *others, victim = site.instances
    before = [(process_ids(other), wait_for_page(other)) for other in others]
    old_page = victim.wait_for(lambda: page_from_inside(victim), "its pod to answer")
    victim.create("ConfigMap", f"before-{ending}")

    if ending == "stop":
        site.node.run("ranchshim", "stop", victim.name)
        assert victim.tenant.wait() == 0
    else:
        victim.tenant.kill()
    assert [(process_ids(other), page(other)) for other in others] == before

    victim.start().wait_for_api()
    assert f"before-{ending}" in victim.names("configmaps")
    name, run = victim.wait_for(lambda: page_from_inside(victim), "its pod to answer").split()
    assert name == victim.name
    assert run != old_page.split()[1]
    assert [(process_ids(other), page(other)) for other in others] == before


def test_the_hosts_sysctls_read_the_same_after_kubelet_wrote_its_own(site):
    for instance in site.instances:
        written = [instance.tenant.sh(f"cat /proc/sys/kernel/{name}").strip() for name in ("panic", "panic_on_oops")]
        assert written == ["10", "1"]
    assert host_wide_settings() == site.settings_before


def test_stopping_them_all_leaves_nothing_on_the_node(site):
    for instance in site.instances:
        assert instance.tenant.stop() == 0
    assert site.node.snapshot() == site.snapshot_before
    assert host_wide_settings() == site.settings_before
