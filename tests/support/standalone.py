"""Settings for tests/vm/standalone-kubelet, and a static pod that shows that it is alive."""

from typing import Any

from support.standin import image

CONTAINERD = f"""
version = 2
root = "/var/lib/rancher/containerd"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{image.NAME}"
disable_apparmor = true
restrict_oom_score_adj = true
"""
KUBELET: dict[str, Any] = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "staticPodPath": "/var/lib/rancher/pod.json",
    "cgroupDriver": "cgroupfs",
    "failSwapOn": False,
    # Leaves 10250 as the only port.
    "healthzPort": 0,
}
POD: dict[str, Any] = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "heart"},
    "spec": {
        "hostNetwork": True,
        "volumes": [{"name": "out", "hostPath": {"path": "/var/lib/rancher/out"}}],
        "containers": [
            {
                "name": "heart",
                "image": image.NAME,
                "command": ["/busybox", "sh", "-c", "while echo >>/out/beats; do /busybox sleep 1; done"],
                "volumeMounts": [{"name": "out", "mountPath": "/out"}],
            }
        ],
    },
}
