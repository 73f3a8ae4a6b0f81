"""Every death is explained."""

import json

import pytest

from support.profiles import idle_tenant

MEMORY = "resources.memory = '32Mi'"
HOG = "tail /dev/zero"
FATAL = 'time="2026-01-02T03:04:05Z" level=fatal msg="{}"'


def death(tenant):
    status = tenant.start().wait()
    last = tenant.status()["last_exit"]
    assert last["status"] == status
    assert last["detail"] in tenant.output
    return last


def rancher(node, script):
    """A script under the name of Rancher's entrypoint, which selects the profile's log files."""
    tenant = idle_tenant(node, "rancher", "workdir = '/var/lib/rancher'")
    node.write("/usr/local/bin/entrypoint.sh", f"#!/bin/bash\n{script}\n", 0o755)
    return tenant


@pytest.mark.parametrize("script, status", [(f"exec {HOG}", 137), (f"{HOG}; exit 1", 1)])
@pytest.mark.unsanitized
def test_an_oom_kill_is_named_with_its_limit_even_where_it_hit_a_child(node, script, status):
    last = death(node.tenant("acme", f"{MEMORY}\nresources.swap = 0", script))
    assert (last["status"], last["cause"]) == (status, "oom")
    assert "tenant's memory limit of 32Mi" in last["detail"]
    assert "resources.memory" in last["remedy"]


@pytest.mark.unsanitized
def test_137_from_someone_else_is_not_blamed_on_an_earlier_oom_kill(node):
    last = death(node.tenant("acme", f"{MEMORY}\nresources.swap = 0", f"{HOG}; sleep 8; kill -9 $$"))
    assert (last["status"], last["cause"]) == (137, "signal")
    assert "not by the OOM killer" in last["detail"]


@pytest.mark.heavy
@pytest.mark.unsanitized
def test_137_is_not_blamed_on_an_oom_kill_from_before_a_slow_launcher_was_listening(node):
    tenant = node.tenant("acme", f"{MEMORY}\nresources.swap = 0")
    slow = ["strace", "-o/dev/null", "--inject=eventfd2,inotify_init1:delay_enter=500ms"]
    node.run(*slow, "ranchshim", "run", "-c", tenant.file, "--", "sh", "-c", f"{HOG}; sleep 8; kill -9 $$", check=False)
    assert tenant.status()["last_exit"]["cause"] == "signal"


def test_the_pids_limit_is_named(node):
    last = death(node.tenant("acme", "resources.pids = 8", "for i in 1 2 3 4 5 6 7 8 9; do sleep 100 & done"))
    assert "pids limit of 8" in last["detail"]
    assert "resources.pids" in last["remedy"]


@pytest.mark.heavy
def test_the_next_container_says_why_the_last_one_died(node):
    def container():
        return node.container(volumes={"/var/lib/rancher": "/srv/volume"})

    assert container().tenant("acme", command="kill -ABRT $$").start().wait() == 134
    second = container().tenant("acme").start().wait_ready()
    assert "the last run ended badly: killed by SIGABRT" in second.output
    second.kill()
    third = container().tenant("acme").start().wait_ready()
    assert "the launcher was killed" in third.status()["last_exit"]["detail"]
    third.stop()
    exits = json.loads(node.path("/srv/volume/.ranchshim/exits.json").read_text())
    assert [(each["status"], each["cause"]) for each in exits] == [(134, "signal"), (137, "signal"), (143, "stopped")]


@pytest.mark.heavy
def test_the_termination_log_gets_the_cause_where_it_exists(node):
    # On a /dev of its own, so that the file is not made on this machine's.
    setup = "mount -t tmpfs dev /dev; mknod /dev/null c 1 3; mknod /dev/urandom c 1 9"
    launch = "ranchshim run --name acme -- sh -c 'kill -SEGV $$' || true"
    script = f"{setup}; {launch}; test ! -e /dev/termination-log; touch /dev/termination-log; {launch}; cat /dev/term*"
    assert node.run("unshare", "--mount", "sh", "-ec", script).stdout == "signal: killed by SIGSEGV\n"
    refusal = f"{setup}; touch /dev/termination-log; ranchshim run --set nope=1 -- true || cat /dev/term*"
    assert "nope: unknown key\nhint: did you mean" in node.run("unshare", "--mount", "sh", "-ec", refusal).stdout


@pytest.mark.heavy
@pytest.mark.parametrize(
    "writing",
    [
        "say >> k3s.log",
        "say > k3s.log",
        "say > k3s-cluster-reset.log",
        "say >> k3s.log; mv k3s.log k3s-2026-01-02T03-04-05.000.log; gzip k3s-2026-01-02*.log; echo stack > k3s.log",
        "mv k3s.log k3s-2026-01-02T01.log; say > k3s-2026-01-02T02.log; echo stack > k3s.log",
        "mv k3s.log k3s.log.1; say > k3s.log",
    ],
)
def test_this_runs_fatal_line_is_found_however_the_log_was_rotated(node, writing):
    for name in ("k3s.log", "k3s-cluster-reset.log", "k3s-2025-01-01T00.log"):
        node.write(f"/var/lib/ranchshim/acme/{name}", FATAL.format("long ago") + "\n")
    last = death(rancher(node, f"say() {{ echo '{FATAL.format('leaderelection lost')}'; }}; {writing}; exit 255"))
    assert (last["status"], last["cause"]) == (255, "exited")
    assert "lost lease: k3s" in last["detail"] and "leader_election" in last["remedy"]

    assert death(rancher(node, "echo harmless >> k3s.log; exit 1"))["detail"] == "exited with status 1"


@pytest.mark.heavy
def test_a_log_line_stays_text_and_a_symlinked_log_is_not_read(node):
    tenant = rancher(node, r"printf 'F0102 \033[2J \xff boom\n' > k3s.log; exit 255")
    tenant.start().wait()
    shown = tenant.output + node.run("ranchshim", "status").stdout + node.run("ranchshim", "status", "--json").stdout
    assert shown.count("boom") == 3 and "\x1b" not in shown

    node.write("/srv/canary", "")
    tenant = rancher(node, f"ln -sf /srv/canary k3s.log; echo '{FATAL.format('secret')}' > /srv/canary; exit 1")
    assert death(tenant)["detail"] == "exited with status 1"


ETCD = "etcd --data-dir /tmp/etcd-$RANDOM --logger zap"
EXPIRED = """cd /tmp; openssl req -new -newkey rsa:2048 -nodes -subj /CN=old -keyout key -out request 2>/dev/null
openssl x509 -req -in request -signkey key -days -1 -out old.crt 2>/dev/null; openssl verify -CAfile old.crt old.crt"""


@pytest.mark.heavy
@pytest.mark.parametrize(
    "script, problem",
    [
        (f"{ETCD} 2>/dev/null & until etcdctl endpoint health; do sleep 0.1; done; {ETCD}", "port in use"),
        (EXPIRED, "expired certificate"),
        ("iptables-legacy -t absent -L", "missing iptables table"),
    ],
    ids=["etcd", "openssl", "iptables"],
)
def test_a_real_programs_failure_is_recognised(node, script, problem):
    last = death(rancher(node, f"exec >>k3s.log 2>&1\n{script}\nexit 1"))
    assert f"; {problem}: k3s.log says: " in last["detail"]
    assert last["remedy"]


@pytest.mark.heavy
@pytest.mark.parametrize("was_there", [False, True])
def test_a_stop_during_ranchers_reset_leaves_no_flag_of_its_own_making(node, was_there):
    flag = "/var/lib/ranchshim/acme/k3s/server/db/reset-flag"
    if was_there:
        node.write(flag, "")
    tenant = rancher(node, "mkdir -p k3s/server/db; touch k3s/server/db/reset-flag; echo resetting; sleep 1000")
    tenant.start("--set", "health.check=tcp://127.0.0.1:80").launcher.wait_output("resetting")
    tenant.stop()
    assert node.path(flag).exists() == was_there
