"""What a stalled etcd does to the stand-in for k3s. All the instances sit through one stall together."""

import pytest

from support import kube
from support.node import Node

STALL_SECONDS = 30
FATAL_STATUS = {kube.OLD: 255, kube.NEW: 0}
COMPONENTS = ("kube-controller-manager", "kube-scheduler")
ELECTIONS = {
    "default": 'kubernetes.leader_election = "default"',
    "relaxed": 'kubernetes.leader_election = "relaxed"',
    "unset": "",
}
SERVER = 'kubernetes.agent = false\nnetwork.port_range = "auto"\n'
LOG = "k3s.log"
COMMAND = ("k3s", "server", f"--log=/var/lib/rancher/{LOG}")


def log_of(instance):
    return instance.node.path(f"/var/lib/ranchshim/{instance.name}/{LOG}").read_text().lower()


@pytest.fixture(scope="module")
def after_the_stall():
    for version in FATAL_STATUS:
        kube.require(version)
    with Node() as node:
        instances = {}
        for number, version in enumerate(FATAL_STATUS):
            for election, toml in ELECTIONS.items():
                instance = kube.Instance(node, f"{election}-{number}", version, SERVER + toml, COMMAND)
                instances[version, election] = instance
        # One at a time, the fragile ones last: on a busy machine a herd can cost a lease before the stall does.
        for instance in sorted(instances.values(), key=lambda each: each.name, reverse=True):
            instance.start().wait_for_api()
        for instance in instances.values():
            instance.tenant.wait_ready(kube.PATIENCE)

        # Each stall is timed inside its tenant, so that a slow test machine cannot lengthen it.
        script = f"etcd=$(pidof etcd); kill -STOP $etcd; sleep {STALL_SECONDS}; kill -CONT $etcd"
        for stall in [
            node.spawn("ranchshim", "exec", each.name, "--", "sh", "-ec", script) for each in instances.values()
        ]:
            stall.wait(kube.PATIENCE)
        yield instances


@pytest.mark.parametrize("version", FATAL_STATUS)
def test_with_default_leader_election_the_instance_dies_of_a_lost_lease(after_the_stall, version):
    instance = after_the_stall[version, "default"]
    assert instance.tenant.wait() == FATAL_STATUS[version]
    assert "leaderelection lost" in log_of(instance)
    last = instance.tenant.status()["last_exit"]
    assert "lost lease" in last["detail"] and last["failed"]


@pytest.mark.parametrize("version", FATAL_STATUS)
def test_a_single_server_holds_no_election_and_lives(after_the_stall, version):
    instance = after_the_stall[version, "unset"]
    instance.wait_for(lambda: instance.get("/api/v1/namespaces/default"), "the API")
    assert not any(map(instance.lease, COMPONENTS))
    assert instance.tenant.status()["state"] == "ready"


@pytest.mark.parametrize("version", FATAL_STATUS)
def test_with_relaxed_leader_election_it_lives_and_keeps_its_leases(after_the_stall, version):
    instance = after_the_stall[version, "relaxed"]
    for component in COMPONENTS:
        seen = instance.wait_for(lambda: instance.lease(component), "the lease")
        instance.wait_for(lambda: instance.lease(component).get("renewTime", "") > seen["renewTime"], "a renewal")
        assert seen["leaseTransitions"] == 0
    assert "leaderelection lost" not in log_of(instance)
    assert instance.tenant.status()["state"] == "ready"
