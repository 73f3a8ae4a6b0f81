"""A container's volumes on the very directories that its tenant would otherwise get from ranchshim."""

import json
import os
import tarfile

import pytest

from support.waiting import wait_for

pytestmark = pytest.mark.heavy

DATA = {"/var/lib/rancher": "/srv/data"}
PRIVATE = "/srv/data/.ranchshim/private"
COMPOSE = {"/var/lib/rancher/k3s": "/srv/k3s"}
IDENTITY = "hostname; hostname -I; cat /etc/machine-id"
K3S = ("--set", "profile=k3s", "--set", "health.check=false")


def run_in(container, script, *flags):
    """Runs the script in a tenant whose launcher is the container's PID 1."""
    launcher = container.boot("ranchshim", "run", *flags, "--", "sh", "-ec", script)
    assert launcher.wait() == 0, launcher
    return launcher


def run_once(node, volumes, script, *flags):
    return run_in(node.container(volumes=volumes), script, *flags)


@pytest.mark.parametrize("folder", ["k3s", "rke2"])
def test_a_tenant_whose_only_volume_is_the_clusters_own_folder_outlasts_its_container(node, folder):
    volumes = {f"/var/lib/rancher/{folder}": "/srv/cluster"}
    first = run_once(node, volumes, f"{IDENTITY}; echo secret | tee /etc/rancher/node/password")
    hidden = f"find /var/lib/rancher/.ranchshim /var/lib/rancher/{folder}/.ranchshim -mindepth 1"
    assert run_once(node, volumes, f"{IDENTITY}; cat /etc/rancher/node/password; {hidden}").stdout == first.stdout


def test_such_a_tenants_etcd_starts_again_and_a_second_container_is_refused_meanwhile(node):
    etcd = "/var/lib/rancher/k3s/server/db/etcd"
    config = f'mkdir -p {etcd}/member; echo "advertise-client-urls: https://$(hostname -i):2379" >{etcd}/config'
    run_once(node, COMPOSE, config, *K3S)

    node.container(volumes=COMPOSE).boot("ranchshim", "run", *K3S, "--", "sh", "-c", "echo up; sleep 1000").wait_output(
        "up\n"
    )

    second = node.container(volumes=COMPOSE).boot("ranchshim", "run", "--", "true")
    assert second.wait() == 125 and "is in use" in second.output


def test_a_new_container_backs_such_a_tenant_up_once(node):
    run_once(node, COMPOSE, "echo secret >/etc/rancher/node/password; touch /var/lib/rancher/k3s/token")
    container = node.container(volumes=COMPOSE | {"/backups": "/srv/backups"})
    assert container.boot("ranchshim", "backup", "--to", "/backups/a.tar.zst").wait() == 0, container.init
    node.sh("zstd -d /srv/backups/a.tar.zst")
    with tarfile.open(node.path("/srv/backups/a.tar")) as archive:
        names = [name for name in archive.getnames() if name.endswith(("/password", "/token"))]
    assert names == ["data/.ranchshim/private/etc/rancher/node/password", "data/k3s/token"]


def test_a_state_folder_that_is_still_in_the_container_goes_to_the_volume_whole(node):
    files = "cd /var/lib/kubelet; echo kept >file; chown 12:34 file; chmod 640 file; ln -s file link; mkfifo pipe"
    show = f"{IDENTITY}; cd /var/lib/kubelet; cat link; stat -c '%n %F %a %u:%g %Y' *"
    before = run_once(node, DATA, f"{files}; {show}").stdout
    container = node.container(volumes=COMPOSE)
    container.path("/var/lib/rancher").mkdir()
    os.rename(node.disk / "srv/data/.ranchshim", container.path("/var/lib/rancher/.ranchshim"))

    assert run_in(container, show).stdout == before
    assert run_once(node, COMPOSE, show).stdout == before


def test_a_volume_on_var_log_is_always_used_and_earlier_logs_stay(node):
    run_once(node, DATA, "echo earlier >/var/log/audit.log", "--set", "storage.private=['/var/log']")
    volumes = DATA | {"/var/log": "/srv/log", "/var/log/auditlog": "/srv/audit"}

    first, second = (run_once(node, volumes, "echo new | tee -a /var/log/audit.log /var/log/auditlog/a") for _ in "12")

    assert node.path("/srv/log/audit.log").read_text() == node.path("/srv/audit/a").read_text() == "new\nnew\n"
    assert node.path(f"{PRIVATE}/var/log/audit.log").read_text() == "earlier\n"
    assert ".ranchshim/private/var/log" in first.stderr and "private" not in second.stderr


@pytest.mark.parametrize("target", ["/var/lib/kubelet", "/var/lib/cni"])
def test_a_volume_that_holds_data_at_the_first_start_is_used_from_then_on(node, target):
    node.write("/srv/volume/state", "from-before\n")
    volumes = DATA | {target: "/srv/volume"}
    assert run_once(node, volumes, f"cat {target}/state; rm {target}/state").stdout == "from-before\n"
    run_once(node, volumes, f"touch {target}/later")
    assert node.path("/srv/volume/later").exists()
    assert f"{target} was on a volume" in run_once(node, DATA, "true").stderr


def test_an_images_empty_volumes_are_not_used_even_if_they_fill_later(node):
    node.path("/srv/volume/lost+found").mkdir(parents=True)
    volumes = DATA | {"/var/lib/kubelet": "/srv/volume"}
    run_once(node, volumes, "touch /var/lib/kubelet/own")
    node.write("/srv/volume/other", "")
    assert run_once(node, volumes, "ls /var/lib/kubelet").stdout == "own\n"
    assert json.loads(node.path("/srv/data/.ranchshim/volumes.json").read_text())["/var/lib/kubelet"] is False


def test_a_tenant_that_has_run_keeps_its_private_files_until_the_operator_chooses(node):
    run_once(node, DATA, "touch /var/lib/kubelet/own")
    node.write("/srv/volume/other", "")
    volumes = DATA | {"/var/lib/kubelet": "/srv/volume"}
    launcher = run_once(node, volumes, "ls /var/lib/kubelet")
    assert launcher.stdout == "own\n" and "set it to true" in launcher.stderr

    node.write("/srv/data/.ranchshim/volumes.json", '{"/var/lib/kubelet": true}')
    assert run_once(node, volumes, "ls /var/lib/kubelet").stdout == "other\n"

    node.write("/srv/data/.ranchshim/volumes.json", "{")
    damaged = node.container(volumes=volumes).boot("ranchshim", "run", "--", "true")
    assert damaged.wait() == 125 and "volumes.json is damaged" in damaged.output


def test_the_outer_nodes_kubelet_and_a_directory_that_is_called_private_are_not_used(node):
    node.write("/srv/log/syslog", "")
    node.path("/srv/kubelet/pods/a").mkdir(parents=True)
    volumes = {"/var/log": "/srv/log", "/var/lib/kubelet": "/srv/kubelet", "/var/lib/kubelet/pods/a": "/srv/pod"}
    script = "find /var/log /var/lib/kubelet -mindepth 1"
    assert run_once(node, DATA | volumes, script, "--set", "storage.private=['/var/log']").stdout == ""


def test_tenants_that_share_a_container_do_not_share_its_volumes(node):
    container = node.container(volumes={"/var/log": "/srv/log"})
    container.boot()
    container.write("/.dockerenv", "")
    container.run("ranchshim", "run", "--name", "acme", "--", "touch", "/var/log/own")
    assert list(node.path("/srv/log").iterdir()) == []


WRITE_KUBECONFIG = (
    "cd /etc/rancher/k3s; test ! -e k3s.yaml; echo new >k3s.yaml; chmod 640 k3s.yaml; echo up; sleep 1000"
)


@pytest.mark.parametrize("target, folder", [("/etc/rancher/k3s", "/srv/etc"), ("/etc/rancher", "/srv/etc/k3s")])
def test_a_volume_on_the_settings_directory_gets_the_new_kubeconfig_and_nothing_else(node, target, folder):
    node.write(f"{folder}/k3s.yaml", "stale\n", 0o600)
    container = node.container(volumes=DATA | {target: "/srv/etc"})
    container.boot("ranchshim", "run", *K3S, "--", "sh", "-ec", WRITE_KUBECONFIG).wait_output("up\n")
    copy = node.path(f"{folder}/k3s.yaml")
    wait_for(lambda: (copy.read_text(), copy.stat().st_mode & 0o777) == ("new\n", 0o640), "the kubeconfig")
    assert list(node.path(folder).iterdir()) == [copy]


@pytest.mark.parametrize("data_dir, is_copied", [("/var/lib/rancher", True), ("/srv/elsewhere", False)])
def test_only_a_tenant_in_place_has_its_kubeconfig_out_when_it_is_ready(node, data_dir, is_copied):
    container = node.container(volumes=DATA | {"/etc/rancher/k3s": "/srv/etc"})
    toml = f"profile = 'k3s'\nstorage.data_dir = '{data_dir}'\nhealth.check = 'tcp://127.0.0.1:80'"
    container.boot()
    container.tenant(
        "acme", toml, "echo new >/etc/rancher/k3s/k3s.yaml; exec busybox httpd -f -p 80"
    ).start().wait_ready()
    assert node.path("/srv/etc/k3s.yaml").exists() == is_copied
