"""The chart as real Helm renders it. tests/long installs it on a real cluster."""

import json
import os
import subprocess
import tomllib

import pytest
import yaml

from support import places
from support.shipped import CHART, EXAMPLES, Release, helm

PEER = {"podSelector": {"matchLabels": {"app": "proxy"}}}
EVERYTHING = {
    "ingress": {"enabled": True, "host": "acme.example.com", "tlsSecret": "tls"},
    "networkPolicy": {"enabled": True, "from": [PEER], "egress": []},
    "serviceMonitor": {"enabled": True},
    "backup": {"interval": "24h", "stop": True},
}


def by_name(items):
    return {item["name"]: item for item in items}


@pytest.mark.parametrize("values", [{}, EVERYTHING])
def test_helm_finds_no_fault_in_the_chart(values):
    result = helm("lint", "--strict", CHART, values=values)

    assert result.returncode == 0, result.stdout


def test_the_default_pod_is_guaranteed_gated_and_shares_no_token_or_namespace():
    release = Release("acme", {})
    spec = release.pod["spec"]
    (rancher,) = spec["containers"]

    assert sorted(each["kind"] for each in release.objects) == ["Secret", "Service", "Service", "StatefulSet"]
    assert rancher["image"].startswith("rancher/rancher:")
    assert spec["automountServiceAccountToken"] is False
    assert not {"hostNetwork", "hostPID", "hostIPC"} & spec.keys()
    assert by_name(spec["volumes"])["gate"]["hostPath"]["path"] == "/run/ranchshim/gate"
    assert by_name(rancher["volumeMounts"])["gate"]["mountPath"] == tomllib.loads(release.tenant_file)["gate"]["dir"]
    for container in [rancher, *spec["initContainers"]]:
        assert container["resources"]["requests"] == container["resources"]["limits"] == {"cpu": 2, "memory": "4Gi"}


def test_the_chart_and_the_patch_name_the_image_of_this_version():
    version = subprocess.check_output([places.BUILD / "ranchshim", "--version"], text=True).split()[1]
    patch = yaml.safe_load((EXAMPLES / "statefulset-patch.yaml").read_text())

    for pod in (Release("acme", {}).pod, patch["spec"]["template"]):
        assert pod["spec"]["initContainers"][0]["image"] == f"localhost/ranchshim:{version}"


def test_values_become_a_tenant_file_that_ranchshim_accepts(tmp_path):
    tenant = {
        "env": {"GREETING": 'say "hi"\n'},
        "resources": {"pids": 4194304, "cpu": 1.5},
        "network": {"mtu": 1400, "publish": {"etcd": {"port": 2379, "host_ip": "127.0.0.1"}}},
        "storage": {"mounts": [{"source": "/etc/hosts", "target": "/etc/other", "read_only": True}]},
        "health": {"failures": 5},
        "kubernetes": {"config": {"etcd-snapshot-retention": 77}},
    }
    release = Release("acme", {"tenant": tenant, "service": {"ports": {"api": 6443}}})
    (tmp_path / "acme.toml").write_text('command = ["entrypoint.sh"]\n' + release.tenant_file)

    report = subprocess.check_output([places.BUILD / "ranchshim", "check", "--json", tmp_path], text=True)

    (plan,) = json.loads(report)
    published = {port["name"]: port["port"] for port in plan["network"]["ports"]}
    assert published == {"http": 80, "https": 443, "api": 6443, "etcd": 2379}
    # Helm reads every number as a fraction.
    assert "77" in report and "77.0" not in report
    assert tomllib.loads(release.tenant_file)["env"] == tenant["env"]
    assert release.pod["metadata"]["annotations"] != Release("acme", {}).pod["metadata"]["annotations"]


@pytest.mark.parametrize("timeout, grace", [("25s", 40), ("1m30s", 105), ("1.5h", 5415), ("200ms", 16)])
def test_the_grace_period_is_above_the_stop_timeout(timeout, grace):
    release = Release("acme", {"tenant": {"lifecycle": {"stop_timeout": timeout}}})

    assert release.pod["spec"]["terminationGracePeriodSeconds"] == grace


@pytest.mark.parametrize("lifecycle, policy", [({}, "on-failure"), ({"restart": "never"}, "never")])
def test_the_launcher_restarts_a_crashed_workload_unless_the_user_says_otherwise(lifecycle, policy):
    release = Release("acme", {"tenant": {"lifecycle": lifecycle}})

    assert tomllib.loads(release.tenant_file)["lifecycle"]["restart"] == policy


@pytest.mark.parametrize(
    "values, period, threshold",
    [
        ({}, 10, 6),
        ({"tenant": {"lifecycle": {"stop_timeout": "5m"}}}, 10, 34),
        ({"livenessProbe": {"periodSeconds": 2}}, 2, 22),
        ({"livenessProbe": {"failureThreshold": 3}}, 10, 3),
        # As in an upgrade with --reuse-values, from a chart that had neither.
        ({"livenessProbe": None, "backup": None}, 10, 6),
    ],
)
def test_the_liveness_probe_outlasts_one_restart_unless_the_user_says_otherwise(values, period, threshold):
    probe = Release("acme", values).pod["spec"]["containers"][0]["livenessProbe"]

    assert (probe["periodSeconds"], probe["failureThreshold"]) == (period, threshold)


def test_an_existing_claim_replaces_the_template_and_the_gate_can_be_left_out():
    release = Release("acme", {"persistence": {"existingClaim": "old"}, "gate": {"enabled": False}})
    volumes = by_name(release.pod["spec"]["volumes"])

    assert "volumeClaimTemplates" not in release.one("StatefulSet")["spec"]
    assert volumes["data"]["persistentVolumeClaim"] == {"claimName": "old"}
    assert volumes.keys() == by_name(release.pod["spec"]["containers"][0]["volumeMounts"]).keys()
    assert "gate" not in volumes


def test_the_optional_objects_point_at_the_releases_own_ports():
    release = Release("acme", EVERYTHING)
    services = release.all("Service")
    ports = {each["metadata"]["name"]: list(by_name(each["spec"]["ports"])) for each in services}
    monitor = release.one("ServiceMonitor")["spec"]
    selector = monitor["selector"]["matchLabels"].items()
    (scraped,) = [each["metadata"] for each in services if selector <= each["metadata"]["labels"].items()]
    backend = release.one("Ingress")["spec"]["rules"][0]["http"]["paths"][0]["backend"]["service"]
    policy = release.one("NetworkPolicy")["spec"]

    assert ports[scraped["name"]] == [monitor["endpoints"][0]["port"]]
    assert backend["port"]["name"] in ports[backend["name"]]
    assert policy["podSelector"]["matchLabels"] == release.pod["metadata"]["labels"]
    assert policy["ingress"] == [{"from": [PEER], "ports": [{"port": 80}, {"port": 443}]}]
    assert (policy["policyTypes"], policy["egress"]) == (["Ingress", "Egress"], [])


TLS = {"ingress": EVERYTHING["ingress"]}
AUTHORITY = "/etc/rancher/ssl"


@pytest.mark.parametrize(
    "values, count",
    [
        (TLS, 1),
        (TLS | {"args": ["--no-cacerts"]}, 1),
        (TLS | {"args": ["--no-cacerts=false"]}, 0),
        (TLS | {"extraVolumeMounts": [{"name": "logs", "mountPath": "/var/log"}]}, 1),
        (TLS | {"extraVolumeMounts": [{"name": "ca", "mountPath": f"{AUTHORITY}/cacerts.pem"}]}, 0),
        (TLS | {"tenant": {"storage": {"mounts": [{"source": "/ca", "target": AUTHORITY}]}}}, 0),
        (TLS | {"command": ["k3s", "server"], "args": []}, 0),
        ({"ingress": TLS["ingress"] | {"enabled": False}}, 0),
        ({"ingress": TLS["ingress"] | {"tlsSecret": ""}}, 0),
    ],
)
def test_rancher_gets_no_cacerts_behind_an_ingress_with_tls_unless_the_user_has_settled_it(values, count):
    (rancher,) = Release("acme", values).pod["spec"]["containers"]

    assert rancher["args"].count("--no-cacerts") == count


def test_a_network_policy_with_no_peers_admits_nobody_and_leaves_egress_open():
    policy = Release("acme", {"networkPolicy": {"enabled": True}}).one("NetworkPolicy")["spec"]

    assert policy["policyTypes"] == ["Ingress"]
    assert "ingress" not in policy


@pytest.mark.parametrize(
    "name, values, complaint",
    [
        ("acme", {"persistance": {}}, "persistance"),
        ("acme", {"image": {"tag": 2.5}}, "tag"),
        ("acme", {"service": {"ports": {"http": 0}}}, "http"),
        ("acme", {"service": {"ports": {"metrics": 9465}}}, "clashes with the health port"),
        ("acme", {"tenant": {"lifecycle": {"stop_timeout": "soon"}}}, "stop_timeout"),
        ("acme", {"tenant": {"health": {"listen": "0.0.0.0:1"}}}, "use healthPort"),
        ("acme", {"tenant": {"network": {"publish": {"http": False}}}}, "use service.ports.http"),
        ("acme", {"ingress": {"enabled": True}}, "needs ingress.host"),
        ("acme", {"ingress": {"enabled": True, "host": "a.example.com", "port": "web"}}, "one of service.ports"),
        ("acme", {"backup": {"interval": "0 3 * * *"}}, "interval"),
        ("acme", {"backup": {"interval": "0s"}}, "interval"),
        ("acme", {"backup": {"interval": "24h", "keep": 0}}, "keep"),
        ("acme.prod", {}, "name the release"),
    ],
)
def test_values_that_would_make_a_broken_pod_are_refused(name, values, complaint):
    result = helm("template", name, CHART, values=values)

    assert result.returncode != 0
    assert complaint in result.stderr


def test_the_airgap_tarball_is_copied_once_and_again_when_the_image_changes(node):
    script = Release("acme", {}).pod["spec"]["initContainers"][1]["command"]
    source = "/var/lib/rancher/k3s/agent/images/images.tar"
    copy = node.path("/volume/k3s/agent/images/images.tar")
    node.run(*script)
    assert not node.path("/volume").exists()

    node.write(source, "first")
    os.utime(node.path(source), (1000, 1000))
    node.run(*script)
    first = copy.stat()
    node.run(*script)
    assert (copy.read_text(), copy.stat().st_ctime_ns) == ("first", first.st_ctime_ns)

    node.write(source, "older")
    os.utime(node.path(source), (0, 0))
    node.run(*script)
    assert copy.read_text() == "older"


@pytest.mark.parametrize(
    "left, is_copied",
    [
        ("restore/unpacking", False),
        ("identity.json restore/verified", False),
        ("identity.json restore/arriving", False),
        ("identity.json restore/unpacking", True),
    ],
)
def test_the_airgap_tarball_is_not_copied_into_a_restore_that_the_launcher_must_judge(node, left, is_copied):
    node.write("/var/lib/rancher/k3s/agent/images/images.tar", "images")
    node.sh(f"mkdir -p /volume/.ranchshim/restore; cd /volume/.ranchshim; touch {left}")
    node.run(*Release("acme", {}).pod["spec"]["initContainers"][1]["command"])
    assert node.path("/volume/k3s").exists() == is_copied
