"""What a profile makes of a user's environment, shell command and settings. The workloads only bear k3s's name."""

import json

import pytest

from support.profiles import generated_settings, idle_tenant, install_program, plan_of
from support.supervision import wait_state

pytestmark = pytest.mark.heavy

RANGE = "network.port_range = '20000-20099'\n"
IDLE = "health.check = false\n"


def environment_of(tenant, **options):
    tenant.start(**options).wait_ready()
    seen = tenant.sh(r"until pidof -q sleep; do :; done; tr '\0' '\n' </proc/$(pidof sleep)/environ")
    return dict(line.split("=", 1) for line in seen.splitlines())


@pytest.mark.parametrize(
    "toml, threads", [("", None), ("resources.cpu = '500m'", "1"), ("resources.cpu = 1\nenv.GOMAXPROCS = '7'", "7")]
)
def test_go_is_told_the_cpu_limit_unless_the_user_has_told_it(node, toml, threads):
    environment = environment_of(idle_tenant(node, "rancher", toml))
    assert environment.get("GOMAXPROCS") == threads
    assert environment["TINI_SUBREAPER"] == "1"


def test_go_is_told_a_limit_above_the_launcher(node):
    node.cgroup.limit(millicores=1000)
    assert environment_of(idle_tenant(node, "k3s"))["GOMAXPROCS"] == "1"


@pytest.mark.parametrize(
    "toml, lease",
    [
        ("", "180s"),
        ("env.CATTLE_ELECTION_RENEW_DEADLINE = '10s'", None),
        ("kubernetes.leader_election = 'default'", None),
        ("kubernetes.config.datastore-endpoint = 'https://192.0.2.1:2379'", None),
    ],
)
def test_a_single_servers_own_leases_are_lengthened(node, toml, lease):
    assert environment_of(idle_tenant(node, "k3s", toml)).get("CATTLE_ELECTION_LEASE_DURATION") == lease


@pytest.mark.parametrize(
    "given, expected",
    [
        ({}, {}),
        ({"HTTPS_PROXY": "http://proxy:3128"}, {"NO_PROXY": "198.18.0.9"}),
        ({"http_proxy": "http://proxy:3128", "no_proxy": "a,b"}, {"no_proxy": "a,b,198.18.0.9"}),
    ],
)
def test_the_tenants_address_is_kept_from_a_proxy(node, given, expected):
    environment = environment_of(idle_tenant(node, "k3s", "network.address = '198.18.0.9'"), env=given)
    assert {name: value for name, value in environment.items() if name.lower() == "no_proxy"} == expected


def test_exec_points_kubectl_and_crictl_at_the_tenant_and_the_workload_is_not(node):
    tenant = idle_tenant(node, "rke2")
    assert "KUBECONFIG" not in environment_of(tenant, env={"KUBECONFIG": "/root/.kube/config"})
    assert tenant.sh("echo $KUBECONFIG $CONTAINER_RUNTIME_ENDPOINT").split() == [
        "/etc/rancher/rke2/rke2.yaml",
        "unix:///run/k3s/containerd/containerd.sock",
    ]


def in_a_shell(node, script, toml=""):
    install_program(node, "k3s", "exec sleep infinity")
    return node.tenant("acme", f"command = {json.dumps(['sh', '-ec', script])}\n{IDLE}{toml}", None)


def test_a_plain_shell_command_gets_its_profile_and_its_data_dir_is_checked(node):
    plan = plan_of(in_a_shell(node, "exec k3s server --https-listen-port '7443'"))
    assert (plan["profile"], plan["network"]["ports"][0]["port"]) == ("k3s", 7443)
    tenant = in_a_shell(node, "exec k3s server --data-dir=/opt/data")
    assert tenant.start().wait() == 125
    assert "data-dir /opt/data is not the tenant's own" in tenant.output


def test_any_other_shell_command_that_mentions_k3s_gets_a_warning(node):
    tenant = in_a_shell(node, "cd /var/lib/rancher && exec k3s server $FLAGS").start().wait_ready()
    assert tenant.status()["profile"] == "none"
    assert "no profile was chosen" in tenant.output
    assert plan_of(in_a_shell(node, "ls /var/lib/rancher; sleep 1"))["notices"] == []


def test_a_shell_command_that_has_run_without_a_profile_keeps_doing_so(node):
    in_a_shell(node, "exec k3s server", "profile = 'none'").start().wait_ready().stop()
    tenant = in_a_shell(node, "exec k3s server").start().wait_ready()
    assert tenant.status()["profile"] == "none" and 'set profile = "k3s"' in tenant.output


@pytest.mark.parametrize(
    "toml",
    [
        "kubernetes.config.node-external-ip = '192.0.2.10'",
        "kubernetes.config.advertise-address = '192.0.2.10'",
        "kubernetes.config.kube-apiserver-arg = 'advertise-address=192.0.2.10'",
        "kubernetes.agent = false",
    ],
)
def test_whatever_advertises_the_nodes_address_gets_the_published_port(node, toml):
    settings = generated_settings(idle_tenant(node, "k3s", RANGE + toml).start().wait_ready())
    assert settings["advertise-port"] == 20000
    assert "192.0.2.10" in json.dumps({key: value for key, value in settings.items() if key != "tls-san"})


def test_the_tenants_own_address_keeps_its_own_port(node):
    toml = f"{RANGE}network.address = '198.18.0.9'\nkubernetes.config.node-external-ip = '198.18.0.9'"
    assert "advertise-port" not in generated_settings(idle_tenant(node, "k3s", toml).start().wait_ready())


UNFIT = {
    "interface": ("k3s", "kubernetes.config.flannel-iface = 'uplink0'", "only eth0"),
    "bind": ("k3s", "kubernetes.config.bind-address = '192.0.2.10'", 'host_ip = "192.0.2.10"'),
    "datastore": ("k3s", "env.K3S_DATASTORE_ENDPOINT = 'mysql://k:secret@tcp(127.0.0.1:3306)/k'", "allow_node_ports"),
    "kubeconfig": ("k3s", "kubernetes.config.write-kubeconfig = '/root/.kube/config'", "all tenants share"),
    "dual stack": ("k3s", "kubernetes.config.cluster-cidr = '10.42.0.0/16,fd00::/56'", "only the IPv4 range"),
    "reserved": (
        "k3s",
        "resources.memory = '1Gi'\nkubernetes.config.kubelet-arg = ['system-reserved=memory=600M',"
        " 'kube-reserved=cpu=1,memory=0.5Gi']",
        "take all of the tenant's 1Gi",
    ),
    "second server": ("k3s", "kubernetes.config.server = 'https://192.0.2.1:6443'", "one server for each cluster"),
    "rke2 cpu": ("rke2", "resources.cpu = 1", "1100m"),
    "rke2 memory": ("rke2", "resources.memory = '2Gi'", "2176Mi"),
    "jailer": ("rancher", "security.user_namespace = true", "its jailer"),
}


@pytest.mark.parametrize("profile, toml, words", UNFIT.values(), ids=UNFIT)
def test_a_setting_that_cannot_work_refuses_a_first_start_and_warns_a_tenant_that_has_run(node, profile, toml, words):
    node.ip("link add uplink0 type veth peer name uplink1")
    tenant = idle_tenant(node, profile, toml)
    assert words in node.run("ranchshim", "check", tenant.file, check=False).stderr
    assert tenant.start().wait() == 125
    assert words in tenant.output and "secret" not in tenant.output

    idle_tenant(node, profile).start().wait_ready().stop()
    assert words in json.dumps(plan_of(idle_tenant(node, profile, toml))["notices"]).replace('\\"', '"')


@pytest.mark.parametrize(
    "toml, words",
    [
        ("env.HTTPS_PROXY = 'http://localhost:3128'", "HTTPS_PROXY is on loopback"),
        ("kubernetes.config.flannel-iface = 'tailscale0'", "only eth0"),
        ("kubernetes.config.resolv-conf = '/run/nothing'", "has no resolv-conf"),
    ],
)
def test_a_setting_that_may_yet_work_gets_a_warning(node, toml, words):
    assert words in idle_tenant(node, "k3s", toml).start().wait_ready().output


def test_an_agent_is_warned_that_other_nodes_pods_cannot_reach_it(node):
    tenant = node.tenant("acme", "command = ['k3s', 'agent']\nenv.K3S_URL = 'https://192.0.2.1:6443'", None)
    assert "cannot reach this tenant's" in json.dumps(plan_of(tenant)["notices"])


def test_a_resolv_conf_under_the_nodes_run_is_brought_in(node):
    file = "/run/systemd/resolve/resolv.conf"
    node.write(file, "nameserver 192.0.2.53\n")
    tenant = idle_tenant(node, "k3s", f"kubernetes.config.resolv-conf = '{file}'").start().wait_ready()
    assert tenant.exec("cat", file).stdout == "nameserver 192.0.2.53\n"
    assert "warning" not in tenant.output


def test_an_empty_string_means_the_default(node):
    keys = ("data-dir", "bind-address", "https-listen-port", "flannel-iface", "write-kubeconfig", "server")
    toml = "command = ['k3s', 'server']\n" + "".join(f"kubernetes.config.{key} = ''\n" for key in keys)
    install_program(node, "k3s", "true")
    plan = plan_of(node.tenant("acme", toml, None))
    assert (plan["health"]["checks"], plan["notices"]) == (["https://127.0.0.1:6443/readyz"], [])


def test_files_that_are_added_while_a_launcher_runs_reach_the_next_start(node):
    node.path("/srv/settings/config.yaml.d").mkdir(parents=True)
    toml = "lifecycle.restart = 'always'\nstorage.mounts = [{ source = '/srv/settings', target = '/etc/rancher/k3s' }]"
    tenant = idle_tenant(node, "k3s", toml).start().wait_ready()
    node.write("/srv/settings/registries.yaml", "mirrors: {}\n")
    node.write("/srv/settings/config.yaml.d/10-label.yaml", "node-label: [a=b]\n")

    node.sh(f"kill -9 $(pgrep -P {tenant.status()['pid']})")

    wait_state(tenant, "ready", restarts=1)
    assert (
        tenant.sh("cd /etc/rancher/k3s; cat registries.yaml config.yaml.d/10-*") == "mirrors: {}\nnode-label: [a=b]\n"
    )
