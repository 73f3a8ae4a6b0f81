"""A control plane that registers no node, and an agent that joins it. Both are the stand-in for k3s."""

import pytest

from support import kube


@pytest.mark.parametrize("version", [kube.NEW, kube.OLD])
def test_a_kubelet_in_a_second_tenant_is_the_only_node_of_an_agentless_server(node, version):
    server = kube.Instance(
        node,
        "control",
        version,
        f"""
        network.port_range = "auto"
        [kubernetes]
        agent = false
        advertise_address = "{node.address}"
        leader_election = "off"
        config.token = "join-me"
        """,
    )
    server.start().wait_for_api()
    # Only a running controller manager makes this account.
    server.wait_for(lambda: server.get("/api/v1/namespaces/default/serviceaccounts/default"), "the controllers")
    assert server.names("nodes") == []
    assert server.tenant.exec("pidof", "kubelet", "containerd", check=False).stdout == ""

    published = f"{node.address}:{server.tenant.host_port('api')}"
    agent = kube.Instance(
        node, "worker", version, command=("k3s", "agent", f"--server=https://{published}", "--token=join-me")
    )
    agent.start()
    server.create_web_pod("web")
    agent.wait_for(lambda: server.names("nodes"), "its registration")
    pod = server.wait_for_pod("web")

    assert server.names("nodes") == ["worker"]
    agent.tenant.wait_ready()
    url = f"http://{pod['status']['podIP']}:{kube.POD_PORT}/"
    assert agent.tenant.exec("curl", "--silent", "--retry", "20", "--retry-connrefused", url).stdout.startswith("web ")
    assert published in agent.tenant.sh("ss --no-header --tcp --numeric --processes | grep kubelet")
    assert server.lease("kube-scheduler") == server.lease("kube-controller-manager") == {}
