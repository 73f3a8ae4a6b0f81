"""Supervision that takes minutes to show."""

import subprocess

from support.supervision import LISTEN, get, wait_state
from support.waiting import wait_for

CRASHES_TWICE = """
    cd /var/lib/rancher
    echo >>starts
    test $(wc -l <starts) -gt 2 || exit 1
    head -c 48M /dev/urandom >large
    exec sleep infinity
"""


def test_a_backup_does_not_bring_back_a_crash_loop_that_is_over(node):
    toml = LISTEN + "lifecycle = { restart = 'on-failure', backoff_max = '50ms' }"
    tenant = node.tenant("acme", toml, CRASHES_TWICE).start()
    wait_state(tenant, "ready", restarts=2)
    assert get(node, "/livez")[0] == 503
    wait_for(lambda: get(node, "/livez")[0] == 200, "the crash loop to be over", timeout=120)

    backup = node.spawn("ranchshim", "backup", "--stop", "--to", "-", stdout=subprocess.PIPE)
    assert backup.popen.stdout.read(1 << 20)
    assert get(node, "/livez") == (200, "queued\n")
    backup.popen.stdout.read()
    wait_state(tenant, "ready")
    assert get(node, "/livez") == (200, "ready\n")
