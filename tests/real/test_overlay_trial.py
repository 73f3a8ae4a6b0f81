"""The launcher's trial of an overlay mount, held against what a real containerd makes of the same folder."""

from support.fuse import mount_fuse
from support.real import airgap
from support.real.k3s import K3s

FOLDER = "/var/lib/ranchshim/acme/k3s/agent/containerd"
FINDING = "cannot hold an overlay mount"


def test_fuse_is_refused_at_a_first_start_and_later_warned_of_and_containerd_does_fail_there(node, k3s):
    mount_fuse(node, "/srv/disk", FOLDER)
    server = K3s(node, k3s).start()
    assert server.tenant.wait() == 125 and FINDING in server.tenant.output

    node.run("umount", FOLDER)
    one_shot = K3s(node, k3s, command=["k3s", "--version"]).start().tenant
    assert one_shot.wait() == 0 and FINDING not in one_shot.output

    mount_fuse(node, "/srv/disk", FOLDER)
    server.start().tenant.launcher.wait_output(FINDING)
    # Any earlier, the kubectl of 1.18 would unpack k3s over the server that is doing so.
    server.wait_for(lambda: "Wrote kubeconfig" in server.tenant.output, "the server")
    server.create("Pod", "doomed", spec={"containers": [{"name": "main", "image": airgap.IMAGE}]})
    server.wait_for(lambda: "failed to mount" in server.tenant.output, "containerd's own overlay mount to fail")
