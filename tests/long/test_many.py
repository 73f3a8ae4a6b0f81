"""300 tenants, asked for at once."""

import itertools

import pytest

from support.up import Up, shared_directory
from support.waiting import wait_for

COUNT = 300
SLOTS = 8
PATIENCE = 600

# The appends put all the workloads' events in one order. One cannot be ready before it has said "started".
SERVER = """
    read name </etc/hostname
    note() { echo $1 $name >>/srv/shared/events; }
    note starting
    trap 'note stopped; exit 0' TERM
    mkdir -p /tmp/www
    echo $name >/tmp/www/index.html
    sleep 0.2
    note started
    busybox httpd -f -h /tmp/www &
    wait
"""
SETTINGS = f"""
network.publish.web = 80
health.check = "http://127.0.0.1/"
gate = {{ slots = {SLOTS}, spacing = "0s", hold = "30m" }}
"""


@pytest.mark.heavy
def test_300_first_starts_all_serve_keep_to_the_slots_and_stop_cleanly(node):
    node.sysctl("net.ipv4.ip_forward", 1)
    before = node.snapshot()
    up = Up(node)
    names = [f"t{number:03}" for number in range(COUNT)]
    for name in names:
        up.add(name, shared_directory(node) + SETTINGS, SERVER)

    up.start().process.wait_output("ranchshim: tenants: ", PATIENCE)

    statuses = up.wait_ready(*names)
    assert len({status["address"] for status in statuses.values()}) == COUNT
    assert len({status["port_range"] for status in statuses.values()}) == COUNT
    for name in names:
        with node.outside.connect(node.address, statuses[name]["ports"][0]["host_port"]) as connection:
            connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
            assert connection.makefile().read().split()[-1] == name

    assert up.stop(PATIENCE) == 0

    events = [line.split() for line in node.path("/srv/shared/events").read_text().splitlines()]
    for kind in ("starting", "started", "stopped"):
        assert sorted(name for event, name in events if event == kind) == names
    together = itertools.accumulate({"starting": 1, "started": -1, "stopped": 0}[event] for event, _ in events)
    assert 1 < max(together) <= SLOTS
    assert {status["last_exit"]["status"] for status in up.statuses().values()} == {0}
    wait_for(lambda: node.snapshot() == before)
