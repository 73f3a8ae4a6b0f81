"""The chart's scheduled backups: its two containers as Helm renders them, sharing only the pod's volumes."""

import os
import signal

import pytest

from support.backups import members
from support.profiles import install_program
from support.shipped import Release
from support.waiting import wait_for

BACKUPS = "/srv/ranchshim-backups"
KEEP = {"helm.sh/resource-policy": "keep"}
TENANT = {"name": "renamed", "health": {"check": False}}


class Pod:
    """Each volume is a folder of the node."""

    def __init__(self, node, **backup):
        release = Release("acme", {"backup": backup, "tenant": TENANT})
        self.node = node
        self.specs = release.pod["spec"]["containers"]
        node.run("ranchshim", "install", "/srv/ranchshim")
        node.write("/srv/tenant/tenant.toml", release.tenant_file)
        self.rancher, self.sidecar = [
            node.container(volumes={mount["mountPath"]: f"/srv/{mount['name']}" for mount in spec["volumeMounts"]})
            for spec in self.specs
        ]

    def start_sidecar(self):
        # To kubelet, that would be one dollar sign.
        assert "$$" not in "".join(self.specs[1]["command"])
        process = self.sidecar.boot(*self.specs[1]["command"], *self.specs[1]["args"])
        process.wait_output("while it is ready")
        return process

    def start_rancher(self):
        self.rancher.boot()
        install_program(self.rancher, "entrypoint.sh", "echo data >/var/lib/rancher/file; exec sleep infinity")
        self.rancher.spawn(*self.specs[0]["command"], *self.specs[0]["args"])
        wait_for(lambda: self.node.path("/srv/data/file").exists(), "the workload")
        wait_for(lambda: " ready " in self.rancher.run("ranchshim", "list").stdout, "the tenant to be ready")

    def backups(self):
        return sorted(self.node.path(BACKUPS).glob("renamed-????????T*.tar.zst"))


def test_the_sidecar_makes_and_prunes_backups_and_outlives_a_failure_while_the_workload_runs_on(node):
    pod = Pod(node, interval="1s", keep=2)
    sidecar = pod.start_sidecar()
    pod.start_rancher()
    workload = pod.rancher.sh("pgrep -fx 'sleep infinity'")

    first = wait_for(pod.backups, "a backup")[0]
    wait_for(lambda: not first.exists(), "the first backup to be deleted")
    pod.sidecar.sh("mount -t tmpfs -o ro full /backups")
    sidecar.wait_output("the backup failed")
    kept = pod.backups()

    assert ("data/file", b"data\n") in [(info.name, content) for info, content in members(kept[-1])]
    pod.sidecar.sh("umount /backups")
    wait_for(lambda: pod.backups()[-1] != kept[-1], "a backup after the failure")
    wait_for(lambda: len(pod.backups()) == 2, "two backups to be left")
    assert pod.rancher.sh("pgrep -fx 'sleep infinity'") == workload


@pytest.mark.parametrize("hours_old, count", [(23, 1), (25, 2), (-1, 2)])
def test_a_new_sidecar_backs_up_only_when_one_is_due_and_ends_on_sigterm(node, hours_old, count):
    pod = Pod(node, interval="24h")
    pod.start_rancher()
    node.run("touch", f"--date={-hours_old} hours", f"{BACKUPS}/renamed-20200101T000000Z.tar.zst")
    node.write(f"{BACKUPS}/renamed-2-20200101T000000Z.tar.zst", "of another tenant")
    sidecar = pod.start_sidecar()

    wait_for(lambda: pod.sidecar.run("pgrep", "-x", "sleep", check=False).stdout, "the sidecar to rest")
    sidecar.send_signal(signal.SIGTERM)

    assert sidecar.wait(timeout=10) == 0
    assert len(pod.backups()) == count


def test_sigterm_during_a_backup_leaves_no_unfinished_file(node):
    pod = Pod(node, interval="24h")
    pod.start_rancher()
    # A launcher that does not answer keeps the backup waiting, with its file open.
    launcher = pod.rancher.sh("pgrep -o ranchshim").strip()
    pod.rancher.run("kill", "-STOP", launcher)
    sidecar = pod.start_sidecar()
    wait_for(lambda: os.listdir(node.path(BACKUPS)), "the backup to begin")

    sidecar.send_signal(signal.SIGTERM)

    assert sidecar.wait(timeout=10) == 0
    assert os.listdir(node.path(BACKUPS)) == []


def test_backups_get_a_claim_that_outlives_the_release_and_the_pod_stays_guaranteed():
    release = Release("acme", {"backup": {"interval": "24h", "storageClass": "nfs"}})
    spec = release.pod["spec"]
    claim = release.one("PersistentVolumeClaim")
    volumes = {volume["name"]: volume for volume in spec["volumes"]}
    rancher, sidecar = spec["containers"]

    assert volumes["ranchshim-backups"]["persistentVolumeClaim"]["claimName"] == claim["metadata"]["name"]
    assert (claim["metadata"]["annotations"], claim["spec"]["storageClassName"]) == (KEEP, "nfs")
    assert {mount["name"] for mount in rancher["volumeMounts"] + sidecar["volumeMounts"]} == {"data", *volumes}
    assert sidecar["resources"]["requests"] == sidecar["resources"]["limits"]
    assert sidecar["resources"]["limits"].keys() == {"cpu", "memory"}
    # Kubernetes refuses an upgrade that changes these.
    templates = [each.one("StatefulSet")["spec"]["volumeClaimTemplates"] for each in (release, Release("acme", {}))]
    assert templates[0] == templates[1]


def test_an_existing_claim_takes_the_backups_instead():
    release = Release("acme", {"backup": {"interval": "24h", "existingClaim": "vault"}})

    assert not release.all("PersistentVolumeClaim")
    assert {"claimName": "vault"} in [each.get("persistentVolumeClaim") for each in release.pod["spec"]["volumes"]]
