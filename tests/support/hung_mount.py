"""A mount that stops answering, as a network filesystem does when its server is gone."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

from support.node import Node
from support.waiting import wait_for


class HangingMount:
    """Shows `source` at `target`."""

    def __init__(self, node: Node, source: str, target: str) -> None:
        node.sh(f"mkdir -p {source} {target}; [ -e /dev/fuse ] || mknod /dev/fuse c 10 229")
        self._server = node.spawn("bindfs", "-f", "-o", "attr_timeout=0,entry_timeout=0", source, target)
        wait_for(lambda: f" {target} " in node.sh("cat /proc/self/mounts"), "the mount")

    @contextmanager
    def hung(self) -> Iterator[None]:
        self._server.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._server.send_signal(signal.SIGCONT)
