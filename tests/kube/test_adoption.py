"""Volumes that the stand-ins for Rancher and k3s filled before ranchshim was put in front of them."""

import signal

from support import kube
from support.waiting import wait_for

VOLUME = {"/var/lib/rancher": "/srv/volume"}
KUBECTL = f"{kube.environment(kube.OLD)['STANDIN_KUBERNETES']}/bin/kubectl --kubeconfig=/etc/rancher/k3s/k3s.yaml"
OUTER_CLUSTER = {"KUBERNETES_SERVICE_HOST": "10.43.0.1", "KUBECONFIG": "/outer"}


def without_ranchshim(node, kubectl_arguments, *flags):
    """Runs one kubectl command against a control plane in a plain container, with no kubelet."""
    kube.require(kube.OLD)
    container = node.container(volumes=VOLUME)
    script = 'for flag in "$@"; do k3s server $flag; done; exec k3s server --disable-agent'
    server = container.boot("sh", "-ec", script, "sh", *flags, env=kube.environment(kube.OLD))

    def attempt():
        assert server.running, server
        return container.sh(f"{KUBECTL} {kubectl_arguments}", check=False)

    printed = wait_for(attempt, kubectl_arguments, kube.PATIENCE)
    server.send_signal(signal.SIGTERM)
    assert server.wait() == 1
    return printed


def test_the_rancher_stand_in_runs_in_place_on_an_older_volume_and_can_leave_again(node):
    without_ranchshim(node, "create configmap from-before")
    volume = node.path("/srv/volume")
    (volume / "management-state").mkdir(0o700)
    (volume / "k3s/server/db/etcd").rename(volume / "management-state/etcd")

    pod = node.container(volumes=VOLUME)
    # With an election, the controllers would first wait out the lease that is in the volume.
    toml = 'network.publish.api = 6443\nkubernetes.leader_election = "off"'
    instance = kube.Instance(node, "rancher", kube.OLD, toml, ["entrypoint.sh"], pod)
    instance.start(env=OUTER_CLUSTER).wait_for_api()
    assert instance.names("configmaps") == ["from-before"]
    assert instance.wait_for_node()["metadata"]["name"] == "local-node"
    assert node.outside.run("curl", "--silent", f"http://{pod.address}/healthz").stdout == "ok\n"
    assert instance.tenant.wait_ready().status()["etcd_dir"] == "/var/lib/rancher/management-state/etcd"
    instance.create("ConfigMap", "from-inside")
    assert instance.tenant.stop() == 0

    assert "from-inside" in without_ranchshim(node, "get configmaps", "--cluster-reset")


def test_a_plain_k3s_volume_is_refused_until_the_remedy_is_followed(node):
    without_ranchshim(node, "create configmap from-before")
    toml = 'storage.data_dir = "/srv/volume"\nkubernetes.agent = false\nnetwork.port_range = "auto"'

    instance = kube.Instance(node, "acme", kube.OLD, toml).start()
    assert instance.tenant.wait() == 125
    assert "it is a member at 172.30.1.2" in instance.tenant.output
    assert "k3s server --cluster-reset" in instance.tenant.output

    assert kube.Instance(node, "acme", kube.OLD, toml, ["k3s", "server", "--cluster-reset"]).start().tenant.wait() == 0
    instance.start().wait_for_api()
    assert instance.names("configmaps") == ["from-before"]

    # It keeps Kubernetes' own NodePort range, though the tenant has one.
    instance.create("Service", "web", spec={"type": "NodePort", "ports": [{"port": 80, "nodePort": 30080}]})
