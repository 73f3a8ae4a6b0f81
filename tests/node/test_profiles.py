"""What a profile gives a tenant. The workloads here only bear the names of Rancher, k3s and RKE2."""

import os

import pytest
import yaml

from support.profiles import generated_settings, idle_tenant, plan_of

pytestmark = pytest.mark.heavy

IN_PLACE = 'storage.data_dir = "/var/lib/rancher"\n'
DROP_IN = "/etc/rancher/k3s/config.yaml.d/zz-ranchshim.yaml"
OUTER_CLUSTER = {
    "KUBERNETES_SERVICE_HOST": "10.43.0.1",
    "KUBERNETES_SERVICE_PORT_HTTPS": "443",
    "KUBERNETES_PORT": "tcp://10.43.0.1:443",
    "KUBERNETES_PORT_443_TCP_ADDR": "10.43.0.1",
    "KUBECONFIG": "/outer",
    "INVOCATION_ID": "1",
    "NOTIFY_SOCKET": "/run/nobody",
}
ADMIN_KUBECONFIG = """
current-context: default
contexts: [{name: default, context: {cluster: default, user: default}}]
clusters: [{name: default, cluster: {server: "https://127.0.0.1:6443", certificate-authority-data: Q0E=}}]
users: [{name: default, user: {token: secret}}]
"""


def refusal(tenant):
    assert tenant.start().wait() == 125
    assert not tenant.machine.path(f"/var/lib/ranchshim/{tenant.name}").exists()
    return tenant.output


@pytest.mark.parametrize(
    "profile, ports", [("rancher", {80, 443}), ("k3s", {6443}), ("rke2", {6443, 9345})], ids=["rancher", "k3s", "rke2"]
)
def test_the_command_chooses_the_profile_and_only_its_ports_are_published(node, profile, ports):
    tenant = idle_tenant(node, profile).start().wait_ready()
    assert f"profile {profile}" in tenant.output
    listening = node.sh("ss --no-header --listening --tcp --numeric").splitlines()
    assert {int(line.split()[3].rpartition(":")[2]) for line in listening} == ports


def test_the_tenant_file_drops_and_moves_a_profiles_ports(node):
    tenant = idle_tenant(node, "rancher", "network.publish = { http = false, web = { port = 443, host_port = 8443 } }")
    assert [(port["name"], port["host_port"]) for port in plan_of(tenant)["network"]["ports"]] == [("web", 8443)]


def test_the_outer_cluster_is_invisible_and_the_images_environment_stays(node):
    node.write("/srv/account/token", "outer")
    pod = node.container(
        volumes={"/var/lib/rancher": "/srv/volume", "/opt/account": "/srv/account"},
    )
    pod.boot()
    account = "/run/secrets/kubernetes.io/serviceaccount"
    pod.sh(f"mkdir -p {account}; mount --bind /opt/account {account}; test -e /var{account}/token")
    image = {"CATTLE_K3S_VERSION": "v1", "KUBERNETES_VERSION": "kept", "HOME": "/root"}
    tenant = idle_tenant(pod, "rancher", IN_PLACE).start(env=OUTER_CLUSTER | image).wait_ready()

    seen = tenant.sh(r"until pidof -q sleep; do :; done; tr '\0' '\n' </proc/$(pidof sleep)/environ")
    environment = dict(line.split("=", 1) for line in seen.splitlines())
    assert environment.keys() & OUTER_CLUSTER.keys() == set()
    assert image.items() <= environment.items()
    assert tenant.exec("test", "-e", f"/var{account}", check=False).returncode == 1


def test_a_variable_in_the_tenant_file_is_not_removed(node):
    tenant = idle_tenant(node, "k3s", 'env.KUBECONFIG = "/etc/rancher/k3s/k3s.yaml"').start().wait_ready()
    assert tenant.sh("echo $KUBECONFIG") == "/etc/rancher/k3s/k3s.yaml\n"


def test_check_shows_the_settings_that_the_tenant_then_gets_and_hides_secrets(node):
    toml = """
        resources.cpu = "250m"
        network.port_range = "20000-20099"
        [kubernetes]
        tls_san = ["acme.example.com"]
        config = { disable = ["traefik"], token = "hunter2", debug = true }
    """
    tenant = idle_tenant(node, "k3s", toml)
    shown = plan_of(tenant, user=65534)["kubernetes"]["settings"]["/etc/rancher/k3s/config.yaml"]
    text = node.run("ranchshim", "check", tenant.file).stdout
    assert "conntrack-max-per-core=0" in text and "hunter2" not in text

    settings = generated_settings(tenant.start().wait_ready())
    assert settings == shown | {"token": "hunter2"}
    assert settings["tls-san"] == ["acme.example.com", node.address]
    assert settings["kube-apiserver-arg"] == ["service-node-port-range=20010-20099"]
    assert settings["kubelet-arg"] == [f"system-reserved=cpu={os.cpu_count() * 1000 - 250}m"]
    assert (settings["disable"], settings["debug"]) == (["traefik"], True)
    assert list(node.path("/etc/rancher/k3s").iterdir()) == []


def test_two_tenants_take_their_etcd_snapshots_at_different_minutes(node):
    tenants = [idle_tenant(node, "k3s", 'network.port_range = "auto"', name) for name in ("acme", "globex")]
    first, second = (generated_settings(each.start().wait_ready())["etcd-snapshot-schedule-cron"] for each in tenants)
    assert first.split()[0] != second.split()[0]


@pytest.mark.parametrize(
    "folder, toml",
    [
        ("/etc/rancher/k3s", IN_PLACE),
        ("/srv/own", 'storage.mounts = [{ source = "/srv/own", target = "/etc/rancher/k3s" }]'),
    ],
    ids=["in-place", "mounted"],
)
def test_the_users_own_files_are_seen_never_edited_and_win(node, folder, toml):
    own = {
        "config.yaml": "etcd-snapshot-schedule-cron: '5 * * * *'\n",
        "config.yaml.d/10-own.yml": "kube-proxy-arg: [conntrack-max-per-core=1]\n",
        "registries.yaml": "mirrors: {}\n",
        "certs/registry.crt": "a certificate\n",
    }
    for name, text in own.items():
        node.write(f"{folder}/{name}", text)
    node.write(f"{folder}/k3s.yaml", "stale")
    before = node.sh(f"find {folder} -printf '%p %s %m %T@\n'")
    tenant = idle_tenant(node, "k3s", toml).start().wait_ready()

    assert {name: tenant.sh(f"cat /etc/rancher/k3s/{name}") for name in own} == own
    assert "k3s.yaml" not in tenant.sh("ls /etc/rancher/k3s").split()
    generated = generated_settings(tenant, DROP_IN)
    assert "kube-scheduler-arg+" in generated
    assert not {"etcd-snapshot-schedule-cron", "kube-proxy-arg+"} & generated.keys()

    tenant.sh("cd /etc/rancher/k3s; echo changed | tee config.yaml registries.yaml k3s.yaml")
    tenant.stop()
    assert node.sh(f"find {folder} -printf '%p %s %m %T@\n'") == before
    assert (
        tenant.start().wait_ready().sh("cd /etc/rancher/k3s; test ! -e k3s.yaml; cat config.yaml") == own["config.yaml"]
    )


def test_a_config_map_of_drop_ins_is_read_through_its_links(node):
    node.write("/srv/map/..2026/own.yaml", "cluster-cidr: 10.7.0.0/16\n")
    node.sh("cd /srv/map; ln -s ..2026 ..data; ln -s ..data/own.yaml own.yaml")
    pod = node.container(volumes={"/var/lib/rancher": "/srv/volume", "/etc/rancher/k3s/config.yaml.d": "/srv/map"})
    pod.boot()
    tenant = idle_tenant(pod, "rancher", IN_PLACE + 'kubernetes.cluster_cidr = "10.8.0.0/16"').start().wait_ready()
    assert (
        tenant.sh("cd /etc/rancher/k3s/config.yaml.d; ls -A; cat own.yaml") == "own.yaml\ncluster-cidr: 10.7.0.0/16\n"
    )
    assert "cluster-cidr" not in generated_settings(tenant)


def test_away_from_its_place_a_tenant_gets_none_of_the_hosts_k3s_settings(node):
    node.write("/etc/rancher/k3s/config.yaml", "token: the-hosts\n")
    node.write("/etc/rancher/ssl/cert.pem", "kept\n")
    tenant = idle_tenant(node, "k3s").start().wait_ready()
    assert "token" not in generated_settings(tenant)
    assert tenant.sh("cat /etc/rancher/ssl/cert.pem") == "kept\n"


def test_rke2_has_its_own_settings_and_cni_folders(node):
    tenant = idle_tenant(node, "rke2").start().wait_ready()
    assert generated_settings(tenant, "/etc/rancher/rke2/config.yaml")["kube-proxy-arg"] == ["conntrack-max-per-core=0"]
    files = [f"{folder}/mine" for folder in ("/etc/cni", "/opt/cni", "/var/lib/calico")]
    tenant.exec("touch", *files)
    assert not any(node.path(file).exists() for file in files)


@pytest.mark.parametrize("toml, is_private", [("", True), (IN_PLACE, False), ('storage.root = "shared"', False)])
def test_rancher_gets_an_overlay_root_unless_it_is_in_place(node, toml, is_private):
    idle_tenant(node, "rancher", toml).start().wait_ready().sh("touch /opt/written")
    assert node.path("/opt/written").exists() != is_private


@pytest.mark.parametrize(
    "profile, toml, words",
    [
        ("rke2", "kubernetes.agent = false", ["static pods", "CriticalAddonsOnly=true:NoExecute"]),
        ("rancher", "kubernetes.agent = false", ["webhook and Fleet"]),
        ("rke2", 'kubernetes.config.kubelet-arg = ["register-node=false"]', ["static pods", "CriticalAddonsOnly"]),
        ("k3s", 'kubernetes.config.kubelet-arg = "register-node=false"', ["kubernetes.agent = false"]),
        ("rancher", 'kubernetes.advertise_address = "192.0.2.10"', ["acme.toml:3", "api = 6443"]),
        ("k3s", 'kubernetes.advertise_address = "127.0.0.1"', ["acme.toml:3", "cannot advertise"]),
        ("k3s", 'kubernetes.tls_san = ["https://acme"]', ["acme.toml:3", "no scheme"]),
        ("k3s", 'kubernetes.leader_election = "slow"', ["acme.toml:3", "relaxed, off, default"]),
        ("k3s", "kubernetes.config.disable = { a = 1 }", ["acme.toml:3", "a single value or a list"]),
        ("k3s", 'profile = "k8s"', ["acme.toml:3", "rancher, k3s, rke2"]),
        ("k3s", 'profile = "none"\nkubernetes.agent = false', ["acme.toml:4", "profile is none"]),
        ("k3s", 'env.K3S_CONFIG_FILE = "/k3s.yaml"\nkubernetes.agent = false', ["will read /k3s.yaml"]),
        ("k3s", 'storage.private = ["/etc/rancher/k3s"]', ["acme.toml:3", "afresh"]),
        ("k3s", 'storage.mounts = [{ source = "/srv", target = "/etc/rancher" }]', ["would cover"]),
        ("k3s", 'storage.data_dir = "/opt/on-overlayfs"', ["it is on overlay", "snapshotter"]),
    ],
)
def test_what_could_not_work_is_refused_with_the_reason(node, profile, toml, words):
    output = refusal(idle_tenant(node, profile, toml))
    assert [word for word in words if word not in output] == [], output


def test_a_broken_config_yaml_is_refused_with_its_line(node):
    node.write("/srv/config.yaml", "token: a\n  disable: b\n")
    toml = 'storage.mounts = [{ source = "/srv/config.yaml", target = "/etc/rancher/k3s/config.yaml" }]'
    assert "/srv/config.yaml:2" in refusal(idle_tenant(node, "k3s", toml))


def test_kubeconfig_names_the_published_port_and_follows_links_inside_the_tenant_only(node):
    node.write("/var/log/admin.yaml", ADMIN_KUBECONFIG.replace("secret", "the-nodes"))
    tenant = idle_tenant(node, "k3s", 'network.port_range = "20000-20029"').start().wait_ready()
    tenant.sh("ln -s /var/log/admin.yaml /etc/rancher/k3s/k3s.yaml")
    assert "has not written" in node.run("ranchshim", "kubeconfig", check=False).stderr
    tenant.sh("cat >/var/log/admin.yaml", input=ADMIN_KUBECONFIG)

    for flags, server in [((), f"{node.address}:20000"), (("--server", "acme.example.com"), "acme.example.com:20000")]:
        config = yaml.safe_load(node.run("ranchshim", "kubeconfig", *flags).stdout)
        assert config["clusters"][0]["cluster"]["server"] == f"https://{server}"
        assert config["users"] == [{"name": "acme", "user": {"token": "secret"}}]
        assert config["current-context"] == "acme"


def test_kubeconfig_says_why_there_is_none(node):
    def complaint(name):
        result = node.run("ranchshim", "kubeconfig", name, check=False)
        assert (result.returncode, result.stdout) == (1, "")
        return result.stderr

    node.write("/etc/rancher/k3s/k3s.yaml", ADMIN_KUBECONFIG)
    node.tenant("plain", "network.publish.api = 6443").start().wait_ready()
    assert "profile is none" in complaint("plain")
    rancher = idle_tenant(node, "rancher").start().wait_ready()
    assert "api = 6443" in complaint("acme")
    rancher.stop()
    assert "not running" in complaint("acme")


@pytest.mark.heavy
@pytest.mark.parametrize(
    "key, before, after",
    [("https-listen-port", "debug: true", "https-listen-port: 7443"), ("data-dir", "data-dir: /var/lib/rancher/b", "")],
)
def test_a_restart_refuses_a_change_to_a_setting_that_the_plan_rests_on(node, key, before, after):
    node.write("/srv/k3s/config.yaml", before)
    mount = "storage.mounts = [{ source = '/srv/k3s', target = '/etc/rancher/k3s' }]"
    tenant = idle_tenant(node, "k3s", f"{mount}\nlifecycle = {{ restart = 'always', backoff_max = '50ms' }}")
    tenant.start("--", "k3s", "server", "-d", "/var/lib/rancher/a").wait_ready()

    node.write("/srv/k3s/config.yaml", after)
    tenant.exec("kill", "2", check=False)

    tenant.launcher.wait_output(f"{key} has changed since the launcher started")
