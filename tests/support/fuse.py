"""A FUSE filesystem, which holds files as any other does but cannot be an overlay's upper layer."""

from support.node import Node


def mount_fuse(node: Node, source: str, target: str) -> None:
    node.sh(f"mkdir -p {source} {target}; [ -e /dev/fuse ] || mknod /dev/fuse c 10 229; bindfs {source} {target}")
