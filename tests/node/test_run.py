"""A tenant's processes, from launch to tear-down."""

import os
import signal
import subprocess

import pytest

from support.waiting import wait_for

NAMESPACES = ("net", "mnt", "pid", "uts", "ipc", "cgroup")
BUSY = "[network.publish]\nweb = 80\n[resources]\nmemory = '64Mi'\npids = 64"
# A shell runs its traps between commands, and during `wait`.
IDLE = "echo up; while :; do sleep 1000 & wait; done"


def run(node, script, *flags, **options):
    return node.run("ranchshim", "run", "--name", "acme", *flags, "--", "sh", "-c", script, check=False, **options)


def test_a_tenant_has_six_namespaces_of_its_own_and_ranchshims_init(node):
    tenant = node.tenant("acme").start().wait_ready()
    init = tenant.status()["pid"]
    for kind in NAMESPACES:
        assert os.readlink(node.path(f"/proc/{init}/ns/{kind}")) != os.readlink(node.path(f"/proc/1/ns/{kind}"))
    assert tenant.sh("cat /proc/1/comm /proc/2/comm; hostname").split() == ["ranchshim-init", "sleep", "acme"]


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 255", 255), ("kill -SEGV $$", 139)])
def test_the_workloads_status_is_the_launchers_and_nothing_is_left(node, script, status):
    before = node.snapshot()
    tenant = node.tenant("acme", BUSY, f"sleep 1000 & mount -t tmpfs left /mnt; {script}").start()
    assert tenant.wait() == status
    assert node.snapshot() == before
    assert tenant.status()["last_exit"]["status"] == status


def test_the_workload_keeps_the_three_streams_and_gets_nothing_else(node):
    script = "cat; echo to-stderr >&2; ls /proc/$$/fd; umask; ulimit -n"
    wrapper = 'umask 027; ulimit -Sn 500; exec 7</etc/hostname; exec ranchshim run --name acme -- sh -c "$0"'
    result = node.run("sh", "-c", wrapper, script, input="from-stdin\n")
    assert result.stdout.split() == ["from-stdin", "0", "1", "2", "0027", "500"]
    assert "to-stderr" in result.stderr


def test_the_workload_starts_with_default_signals_whatever_the_launcher_inherited(node):
    wrapper = "trap '' HUP CHLD; exec ranchshim run --name acme -- grep -E '^Sig(Blk|Ign)' /proc/self/status"
    assert node.run("bash", "-c", wrapper).stdout.split()[1::2] == ["0" * 16] * 2


def test_environment_workdir_and_hostname_come_from_the_file(node):
    toml = 'workdir = "/var/lib/rancher"\nhostname = "one.example"\nenv = { ADDED = "a b", KEPT = "new" }'
    tenant = node.tenant("acme", toml, 'echo "$ADDED|$KEPT|$OUTER|$RANCHSHIM_CONFIG|$(pwd)|$(hostname)"')
    assert tenant.start(env={"KEPT": "old", "OUTER": "x", "RANCHSHIM_CONFIG": "/nowhere"}).wait() == 0
    assert tenant.launcher.stdout == "a b|new|x||/var/lib/rancher|one.example\n"


def test_flags_beat_the_file_that_the_environment_names(node):
    tenant = node.tenant("acme", 'command = ["false"]\nhostname = "file"')
    flags = ["--name", "other", "--set", "hostname=flag", "--set", "env.A=1=2", "--data-dir", "relative"]
    script = "hostname; echo $A; touch /var/lib/rancher/here"
    environment = {"RANCHSHIM_CONFIG": tenant.file}
    result = node.run("ranchshim", "run", *flags, "--", "sh", "-c", script, env=environment, cwd="/srv")
    assert result.stdout.split() == ["flag", "1=2"]
    assert node.path("/srv/relative/here").exists()
    assert "/srv/relative" in node.run("ranchshim", "status", "other").stdout


def test_signals_reach_the_workload(node):
    names = ["HUP", "USR1", "USR2", "QUIT", "WINCH"]
    traps = "".join(f"trap 'echo got-{name}' {name}; " for name in names)
    tenant = node.tenant("acme", command=f"{traps}trap 'exit 42' TERM; {IDLE}").start()
    tenant.launcher.wait_output("up\n")
    for name in names:
        tenant.launcher.send_signal(signal.Signals[f"SIG{name}"])
        tenant.launcher.wait_output(f"got-{name}")
    assert tenant.stop() == 42
    assert tenant.status()["last_exit"]["cause"] == "stopped"


def test_a_workload_that_ignores_term_is_killed_at_the_deadline(node):
    before = node.snapshot()
    tenant = node.tenant("acme", "lifecycle.stop_timeout = '300ms'", f"trap '' TERM; {IDLE}").start()
    tenant.launcher.wait_output("up\n")
    assert tenant.stop() == 137
    assert "lifecycle.stop_timeout" in tenant.output
    assert node.snapshot() == before


def test_what_the_workload_leaves_behind_gets_term_and_time_to_close(node):
    child = "trap 'sleep 0.3; touch /var/lib/rancher/closed; exit' TERM; touch /run/up; sleep 1000 & wait"
    script = f'sh -c "{child}" & until [ -e /run/up ]; do sleep 0.05; done; exit 3'
    assert run(node, script).returncode == 3
    assert node.path("/var/lib/ranchshim/acme/closed").exists()


def test_a_straggler_that_ignores_term_does_not_change_the_workloads_status(node):
    assert run(node, "trap '' TERM; sleep 1000 & exit 3", "--set", "lifecycle.stop_timeout=200ms").returncode == 3


def test_init_reaps_orphans(node):
    tenant = node.tenant("acme").start().wait_ready()
    orphan = tenant.sh("sleep 0.2 >/dev/null & echo $!").strip()
    proc = node.path(f"/proc/{tenant.status()['pid']}/root/proc")
    assert (proc / "1").exists()
    wait_for(lambda: not (proc / orphan).exists(), "the orphan to be reaped")


def test_a_tenant_dies_with_its_launcher_and_the_next_start_sweeps_up(node):
    before = node.snapshot()
    tenant = node.tenant("acme", BUSY).start().wait_ready()
    address = tenant.status()["address"]
    tenant.kill()
    wait_for(lambda: node.snapshot()["processes"] == before["processes"], "the tenant to die")
    assert (tenant.status()["state"], tenant.status()["pid"]) == ("stopped", None)

    assert tenant.start().wait_ready().status()["address"] == address
    tenant.kill()
    assert tenant.start().wait_ready().stop() == 143
    assert node.snapshot() == before


@pytest.mark.parametrize(
    "toml, command, status, message",
    [
        ("storage.mounts = [{ source = '/etc/passwd', target = '/mnt' }]", "true", 125, "one is a directory"),
        ("", "/srv/no-interpreter", 127, "#! line"),
        ("", "/srv/no-program", 126, "Exec format error"),
    ],
)
def test_a_launch_that_fails_half_way_leaves_nothing(node, toml, command, status, message):
    node.write("/srv/no-interpreter", "#!/nowhere/sh\n", 0o755)
    node.write("/srv/no-program", "\1\2\3", 0o755)
    before = node.snapshot()
    tenant = node.tenant("acme", f"{toml}\n{BUSY}", [command]).start()
    assert tenant.wait() == status
    assert message in tenant.output
    assert node.snapshot() == before


def test_as_pid_1_of_a_container_it_runs_in_place_reaps_and_stops_on_term(node):
    container = node.container(volumes={"/var/lib/rancher": "/srv/volume"})
    script = f"hostname > /var/lib/rancher/name; trap 'exit 7' TERM; {IDLE}"
    tenant = container.tenant("acme", command=script).start()
    tenant.launcher.wait_output("up\n")
    assert tenant.status()["launcher_pid"] == 1
    orphan = container.sh("sleep 0.2 >/dev/null & echo $!").strip()
    wait_for(lambda: not container.path(f"/proc/{orphan}").exists(), "the orphan to be reaped")
    assert tenant.stop() == 7
    assert node.path("/srv/volume/name").read_text() == f"{container.name}\n"


def test_a_closed_stderr_does_not_end_the_tenant(node):
    tenant = node.tenant("acme", command="trap 'exit 9' TERM; touch /var/lib/rancher/up; sleep 1000 & wait")
    tenant.start(stderr=subprocess.PIPE).launcher.popen.stderr.close()
    wait_for(node.path("/var/lib/ranchshim/acme/up").exists, "the workload")
    assert tenant.stop() == 9


def test_an_idle_launcher_and_init_are_never_woken(node):
    status = node.tenant("acme", BUSY).start().wait_ready().status()

    def switches():
        files = [node.path(f"/proc/{status[key]}/status") for key in ("pid", "launcher_pid")]
        return [line for file in files for line in file.read_text().splitlines() if "ctxt_switches" in line]

    def quiet_for_a_while():
        before = switches()
        node.run("sleep", "1.5")
        return switches() == before

    wait_for(quiet_for_a_while, "a spell without wake-ups", timeout=10)
