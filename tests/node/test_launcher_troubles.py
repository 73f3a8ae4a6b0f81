"""A launcher's own troubles block nothing, and cost its tenant nothing."""

import fcntl
import json
import os
import signal
import subprocess

import pytest

from support.backups import ARCHIVE, DATA, stopped_tenant
from support.hung_mount import HangingMount
from support.network import Inside, talk
from support.profiles import idle_tenant
from support.supervision import HTTP_CHECK, HTTPD, LISTEN, probes, wait_state
from support.waiting import wait_for

pytestmark = pytest.mark.heavy

RESTARTS = "lifecycle = { restart = 'on-failure', backoff_max = '100ms', stop_timeout = '1h' }\n"
STATUS = "/run/ranchshim/tenants/acme/status.json"


def crash(tenant):
    tenant.machine.sh(f"kill -9 $(pgrep -o -P {tenant.wait_ready().status()['pid']})")


def trace(node, pid, *options):
    strace = node.spawn("strace", "-o/dev/null", *options, "-p", pid)
    strace.wait_output("attached")
    return strace


def test_with_a_stderr_that_nobody_reads_the_launcher_serves_and_stops(node):
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)))
    toml = LISTEN + "network.publish.web = 80\nresources.cpu = 1500\n"
    tenant = node.tenant("acme", toml).start(stderr=writer)
    inside = Inside(tenant)

    node.run("sed", "-i", "$a# a warning follows", "/etc/hosts")

    wait_for(lambda: "acme" in tenant.sh("cat /etc/hosts"))
    assert probes(node) == (200, 200)
    talk(*reversed([inside.listen("0.0.0.0", 80), node.connect("127.0.0.1", inside.ports["web"])]))
    assert tenant.stop() == 143
    os.close(reader)
    os.close(writer)


def test_the_launcher_serves_while_tmp_is_emptied_for_a_restart(node):
    tenant = node.tenant("acme", LISTEN + RESTARTS).start().wait_ready()
    tenant.sh("mkdir /tmp/large; touch /tmp/large/file")
    folder = node.sh(f"find {DATA} -name large").strip()
    strace = trace(node, tenant.status()["launcher_pid"], "-f", "-P", folder, "--inject=unlinkat:delay_enter=600s")

    crash(tenant)

    wait_state(tenant, "starting", restarts=1)
    assert probes(node) == (200, 503) and node.path(f"{folder}/file").exists()
    strace.kill()
    assert tenant.wait_ready().sh("ls -A /tmp") == ""


def test_the_launcher_serves_while_a_child_cannot_die(node):
    tenant = node.tenant(
        "acme", LISTEN + HTTP_CHECK + "health.timeout = '3s'", ["busybox", "nc", "-ll", "-p80", "-e", "sleep", "99"]
    )
    launcher = wait_state(tenant.start(), "starting")["launcher_pid"]
    child = wait_for(lambda: node.run("pgrep", "-oxP", launcher, "ranchshim-work", check=False).stdout.strip())

    # Until its tracer has seen it, a dead child cannot be reaped, just as one in disk sleep.
    seize = f"import ctypes, time; ctypes.CDLL(None).ptrace(0x4206, {child}, 0, 0); time.sleep(600)"
    node.spawn("/usr/bin/python3", "-c", seize)

    wait_for(lambda: "State:\tZ" in node.path(f"/proc/{child}/status").read_text(), "the check to be given up")
    assert probes(node) == (200, 503)


def test_the_launcher_serves_while_the_certificates_are_on_a_mount_that_hangs(node):
    mount = HangingMount(node, "/srv/disk", "/srv/remote")
    toml = """
        health = { check = ['test', '-e', '/run/ready'], listen = '127.0.0.1:9465' }
        storage.mounts = [{ source = '/srv/remote', target = '/etc/rancher/ssl' }]
    """
    tenant = node.tenant("acme", toml).start()
    tenant.launcher.wait_output("started at")

    with mount.hung():
        tenant.exec("touch", "/run/ready")
        tenant.wait_ready()
        assert probes(node) == (200, 200)


def test_commands_give_up_on_a_launcher_that_does_not_answer(node):
    tenants = {name: node.tenant(name).start().wait_ready() for name in ("a", "b", "c")}
    for tenant in tenants.values():
        tenant.launcher.send_signal(signal.SIGSTOP)

    commands = [
        node.spawn("ranchshim", "stop", "a"),
        node.spawn("ranchshim", "exec", "b", "--", "touch", "/var/lib/rancher/ran"),
        node.spawn("ranchshim", "backup", "c", "--stop", "--to", ARCHIVE),
    ]

    assert [command.wait() for command in commands] == [1, 125, 1]
    assert all("has not answered" in command.stderr for command in commands)
    for tenant in tenants.values():
        tenant.launcher.send_signal(signal.SIGCONT)
    assert tenants["b"].sh("ls /var/lib/rancher") == ""
    assert tenants["c"].sh("hostname") == "c\n" and tenants["c"].status()["last_exit"] is None


def test_an_open_shell_does_not_delay_a_crash_restart(node):
    tenant = node.tenant("acme", RESTARTS).start().wait_ready()
    shell = node.spawn("ranchshim", "exec", "acme", "--", "sh", "-c", "trap '' TERM HUP; echo in; exec sleep infinity")
    shell.wait_output("in")

    crash(tenant)

    wait_state(tenant, "ready", restarts=1)
    assert shell.wait() == 137


def test_a_check_that_the_launcher_cannot_make_does_not_count(node):
    toml = HTTP_CHECK + "health.period = '50ms'\nhealth.failures = 1"
    tenant = node.tenant("acme", toml, f"mkdir -p /var/lib/rancher/www; : >/var/lib/rancher/www/healthz; {HTTPD}")
    launcher = tenant.start().wait_ready().status()["launcher_pid"]

    node.run("prlimit", "--pid", launcher, "--nofile=8:")
    tenant.launcher.wait_output("could not check")
    node.run("sleep", "0.5")
    node.run("prlimit", "--pid", launcher, "--nofile=1024:")

    assert tenant.status()["state"] == "ready"
    tenant.sh("rm /var/lib/rancher/www/healthz", check=False)
    assert tenant.wait() == 124


def test_exec_sessions_leave_room_for_the_health_check(node):
    tenant = node.tenant("acme", "health = { check = ['true'], period = '50ms', failures = 1 }")
    init = tenant.start().wait_ready().status()["pid"]
    node.run("prlimit", "--pid", init, "--nofile=36:")

    sessions = [
        node.spawn("ranchshim", "exec", "acme", "--", "sh", "-c", "echo in; exec sleep infinity") for _ in range(36)
    ]

    wait_for(lambda: all(each.output for each in sessions))
    assert sum(each.stdout == "in\n" for each in sessions) == 4
    assert all("limit on open files allows no more" in each.stderr for each in sessions if not each.stdout)
    assert tenant.status()["state"] == "ready" and "could not check" not in tenant.output


def test_a_passing_trouble_after_the_first_start_is_shown_and_tried_again(node):
    node.path("/srv/volume").mkdir()
    toml = "lifecycle.backoff_max = '1s'\nstorage.mounts = [{ source = '/srv/volume', target = '/mnt' }]"
    tenant = node.tenant("acme", toml).start().wait_ready()
    node.path("/srv/volume").rename(node.path("/srv/away"))

    node.run("ranchshim", "backup", "--stop", "--to", ARCHIVE)

    last = wait_state(tenant, "backoff")["last_exit"]
    assert last["status"] == 125 and "/srv/volume" in last["detail"]
    node.path("/srv/away").rename(node.path("/srv/volume"))
    tenant.wait_ready()


def test_an_unexpected_error_stops_the_tenant_in_order(node):
    script = "trap 'echo asked; exit' TERM; echo armed; sleep infinity & wait"
    tenant = node.tenant("acme", command=script).start()
    tenant.launcher.wait_output("armed")
    trace(node, tenant.wait_ready().status()["launcher_pid"], "--inject=recvmsg:error=EIO:when=1")

    # Init tells the launcher of this.
    node.run("sed", "-i", "$a# edited", "/etc/hosts")

    assert tenant.wait() == 124
    assert "asked" in tenant.output and "the launcher has failed" in tenant.output


def held_backup(node):
    stopped_tenant(node, "head -c 20M /dev/urandom >large")
    backup = node.spawn("ranchshim", "backup", "acme", "--to", "-", stdout=subprocess.PIPE)
    assert backup.popen.stdout.read(1)
    return backup


def test_a_start_waits_for_a_backup_but_not_for_another_launcher(node):
    backup = held_backup(node)
    tenant = node.tenant("acme").start()
    tenant.launcher.wait_output("waiting for a backup")

    backup.popen.stdout.read()

    assert backup.wait() == 0
    tenant.wait_ready()
    assert node.tenant("acme").start().wait() == 125


def test_a_pid_1_that_waits_for_a_backup_obeys_sigterm(node):
    held_backup(node)
    tenant = node.container(volumes={"/var/lib/rancher": DATA}).tenant("acme").start()
    tenant.launcher.wait_output("waiting for a backup")

    assert tenant.stop() == 0


@pytest.mark.parametrize("profile", ["none", "k3s"])
def test_a_restart_needs_no_free_block(node, profile):
    toml = RESTARTS + "storage.root = 'overlay'\n"
    tenant = idle_tenant(node, profile, toml, version="1.21.2") if profile == "k3s" else node.tenant("acme", toml)
    launcher = tenant.start().wait_ready().status()["launcher_pid"]
    folders = node.sh(f"find {DATA}/.ranchshim -maxdepth 2 -type d").split()
    paths = [f"--trace-path={folder}" for folder in folders]
    trace(node, launcher, "-f", *paths, "--inject=mkdirat,mknodat,renameat:error=ENOSPC")

    node.run("kill", "-9", tenant.status()["pid"])

    wait_state(tenant, "ready", restarts=1)
    tenant.exec("touch", "/written", "/tmp/written")


@pytest.mark.new_kernel
def test_an_overlay_that_would_be_read_only_is_refused(node):
    node.sh("mkdir /srv/small; mount -t tmpfs -o nr_inodes=200 none /srv/small")
    tenant = node.tenant("acme", "storage = { root = 'overlay', data_dir = '/srv/small/acme' }", ["touch", "/written"])
    assert tenant.start().wait() == 0, tenant.output
    node.sh("cd /srv/small; rm -r acme/.ranchshim/scratch/*/*; seq 200 | xargs touch 2>/dev/null || true")

    assert tenant.start().wait() == 125

    assert "overlay root" in tenant.output and "touch" not in tenant.output


@pytest.mark.parametrize("is_running", [True, False])
@pytest.mark.parametrize("content", ["", "[]", '{"name": 1}'])
def test_an_unreadable_status_holds_up_neither_list_nor_a_first_start(node, is_running, content):
    tenant = node.tenant("acme").start().wait_ready()
    address = tenant.status()["address"]
    if not is_running:
        tenant.stop()

    node.write(STATUS, content)
    node.write("/run/ranchshim/tenants/stray", "")

    (listed,) = json.loads(node.run("ranchshim", "list", "--json").stdout)
    assert (listed["state"] != "stopped", listed["address"]) == (is_running, address)
    assert node.tenant("globex").start().wait_ready().status()["address"] != address
    node.run("ranchshim", "stop", "acme")
    assert tenant.wait() == 143


def test_a_newer_launchers_status_is_read_as_far_as_it_is_known(node):
    tenant = node.tenant("acme").start().wait_ready()
    status = json.loads(node.path(STATUS).read_text())
    status |= {"state": "migrating", "more": {}, "last_exit": {"status": 1, "cause": "evicted", "detail": "moved"}}
    del status["restarts"]

    node.write(STATUS, json.dumps(status))

    shown = tenant.status()
    assert (shown["state"], shown["pid"], shown["last_exit"]["detail"]) == ("starting", status["pid"], "moved")
