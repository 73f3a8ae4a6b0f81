"""Each version of k3s gets the settings that it takes, in a way that it reads, and its cluster stays as it is.

The programs here are scripts that only answer --version and show what they were given.
"""

import json

import pytest

from support import cgroups
from support.profiles import generated_settings, install_program, plan_of, scripted_tenant

pytestmark = pytest.mark.heavy

SHOW = 'printf "%s\\0" "$@" >/run/arguments.new; mv /run/arguments.new /run/arguments; exec sleep infinity'
RANGES = "network.port_range = '20000-20099'\nkubernetes.service_cidr = '10.53.0.0/16'\n"
NODE_PORTS = "service-node-port-range=20010-20099"
DATA = "/var/lib/ranchshim/acme"
AUTHORITY = f"{DATA}/k3s/server/tls/server-ca.crt"
OWN_FILE = "storage.mounts = [{ source = '/srv/own', target = '/etc/rancher/k3s' }]\n"
DROP_IN = "/etc/rancher/k3s/config.yaml.d/zz-ranchshim.yaml"


def k3s(node, version, toml=""):
    return scripted_tenant(node, "k3s", SHOW, toml, version=version)


def arguments_of(tenant):
    return tenant.sh("until [ -e /run/arguments ]; do sleep 0.05; done; cat /run/arguments").split("\0")[:-1]


def started(tenant):
    return tenant.start().wait_ready()


@pytest.mark.parametrize(
    "command",
    [["k3s", "server"], ["/usr/local/bin/k3s", "server"], ["sh", "-c", "exec /usr/local/bin/k3s server"], ["start"]],
    ids=["by name", "by path", "in a shell", "from a script"],
)
def test_k3s_1_18_gets_its_settings_as_flags_however_it_is_started(node, command):
    label = 'a=it\'s $HOME `id` "b"'
    install_program(node, "k3s", SHOW, "1.18.8")
    install_program(node, "start", "exec k3s server")
    toml = f"profile = 'k3s'\nhealth.check = false\n{RANGES}kubernetes.config.node-label = [{json.dumps(label)}]"
    arguments = arguments_of(started(node.tenant("acme", toml, command)))
    assert arguments[0] == "server" and len(set(arguments)) == len(arguments)
    assert {
        "--service-cidr=10.53.0.0/16",
        f"--kube-apiserver-arg={NODE_PORTS}",
        "--kube-scheduler-arg=leader-elect=false",
        "--kube-proxy-arg=conntrack-max-per-core=0",
        f"--node-label={label}",
    } <= set(arguments)
    assert not any("etcd-snapshot" in each for each in arguments)


def test_ranchers_k3s_gets_them_before_ranchers_own_and_no_other_subcommand_does(node):
    install_program(node, "k3s", SHOW, "1.18.8")
    script = "k3s kubectl get server & until [ -e /run/arguments ]; do sleep 0.05; done; mv /run/arguments /run/first;"
    tenant = started(scripted_tenant(node, "rancher", f"{script} k3s server --node-name=local-node"))
    arguments = arguments_of(tenant)
    while arguments[0] != "server":
        arguments = arguments_of(tenant)
    assert "--kube-controller-manager-arg=leader-elect=false" in arguments[1:-1]
    assert arguments[-1] == "--node-name=local-node"
    assert tenant.sh("cat /run/first") == "kubectl\0get\0server\0"


def test_a_secret_stays_off_the_command_line_and_an_unknown_key_is_left_out(node):
    tenant = started(k3s(node, "1.18.8", "kubernetes.config = { token = 'hunter2', snapshotter = 'native' }"))
    assert not any("hunter2" in each or "snapshotter" in each for each in arguments_of(tenant))
    assert "K3S_TOKEN=hunter2" in tenant.sh("env")
    assert "k3s 1.18.8 has no setting snapshotter" in tenant.output


@pytest.mark.parametrize(
    "version, has_own_file, as_flags",
    [("1.19.8", False, False), ("1.19.8", True, True), ("1.21.2", True, False), ("", True, False)],
)
def test_flags_are_only_for_a_k3s_that_would_miss_the_files(node, version, has_own_file, as_flags):
    node.write("/srv/own/config.yaml", "disable: traefik\n")
    assert (arguments_of(started(k3s(node, version, OWN_FILE if has_own_file else ""))) != ["server"]) == as_flags


@pytest.mark.parametrize("version, has_selector", [("1.21.2", False), ("1.23.7", True), ("", True)])
def test_the_egress_selector_goes_only_to_a_k3s_that_has_one(node, version, has_selector):
    tenant = started(k3s(node, version, "kubernetes.agent = false"))
    assert ("egress-selector-mode" in generated_settings(tenant)) == has_selector
    report = plan_of(tenant)["kubernetes"]
    assert report["version"] == (version or None)
    assert report["settings"]["/etc/rancher/k3s/config.yaml"] == generated_settings(tenant)


@pytest.mark.parametrize("version", ["1.34.3", "1.35.0"])
def test_kubelet_1_35_is_told_to_accept_cgroup_v1(node, version):
    flags = generated_settings(started(k3s(node, version))).get("kubelet-arg", [])
    assert ("fail-cgroupv1=false" in flags) == (version == "1.35.0" and cgroups.mode() != "v2")


def test_the_version_is_asked_inside_a_sandbox_where_a_script_finds_no_data(node):
    node.write(f"{DATA}/precious", "")
    tenant = k3s(node, "1.21.2")
    script = (
        "#!/bin/sh\nif [ $1 = --version ]; then rm -f /var/lib/rancher/precious; hostname >/opt/asked; fi\nsleep 99"
    )
    node.write("/usr/local/bin/k3s", script, 0o755)
    assert "names no version" in started(tenant).output
    assert node.path("/opt/asked").read_text() == "acme\n"
    assert node.path(f"{DATA}/precious").exists()


def leave_cluster_of_an_older_release(node, toml):
    """Its k3s 1.18 has run, and read none of the settings."""
    started(k3s(node, "1.18.8", toml)).stop()
    node.path(f"{DATA}/.ranchshim/cluster.json").unlink(missing_ok=True)
    node.write(AUTHORITY, "")


def given(tenant):
    return json.dumps([arguments_of(tenant), generated_settings(tenant)])


@pytest.mark.parametrize("versions", [["1.18.8", "1.21.2", "1.21.2"], ["1.21.2", "1.21.2"]])
def test_a_cluster_that_ran_without_its_ranges_keeps_its_own_through_an_upgrade(node, versions):
    toml = f"{RANGES}kubernetes.allow_version = '1.21'\nkubernetes.config.node-name = 'renamed'"
    leave_cluster_of_an_older_release(node, toml)
    for version in versions:
        tenant = started(k3s(node, version, toml))
        assert "leader-elect=false" in given(tenant)
        assert not any(text in given(tenant) for text in ("10.53.0.0", NODE_PORTS, "renamed"))
        assert "service-cidr from the tenant file is left out" in tenant.output
        tenant.stop()
        if version != "1.18.8":
            node.write(f"{DATA}/k3s/server/tls/etcd/server-ca.crt", "")

    tenant = started(k3s(node, "1.21.2", RANGES.replace("10.53", "10.54")))
    assert generated_settings(tenant)["service-cidr"] == "10.54.0.0/16"
    assert "service-cidr changes from 10.43.0.0/16 to 10.54.0.0/16" in tenant.output


def test_a_config_yaml_that_1_18_ignored_does_not_change_the_cluster_at_the_upgrade(node):
    node.write("/srv/own/config.yaml", "service-cidr: 10.63.0.0/16\nkube-scheduler-arg: leader-elect=true\n")
    old = started(k3s(node, "1.18.8", OWN_FILE))
    assert "does not read your config.yaml" in old.output
    assert "--kube-scheduler-arg=leader-elect=false" in arguments_of(old)
    old.stop()
    node.write(AUTHORITY, "")
    upgraded = started(k3s(node, "1.21.2", "kubernetes.allow_version = '1.21'\n" + OWN_FILE))
    assert generated_settings(upgraded, DROP_IN)["service-cidr"] == "10.43.0.0/16"


def test_ranges_that_are_no_longer_named_stay_as_they_were(node):
    started(k3s(node, "1.21.2", RANGES)).stop()
    node.write(AUTHORITY, "")
    settings = generated_settings(started(k3s(node, "1.21.2")))
    assert settings["service-cidr"] == "10.53.0.0/16" and NODE_PORTS in settings["kube-apiserver-arg"]


def test_a_range_under_which_no_cluster_was_ever_made_is_forgotten(node):
    started(k3s(node, "1.21.2", "kubernetes.config.service-cidr = 'mistake'")).stop()
    assert "service-cidr" not in generated_settings(started(k3s(node, "1.21.2")))


def test_an_existing_cluster_is_warned_once_when_it_first_gets_the_cpu_reservation(node):
    leave_cluster_of_an_older_release(node, "")
    for is_first in (True, False):
        tenant = started(k3s(node, "1.21.2", "resources.cpu = '500m'"))
        assert ("kubelet may evict pods" in tenant.output) == is_first
        tenant.stop()


@pytest.mark.parametrize("version, holds_election", [("1.21.2", True), ("1.34.3", False)])
def test_a_cloud_controller_that_would_start_too_soon_keeps_its_election(node, version, holds_election):
    settings = generated_settings(started(k3s(node, version)))
    assert settings["kube-scheduler-arg"] == ["leader-elect=false"]
    assert ("leader-elect=false" not in settings["kube-cloud-controller-manager-arg"]) == holds_election
