"""Admission by memory, and a newcomer that backs out of a thrash."""

import json
import os
import re

import pytest

from support.memory import MIB, READY_FILE, UNTIL_TOLD, holding, report_available, rereading
from support.profiles import idle_tenant, plan_of
from support.supervision import LISTEN, metrics, probes, wait_state
from support.waiting import wait_for

GATE = {"/run/ranchshim/gate": "/srv/gate"}
SLOTS = "gate.slots = 9\n"
WAITING = "waiting for memory"
heavy = pytest.mark.heavy


def needing(node, name, mebibytes, toml="", command=("sleep", "infinity")):
    return node.tenant(name, f"{SLOTS}gate.memory = '{mebibytes}Mi'\n{toml}", command)


def waits(tenant):
    tenant.launcher.wait_output(WAITING)
    status = tenant.status()
    assert status["state"] == "queued"
    return status["waiting"]


@heavy
def test_a_newcomer_waits_for_memory_says_why_and_starts_by_itself(node):
    node.tenant("first").start().wait_ready()
    report_available(node, 400)
    second = idle_tenant(node, "k3s", LISTEN).start()

    waiting = waits(second)
    assert re.search(r"needs 563 MiB .* the node has 400 MiB available", waiting["detail"])
    assert "gate.memory = false" in waiting["remedy"]
    assert waiting["detail"] in second.output and waiting["detail"] in node.run("ranchshim", "status", "acme").stdout
    assert probes(node) == (200, 503)
    report_available(node, 600)
    assert second.wait_ready().status()["waiting"] is None


@heavy
def test_alone_it_only_warns_and_one_key_turns_the_wait_off(node):
    report_available(node, 100)
    alone = idle_tenant(node, "k3s").start().wait_ready()
    assert "warning: starting, as no other tenant runs here, though it needs 563 MiB" in alone.output
    regardless = idle_tenant(node, "k3s", "gate.memory = false\nnetwork.port_range = 'auto'", "globex")
    assert "memory" not in regardless.start().wait_ready().output


@heavy
def test_a_waiting_tenant_holds_up_no_smaller_one_and_leaves_the_line_that_older_launchers_watch(node):
    node.tenant("first").start().wait_ready()
    report_available(node, 400)
    waits(needing(node, "large", 500).start())
    assert not list(node.path("/run/ranchshim/gate").glob("wait-*"))
    needing(node, "small", 300).start().wait_ready()


@heavy
def test_what_an_admitted_tenant_has_yet_to_take_is_counted_until_it_has_taken_it(node):
    report_available(node, 200)
    first = needing(node, "first", 150, UNTIL_TOLD).start()
    wait_state(first, "starting")
    second = needing(node, "second", 100).start()
    assert re.search(r"have just started will take 1[1-5]\d MiB", waits(second)["detail"])
    first.sh("head -c 100M /dev/zero >/dev/shm/taken")
    second.wait_ready()


@heavy
def test_a_slot_of_an_older_launcher_counts_as_a_tenant_like_the_newcomer(node):
    report_available(node, 150)
    slot = node.path(f"/run/ranchshim/gate/slot-{1:020}")
    slot.parent.mkdir(parents=True)
    os.mkfifo(slot)
    with open(slot, "r+b", buffering=0):
        newcomer = needing(node, "acme", 100).start()
        assert "will take 100 MiB" in waits(newcomer)["detail"]
    newcomer.wait_ready()


@heavy
def test_a_tenant_that_has_only_a_status_is_a_neighbour_too(node):
    node.tenant("elsewhere", "gate.dir = '/run/other-gate'").start().wait_ready()
    report_available(node, 50)
    waits(needing(node, "acme", 100).start())


@heavy
def test_pods_know_of_each_other_through_the_gate_and_not_of_a_killed_one(node):
    first = node.container(volumes=GATE).tenant("acme").start().wait_ready()
    pod = node.container(volumes=GATE)
    pod.boot()
    report_available(pod, 50)
    second = needing(pod, "acme", 100).start()
    waits(second)
    first.kill()
    second.wait_ready()


@pytest.mark.unsanitized
def test_a_limit_in_sight_holds_a_newcomer_until_it_is_raised_and_page_cache_does_not(node):
    node.cgroup.limit(memory=300 * MIB)
    node.tenant("first", command=holding(150)).start().launcher.wait_output("holding")
    second = needing(node, "second", 200).start()
    assert re.search(r"the limit of 300 MiB on /sys/fs/cgroup\S* has 1\d\d MiB available", waits(second)["detail"])
    node.sh("truncate --size 400M /srv/cached; cat /srv/cached >/dev/null")
    node.cgroup.limit(memory=400 * MIB)
    node.sh("cat /srv/cached >/dev/null")
    second.wait_ready()


@heavy
def test_a_pods_own_limit_caps_its_need_and_is_not_counted_against_others(node):
    starting = needing(node.container(volumes=GATE), "acme", 500, UNTIL_TOLD).start()
    wait_state(starting, "starting")
    pod = node.container(volumes=GATE)
    pod.memory_limit = 200 * MIB
    assert WAITING not in needing(pod, "acme", 100_000).start().wait_ready().output


@heavy
def test_the_need_is_the_last_measured_working_set_for_the_gate_and_for_doctor(node):
    def budget(**options):
        findings = json.loads(node.run("ranchshim", "doctor", tenant.file, "--json", check=False, **options).stdout)
        return next(each["message"] for each in findings if each["id"] == "memory")

    tenant = idle_tenant(node, "rancher")
    for version, need in (("v2.5.7", 1126), ("v2.6.3", 1536)):
        assert f"{need} MiB for 1 tenant" in budget(env={"CATTLE_SERVER_VERSION": version})
    tenant.start().wait_ready().sh("head -c 80M /dev/zero >/dev/shm/taken")
    # The kernel's counters may be two seconds old.
    node.run("sleep", "4")
    tenant.stop()

    need = int(plan_of(tenant)["gate"]["memory"].removesuffix("Mi"))
    assert 80 <= need < 160
    assert f" {need} MiB for 1 tenant" in budget()
    node.tenant("other").start().wait_ready()
    report_available(node, 50)
    assert f"needs {need} MiB of memory (as last measured)" in waits(tenant.start())["detail"]


def thrashing_pod(node, toml=""):
    """It would fit under the node's limit, but not beside the 100 MiB of the first."""
    node.cgroup_top.limit(memory=200 * MIB)
    return needing(node.container(volumes=GATE), "acme", 10, UNTIL_TOLD + toml, rereading(120))


def ready_pod(node):
    first = node.container(volumes=GATE).tenant("acme", SLOTS + "gate.memory = true", holding(100)).start()
    first.launcher.wait_output("holding")
    return first.wait_ready()


@pytest.mark.unsanitized
def test_under_a_hidden_limit_the_newcomer_backs_out_and_comes_back(node):
    first = ready_pod(node)
    second = thrashing_pod(node, LISTEN + "lifecycle.backoff_max = '10s'").start()

    waiting = waits(second)
    assert re.search(r"backed out for 1 ready tenant .* memory thrashed", waiting["detail"])
    assert probes(second.machine) == (200, 503)
    assert metrics(second.machine, second)["back_outs_total"] >= 1
    node.cgroup_top.limit(memory=1000 * MIB)
    second.machine.write(READY_FILE, "")
    assert second.wait_ready().status()["restarts"] == 0
    assert first.status()["last_exit"] is None


def has_thrashed_for_a_while(tenant):
    """Its slow start is reported long after a thrash would have been seen."""
    tenant.launcher.wait_output("not ready after 15s")
    assert tenant.machine.cgroup.memory_stat()["workingset_refault_file"] * 4096 > 500 * MIB
    return tenant.output


@heavy
@pytest.mark.unsanitized
@pytest.mark.parametrize("case", ["own limit", "no ready neighbour", "turned off"])
def test_a_newcomer_does_not_back_out_where_that_would_help_nobody_or_it_may_not(node, case):
    if case == "no ready neighbour":
        node.container(volumes=GATE).tenant("acme", SLOTS + UNTIL_TOLD, holding(100)).start()
    else:
        ready_pod(node)
    second = thrashing_pod(node, "resources.memory = '40Mi'" if case == "own limit" else "")
    second.start(*(["--set", "gate.memory=false"] if case == "turned off" else []))
    assert "backed out" not in has_thrashed_for_a_while(second)


@heavy
@pytest.mark.unsanitized
def test_a_ready_tenant_never_backs_out_and_its_launcher_stays_in_memory(node):
    ready_pod(node)
    node.cgroup_top.limit(memory=200 * MIB)
    pod = node.container(volumes=GATE)
    tenant = needing(pod, "acme", 10, LISTEN, f"sleep 1; {rereading(120)}").start().wait_ready()
    wait_for(lambda: pod.cgroup.memory_stat()["workingset_refault_file"] * 4096 > 3000 * MIB, "a thrash", 120)
    assert probes(pod) == (200, 200)
    assert re.search(r"VmLck:\s+[1-9]", pod.path("/proc/1/status").read_text())
