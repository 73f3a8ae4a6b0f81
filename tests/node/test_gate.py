"""The start gate."""

import json

import pytest

from support.supervision import LISTEN, probes, wait_state
from support.waiting import wait_for

pytestmark = pytest.mark.heavy

ONE_SLOT = "gate.slots = 1\n"
UNTIL_TOLD = "health.check = ['test', '-e', '/var/lib/rancher/ready']\n"


def start_in_line(machine, name, toml, place):
    tenant = machine.tenant(name, toml).start()
    tenant.launcher.wait_output(f"number {place} in line" if place else "started at")
    return tenant


def test_launchers_that_share_only_the_directory_are_served_in_order(node):
    containers = [node.container(volumes={"/run/ranchshim/gate": "/srv/gate"}) for _ in range(4)]
    line = [start_in_line(each, "acme", ONE_SLOT + UNTIL_TOLD, place) for place, each in enumerate(containers)]
    for turn, tenant in enumerate(line):
        wait_state(tenant, "starting")
        assert [each.status()["state"] for each in line] == ["ready"] * turn + ["starting"] + ["queued"] * (3 - turn)
        tenant.exec("touch", "/var/lib/rancher/ready")
    assert "not coordinated" not in line[0].output


def test_a_killed_launcher_frees_its_slot_or_its_place_at_once(node):
    toml = f"{ONE_SLOT}{UNTIL_TOLD}gate.hold = '1h'"
    holder, killed, stopped, last = (start_in_line(node, name, toml, place) for place, name in enumerate("abcd"))
    killed.kill()
    assert stopped.stop() == 143
    last.launcher.wait_output("number 1 in line", timeout=20)
    assert "started at" not in stopped.output + last.output
    holder.kill()
    last.launcher.wait_output("started at", timeout=20)
    last.stop()
    assert [path.name for path in node.path("/run/ranchshim/gate").iterdir()] == ["admitted"]


def test_queueing_is_alive_and_spends_none_of_the_start_timeout(node):
    holder = start_in_line(node, "holder", f"{ONE_SLOT}{UNTIL_TOLD}", 0)
    waiter = start_in_line(node, "acme", f"{ONE_SLOT}{LISTEN}health.start_timeout = '2s'", 1)
    assert "its state is queued" in waiter.exec("true", check=False).stderr
    node.run("sleep", "2.5")
    assert probes(node) == (200, 503)
    holder.exec("touch", "/var/lib/rancher/ready")
    assert waiter.wait_ready().status()["last_exit"] is None


def test_a_slow_starter_gives_up_its_slot_and_goes_on_starting(node):
    slow = start_in_line(node, "slow", f"{ONE_SLOT}{UNTIL_TOLD}gate.hold = '500ms'", 0)
    node.tenant("next", ONE_SLOT).start().wait_ready()
    assert "letting the next tenant start" in slow.output
    assert slow.status()["state"] == "starting"


def test_spacing_holds_a_start_back_though_a_slot_is_free(node):
    node.tenant("first").start().wait_ready()
    waiter = start_in_line(node, "second", "gate.slots = 5\ngate.spacing = '1h'", 1)
    assert waiter.status()["state"] == "queued"
    waiter.stop()
    node.tenant("second", "gate.slots = 5\ngate.spacing = '1s'").start().wait_ready()


@pytest.mark.parametrize("online, slots", [("0", 1), ("0-1", 1), ("0-8", 4)])
def test_by_default_there_is_a_slot_for_every_two_cpus(node, online, slots):
    node.write("/srv/online", f"{online}\n")
    node.run("mount", "--bind", "/srv/online", "/sys/devices/system/cpu/online")
    (plan,) = json.loads(node.run("ranchshim", "check", node.tenant("acme").file, "--json").stdout)
    assert plan["gate"]["slots"] == slots


def test_a_restart_queues_again(node):
    acme = node.tenant("acme", f"{ONE_SLOT}[lifecycle]\nrestart = 'always'\nbackoff_max = '10ms'").start().wait_ready()
    holder = start_in_line(node, "holder", ONE_SLOT + UNTIL_TOLD, 0)
    acme.exec("kill", "2", check=False)
    acme.launcher.wait_output("number 1 in line")
    holder.stop()
    wait_state(acme, "ready", restarts=1)


def test_a_container_without_the_shared_volume_says_so_once(node):
    tenant = node.container().tenant("acme", "[lifecycle]\nrestart = 'always'\nbackoff_max = '10ms'", "true").start()
    wait_for(lambda: tenant.output.count("started at") >= 3, "three starts")
    assert tenant.output.count("starts are not coordinated") == 1
