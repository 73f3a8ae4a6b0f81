"""Real containerd, runc, kubelet and kube-proxy under each kind of confinement."""

import json

import pytest

from support import kube
from support.standin import image

USER_NAMESPACE = "security.user_namespace = true"


def create_demanding_pod(instance):
    """Privileged, in the node's PID namespace, with a read-only volume and a limit. It reports in its log."""
    script = """
        exec 2>&1
        /busybox mkdir /m && /busybox mount -t tmpfs own /m && /busybox cat /greeting/text /proc/1/comm /proc/self/uid_map
        /busybox swapoff /nowhere
        echo done; exec /busybox sleep 1000"""
    container = {
        "name": "main",
        "image": image.NAME,
        "command": ["/busybox", "sh", "-c", script],
        "securityContext": {"privileged": True},
        "resources": {"limits": {"memory": "32Mi", "cpu": "500m"}},
        "volumeMounts": [{"name": "greeting", "mountPath": "/greeting", "readOnly": True}],
    }
    volumes = [{"name": "greeting", "configMap": {"name": "greeting"}}]
    instance.create("ConfigMap", "greeting", data={"text": "hello\n"})
    instance.create("Pod", "demanding", spec={"hostPID": True, "containers": [container], "volumes": volumes})


def log_of(instance, pod):
    def finished():
        log = instance.tenant.sh(f"cut -d ' ' -f 4- /var/log/pods/default_{pod}_*/*/*.log", check=False)
        return log if "done" in log else None

    return instance.wait_for(finished, f"the log of {pod}")


@pytest.mark.parametrize("toml", ["", USER_NAMESPACE], ids=["default", "user-namespace"])
def test_a_privileged_pod_runs_under_the_deny_list_and_a_service_answers(node, toml):
    instance = kube.Instance(node, "acme", kube.NEW, f"{toml}\nnetwork.port_range = '20000-20029'").start()
    instance.wait_for_api()
    create_demanding_pod(instance)
    instance.create_web_pod("web")
    port = {"port": 80, "targetPort": kube.POD_PORT, "nodePort": 20020}
    instance.create("Service", "web", spec={"type": "NodePort", "selector": {"app": "web"}, "ports": [port]})

    log = log_of(instance, "demanding")
    instance.tenant.wait_ready()
    record = json.loads(node.path("/var/lib/ranchshim/acme/.ranchshim/identity.json").read_text())
    root_on_node = record["id_range"].split("-")[0] if toml else "0"
    assert f"hello ranchshim-init 0 {root_on_node} " in " ".join(log.split())
    assert "swapoff: /nowhere: Operation not permitted" in log

    def page():
        return node.outside.run("curl", "-sm2", f"http://{node.address}:20020/", check=False).stdout

    assert instance.wait_for(page, "the NodePort").startswith("web ")
