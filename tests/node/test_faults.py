"""Faults at every step of a launch, and around a tenant that runs. tests/long/test_faults.py goes further."""

import fcntl
import json
import signal
import subprocess
import time

import pytest

from support.faults import DATA, RECORD, Victim
from support.network import Inside, accept, nft, talk
from support.waiting import wait_for

pytestmark = pytest.mark.heavy

VOLUME = "/var/lib/ranchshim"
PUBLISHED = "network = { port_range = 'auto', publish.web = 80 }\n"


@pytest.mark.new_kernel
@pytest.mark.parametrize("harm", ["fail", "kill"])
@pytest.mark.parametrize(
    "side, among", [("launcher", {"bind", "mkdir", "sendto", "unlinkat"}), ("tenant", {"mount", "seccomp", "execve"})]
)
def test_after_a_fault_at_any_step_the_next_start_is_the_same_tenant_on_a_clean_node(node, harm, side, among):
    assert among <= set(Victim(node).sabotage_each_step(harm, "changes", side))


@pytest.fixture
def bystander(node):
    """A tenant on a volume of its own, which must come through the test unharmed."""
    tenant = node.tenant("bystander", f"{PUBLISHED}storage.data_dir = '/srv/bystander'").start()
    inside = Inside(tenant)
    listener = inside.listen("0.0.0.0", 80)
    connection = node.connect("127.0.0.1", inside.ports["web"])
    accepted = accept(listener)
    status = tenant.status()
    yield
    with accepted:
        talk(connection, accepted)
    assert talk(node.outside.connect(node.address, inside.ports["web"]), listener) == node.outside.address
    assert tenant.sh("cd /var/lib/rancher; echo still works | tee data") == "still works\n"
    assert tenant.status() == status


def small_volume(node):
    node.sh(f"mkdir -p {VOLUME}; mount -t tmpfs -o size=1m volume {VOLUME}")


def fill(node):
    node.sh(f"! cat /dev/zero >{VOLUME}/ballast")


def test_a_first_start_on_a_full_volume_is_refused_and_works_once_there_is_room(node, bystander):
    small_volume(node)
    before = node.snapshot()
    fill(node)
    tenant = node.tenant("acme", command="echo ran")

    assert tenant.start().wait() == 125

    assert "No space left on device\n  hint: free space" in tenant.output and "ran\n" not in tenant.output
    assert node.snapshot() == before and not node.path(RECORD).exists()
    node.path(f"{VOLUME}/ballast").unlink()
    assert tenant.start().wait() == 0


def test_a_volume_that_fills_up_stops_no_tenant_and_keeps_none_from_starting(node, bystander):
    small_volume(node)
    tenant = node.tenant("acme", PUBLISHED).start().wait_ready()
    tenant.sh("echo precious >/var/lib/rancher/data")
    record = node.path(RECORD).read_bytes()
    fill(node)

    assert tenant.stop() == 128 + signal.SIGTERM

    assert "No space left on device\n  hint: this exit will not be on record" in tenant.output
    assert tenant.start().wait_ready().sh("cat /var/lib/rancher/data") == "precious\n"
    assert node.path(RECORD).read_bytes() == record


def test_a_record_that_cannot_be_replaced_on_a_full_volume_stays_whole(node):
    small_volume(node)
    tenant = node.tenant("acme", command=["true"])
    tenant.start().wait()
    record = node.path(RECORD).read_bytes()
    fill(node)

    assert tenant.start("--set", "network.publish.web=80").wait() == 125

    assert "identity.json: No space left on device" in tenant.output
    assert node.path(RECORD).read_bytes() == record


@pytest.mark.parametrize("has_run", [False, True])
def test_a_read_only_volume_is_refused_with_the_remedy(node, bystander, has_run):
    small_volume(node)
    tenant = node.tenant("acme", command="echo ran | tee -a /var/lib/rancher/data")
    if has_run:
        tenant.start().wait()
    node.run("mount", "-o", "remount,ro", VOLUME)
    before = node.snapshot()

    assert tenant.start().wait() == 125

    assert "Read-only file system\n  hint: mount it read-write" in tenant.output and tenant.launcher.stdout == ""
    assert node.snapshot() == before
    node.run("mount", "-o", "remount,rw", VOLUME)
    assert tenant.start().wait() == 0
    assert node.path(f"{DATA}/data").read_text() == "ran\n" * (1 + has_run)


GREEDY = {
    "memory": ("resources = { memory = '64Mi', swap = '0' }", "exec tail /dev/zero", "resources.memory"),
    # Bounded, so that a limit that did not hold would do no harm.
    "pids": ("resources.pids = 50", "for i in $(seq 200); do sleep 1000 & done", "resources.pids"),
}


@pytest.mark.parametrize("limit, script, key", GREEDY.values(), ids=GREEDY)
def test_a_neighbour_that_exhausts_its_limit_dies_alone_and_is_told_why(node, bystander, limit, script, key):
    greedy = node.tenant("greedy", limit, script).start()

    assert greedy.wait() not in (0, 125)
    assert key in greedy.launcher.stderr


def test_a_flush_of_the_ruleset_breaks_no_connection_and_closes_no_port(node, bystander):
    rules = nft(node, "list ruleset")
    nft(node, "flush ruleset")
    wait_for(lambda: nft(node, "list ruleset") == rules, "the rules to be there")


def test_a_tenant_whose_resolver_is_gone_is_told_and_runs_on(node, bystander):
    tenant = node.tenant("acme", "network.dns = ['127.0.0.53']").start().wait_ready()
    assert tenant.exec("getent", "hosts", "www.example.test", check=False).returncode == 2
    tenant.launcher.wait_output("no resolver answers")
    assert tenant.status()["state"] == "ready"


def test_a_closed_stdout_is_the_workloads_to_meet_and_its_end_is_explained(node, bystander):
    before = node.snapshot()
    tenant = node.tenant("acme", command=["yes"]).start(stdout=subprocess.PIPE)

    tenant.launcher.popen.stdout.close()

    assert tenant.wait() == 128 + signal.SIGPIPE
    assert "SIGPIPE" in tenant.output and "reads its output" in tenant.output
    wait_for(lambda: node.snapshot() == before)


def test_with_no_stdout_at_all_a_tenant_runs_and_no_file_of_the_launchers_takes_its_place(node):
    file = node.tenant("acme").file
    node.sh(f"ranchshim run -c {file} -- sh -c 'echo noise; readlink /proc/$$/fd/1 | cat >/var/lib/rancher/out' >&-")

    assert node.path(f"{DATA}/out").read_text() == "/dev/null\n"
    assert json.loads(node.path(RECORD).read_text())["name"] == "acme"


@pytest.mark.parametrize(
    "command",
    ["list", "list --json", "status", "status --json", "check /etc/tenants", "doctor", "certs --json", "--help"],
)
def test_a_command_whose_output_is_lost_says_so_and_fails(node, command):
    node.tenant("acme", "command = ['true']", None).start().wait()

    result = node.run("sh", "-c", f"ranchshim {command} >/dev/full", check=False)

    assert result.returncode == 1 and "stdout: No space left on device" in result.stderr


def test_a_dead_mount_on_the_path_is_passed_over(node):
    node.path("/srv/dead").mkdir()
    stale = ["strace", "-o/dev/null", "--trace-path=/srv/dead", "--inject=all:error=ESTALE"]
    run = ["ranchshim", "run", "--name=acme", "--set=env.PATH=/srv/dead:/usr/bin", "--", "echo", "ran"]

    assert node.run(*stale, *run).stdout == "ran\n"


@pytest.mark.parametrize("lock", [f"{DATA}/.ranchshim/lock", "/run/ranchshim/tenants/acme/lock"])
def test_a_start_waits_for_a_lock_that_a_dying_process_still_holds(node, lock):
    tenant = node.tenant("acme", command=["true"])
    tenant.start().wait()

    with open(node.path(lock), "r+") as held:
        fcntl.lockf(held, fcntl.LOCK_EX)
        tenant.start()
        time.sleep(0.2)

    assert tenant.wait() == 0
