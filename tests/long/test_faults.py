"""Faults by the thousand."""

import base64
import http.client
import itertools
import json
import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from support.demo import ETCD
from support.faults import Victim
from support.waiting import wait_for

SEED = 255
CONFINED = "security.user_namespace = true\nstorage.root = 'overlay'\n"


@pytest.mark.parametrize("side", ["launcher", "tenant"])
def test_any_call_of_a_first_start_may_fail_those_that_only_read_included(node, side):
    assert {"openat", "read", "newfstatat"} <= set(Victim(node).sabotage_each_step("fail", "all", side, True))


def test_a_first_start_may_be_killed_at_any_step(node):
    assert {"fsync", "renameat"} <= set(Victim(node).sabotage_each_step("kill", "changes", "launcher", True))


@pytest.mark.parametrize("harm", ["fail", "kill"])
def test_a_start_in_a_user_namespace_on_an_overlay_may_end_at_any_step(node, harm):
    assert {"pivot_root", "mount_setattr"} <= set(Victim(node, CONFINED).sabotage_each_step(harm, "changes", "tenant"))


def test_after_each_of_1000_kills_at_random_moments_the_next_start_works(node):
    victim = Victim(node)
    portrait = victim.recover("")
    began = time.monotonic()
    node.run(*victim.command)
    lifetime = time.monotonic() - began
    moments = random.Random(SEED)
    progress = []

    while len(progress) < 1000:
        launcher = node.spawn(*victim.command)
        # Most of a run is the wait for its link to go. Squared, the moments crowd into the launch.
        time.sleep(lifetime * moments.random() ** 2)
        if launcher.kill() == -signal.SIGKILL:
            progress.append(("started at" in launcher.stderr, "exited" in launcher.stderr))
        assert victim.recover(launcher.stdout) == portrait

    assert set(progress) == {(False, False), (True, False), (True, True)}


class Etcd:
    """A client of etcd's JSON gateway, outside the node."""

    def __init__(self, node):
        self.connection = http.client.HTTPConnection(node.address)
        self.connection.auto_open = False
        self.connection.sock = node.outside.connect(node.address, 2379)
        # A killed tenant's kernel has no link left on which to send a reset.
        self.connection.sock.settimeout(1)

    def call(self, method, **fields):
        body = json.dumps({name: base64.b64encode(text.encode()).decode() for name, text in fields.items()})
        self.connection.request("POST", f"/v3/kv/{method}", body)
        response = self.connection.getresponse()
        if response.status != 200:
            raise ConnectionError(response.read())
        return json.loads(response.read())

    def everything(self):
        pairs = self.call("range", key="0", range_end=":").get("kvs", [])
        return {base64.b64decode(pair["key"]).decode(): base64.b64decode(pair["value"]).decode() for pair in pairs}


def test_etcd_killed_50_times_under_writes_loses_none_that_it_acknowledged(node):
    tenant = node.tenant(
        "acme", "network.publish.etcd = 2379", [*ETCD, "--heartbeat-interval=10", "--election-timeout=100"]
    )
    acknowledged = {}
    keys = itertools.count()
    moments = random.Random(SEED)

    def write_until_it_dies(client):
        with suppress(OSError, http.client.HTTPException):
            for _ in range(100_000):
                key, value = str(next(keys)), os.urandom(16).hex()
                client.call("put", key=key, value=value)
                acknowledged[key] = value

    def start_and_compare():
        tenant.start().wait_ready()
        stored = wait_for(lambda: [Etcd(node).everything()], "etcd")[0]
        assert acknowledged.items() <= stored.items()

    for _ in range(50):
        start_and_compare()
        enough = len(acknowledged) + moments.randrange(1, 200)
        with ThreadPoolExecutor(4) as pool:
            writers = [pool.submit(write_until_it_dies, Etcd(node)) for _ in range(4)]
            wait_for(lambda: len(acknowledged) >= enough, "writes")
            assert not any(writer.done() for writer in writers)
            assert tenant.kill() == -signal.SIGKILL
    start_and_compare()
    print(f"{len(acknowledged)} acknowledged writes")
