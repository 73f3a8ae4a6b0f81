"""Where the checkout, the build and the unpacked programs are, on this machine and in a node."""

import os
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("RANCHSHIM_BUILD", SOURCE / "build")).resolve()
CACHE = Path(os.environ.get("RANCHSHIM_CACHE", SOURCE / ".cache")).resolve()
# Holds the nodes' disks. containerd cannot keep its snapshots on overlayfs.
SCRATCH = Path(os.environ.get("RANCHSHIM_SCRATCH", "/var/tmp"))
# The lower layer of a node's root. Overlays stack two deep and a tenant may add one, so a VM,
# whose own root is an overlay, names the filesystem beneath it.
BASE_ROOT = Path(os.environ.get("RANCHSHIM_BASE_ROOT", "/"))

# The originals may be under /tmp or /var/lib, which nodes and tenants cover.
NODE_SOURCE = "/opt/test/source"
NODE_BUILD = "/opt/test/build"
NODE_CACHE = "/opt/test/cache"
NODE_DEBIAN = f"{NODE_CACHE}/debian"
NODE_TENANTS = "/etc/tenants"
NODE_PATH = f"/usr/local/bin:/usr/bin:/usr/sbin:{NODE_DEBIAN}/usr/bin:{NODE_DEBIAN}/usr/sbin:{NODE_DEBIAN}/bin"
