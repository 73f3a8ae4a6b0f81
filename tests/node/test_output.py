"""Under a Kubernetes profile the launcher reads the workload's output, and passes all of it on."""

import pty
import re
import signal
import subprocess

import pytest

from support.profiles import scripted_tenant
from support.supervision import LISTEN, probes, wait_state
from support.waiting import wait_for

pytestmark = pytest.mark.heavy

LOST = "F0102 03:04:05.678901      31 controllermanager.go:279] leaderelection lost"
ECHO = "2026/01/02 03:04:05 [FATAL] k3s exited with: exit status 255"
STACKS = "for i in $(seq 3000); do printf 'goroutine %s [select]:\\n\\t/src/main.go:1 +0x2\\n' $i; done"


def last_exit(tenant):
    tenant.start().wait()
    return tenant.status()["last_exit"]


def test_the_first_cause_is_quoted_and_not_ranchers_echo(node):
    script = f"echo '{LOST}' >&2; {STACKS} >&2; echo 'panic: in the aftermath' >&2; echo '{ECHO}'; exit 1"
    last = last_exit(scripted_tenant(node, "rancher", script))
    assert last["detail"] == f"exited with status 1; lost lease: its stderr says: {LOST}"
    assert "faster disk" in last["remedy"]


@pytest.mark.parametrize(
    "line",
    [ECHO, "2026/01/02 03:04:05 [FATAL] no", 'time="2026" level=fatal msg="no"', "panic: no", LOST[:47] + "no"],
)
def test_each_kind_of_fatal_line_is_quoted(node, line):
    assert last_exit(scripted_tenant(node, "k3s", f"echo '{line}'; exit 1"))["detail"].endswith(f"stdout says: {line}")


def test_a_quoted_line_gives_no_value_of_env_away(node):
    tenant = scripted_tenant(node, "k3s", 'echo "panic: $TOKEN"; exit 1', "env.TOKEN = 'hunter2hunter2'")
    assert last_exit(tenant)["detail"].endswith("panic: **************")


def test_the_output_of_any_other_workload_is_neither_read_nor_piped(node):
    tenant = node.tenant("acme", command=f"echo '{LOST}'; readlink /proc/$$/fd/1; exit 1")
    assert last_exit(tenant)["detail"] == "exited with status 1"
    assert "pipe:" not in tenant.output


def test_stdout_and_stderr_stay_apart_or_keep_their_order_in_one_file(node):
    tenant = scripted_tenant(node, "k3s", "for i in $(seq 2000); do echo $i; echo $i. >&2; done; printf end; exit 1")
    tenant.start().wait()
    assert tenant.launcher.stdout.split() == [*map(str, range(1, 2001)), "end"]
    tenant.start(stderr=subprocess.STDOUT).wait()
    numbers = re.findall(r"^\d+\.?$", tenant.launcher.stdout, re.MULTILINE)
    assert numbers == [text for number in range(1, 2001) for text in (f"{number}", f"{number}.")]


def test_a_terminal_is_left_alone(node):
    master, slave = pty.openpty()
    with open(master, "rb", 0) as screen, open(slave, "wb", 0) as terminal:
        scripted_tenant(node, "k3s", "[ -t 1 ] && [ -p /dev/stderr ] && echo terminal").start(stdout=terminal).wait()
        terminal.write(b"\n")
        assert screen.read(100).startswith(b"terminal")


def test_a_stalled_reader_blocks_the_workload_but_not_the_launcher_and_loses_nothing(node):
    script = "head -c 1000000 /dev/zero; echo; touch /var/lib/rancher/written; echo 'panic: last words'; exit 2"
    tenant = scripted_tenant(node, "k3s", script, LISTEN).start(stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    tenant.wait_ready()
    wait_for(lambda: "pipe_write" in tenant.sh("cat /proc/$(pidof head)/wchan || true"), "the workload to block")
    assert probes(node) == (200, 200)
    assert not node.path("/var/lib/ranchshim/acme/written").exists()
    output = tenant.launcher.popen.stdout.read()
    assert output.count(b"\0") == 1_000_000 and output.count(b"panic: last words") == 2
    assert tenant.wait() == 2


@pytest.mark.parametrize("is_stopped", [False, True])
def test_a_launcher_outlives_its_workload_for_a_stalled_reader_until_it_is_told_to_stop(node, is_stopped):
    toml = f"{LISTEN}lifecycle.stop_timeout = '1s'"
    tenant = scripted_tenant(node, "k3s", "head -c 100000 /dev/zero; exit 2", toml).start(stdout=subprocess.PIPE)
    wait_state(tenant, "stopping")
    node.run("sleep", "3")
    assert probes(node) == (200, 503)
    if is_stopped:
        tenant.stop()
        assert "giving up on its last output" in tenant.output
    else:
        assert len(tenant.launcher.popen.stdout.read()) == 100_000
    assert tenant.wait() == 2


def test_a_reader_that_has_gone_ends_the_workload_as_it_would_without_the_launcher(node):
    tenant = scripted_tenant(node, "k3s", "exec yes").start(stdout=subprocess.PIPE)
    tenant.launcher.popen.stdout.close()
    assert tenant.wait() == 128 + signal.SIGPIPE


def test_a_copier_that_is_killed_is_replaced(node):
    tenant = scripted_tenant(node, "k3s", "until [ -e /run/go ]; do sleep 0.1; done; echo later; sleep infinity")
    tenant.start().wait_ready()
    children = node.sh(f"ps -o pid=,comm= --ppid {tenant.status()['launcher_pid']}")
    copiers = re.findall(r"(\d+) ranchshim-out", children)
    assert len(copiers) == 2
    node.run("kill", "-KILL", *copiers)
    tenant.sh("touch /run/go")
    tenant.launcher.wait_output("later")
