"""What a real k3s needs in its data directory to run pods on a node that has no route out."""

import re
from pathlib import Path

from support import places
from support.standin import image

IMAGE = image.NAME
_PAUSE_IMAGES = ("rancher/pause:3.1", "rancher/mirrored-pause:3.6", "rancher/mirrored-pause:3.10")
_CAP_SYS_RESOURCE = 24

# It replaces k3s's own template, so it repeats what a pod needs of that.
_CONTAINERD_TEMPLATE = """
[plugins.opt]
path = "{{ .NodeConfig.Containerd.Opt }}"
[plugins.cri]
stream_server_address = "127.0.0.1"
stream_server_port = "10010"
sandbox_image = "{{ .NodeConfig.AgentConfig.PauseImage }}"
restrict_oom_score_adj = true
[plugins.cri.cni]
bin_dir = "{{ .NodeConfig.AgentConfig.CNIBinDir }}"
conf_dir = "{{ .NodeConfig.AgentConfig.CNIConfDir }}"
[plugins.cri.containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
"""


def _may_lower_oom_scores() -> bool:
    mask = re.findall(r"CapBnd:\s(\w+)", Path("/proc/self/status").read_text())[0]
    return bool(int(mask, 16) >> _CAP_SYS_RESOURCE & 1)


def prepare(data_dir: Path) -> None:
    """`data_dir` is the test's way to what becomes /var/lib/rancher."""
    agent = data_dir / "k3s/agent"
    image.build(agent / "images/busybox.tar", str(places.CACHE / "debian/bin/busybox"), _PAUSE_IMAGES)
    if not _may_lower_oom_scores():
        (agent / "etc/containerd").mkdir(parents=True, exist_ok=True)
        (agent / "etc/containerd/config.toml.tmpl").write_text(_CONTAINERD_TEMPLATE)
