"""The Debian package and its unit under a real systemd. The VM itself is the node."""

import shutil
import subprocess
from pathlib import Path

import pytest

from support import places, shipped
from support.waiting import SLOWDOWN, wait_for

pytestmark = pytest.mark.vm("systemd")

PORTS = {"acme": 22379, "globex": 22380}
UNITS = [f"ranchshim@{name}.service" for name in PORTS]


def run(*argv, check=True):
    environment = {"PATH": "/usr/local/bin:/usr/bin:/usr/sbin"}
    result = subprocess.run(argv, env=environment, capture_output=True, text=True, timeout=300 * SLOWDOWN)
    assert result.returncode == 0 or not check, result
    return result.stdout.strip()


def show(name, setting):
    return run("systemctl", "show", "--value", f"--property={setting}", f"ranchshim@{name}.service")


def etcdctl(name, *request):
    return run("etcdctl", f"--endpoints=http://127.0.0.1:{PORTS[name]}", "--command-timeout=120s", *request)


@pytest.fixture(scope="module", autouse=True)
def package():
    for program in ("etcd", "etcdctl"):
        shutil.copy(places.CACHE / "debian/usr/bin" / program, "/usr/local/bin")
    Path("/vm/scratch/tenants").mkdir()
    Path("/var/lib/ranchshim").mkdir(exist_ok=True)
    run("mount", "--bind", "/vm/scratch/tenants", "/var/lib/ranchshim")
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
    run("dpkg", "--install", shipped.PACKAGE)
    yield
    print(run("journalctl", "--lines=120"))


def test_a_unit_whose_file_is_wrong_fails_with_the_cause_and_is_not_restarted():
    Path("/etc/ranchshim/typo.toml").write_text('comand = ["true"]\n')

    run("systemctl", "start", "ranchshim@typo", check=False)

    assert (show("typo", "ActiveState"), show("typo", "ExecMainStatus")) == ("failed", "125")
    wait_for(lambda: 'did you mean "command"' in run("journalctl", "--identifier=ranchshim"), "the cause")


def test_two_units_become_active_keep_their_data_over_a_restart_and_stop_with_the_package():
    example = Path("/usr/share/doc/ranchshim/examples/etcd.toml").read_text()
    for name, port in PORTS.items():
        Path(f"/etc/ranchshim/{name}.toml").write_text(example.replace("22379", str(port)))

    run("systemctl", "enable", "--now", *UNITS)

    for name in PORTS:
        assert show(name, "ActiveState") == "active"
        assert etcdctl(name, "put", "owner", name) == "OK"
        limit = Path(f"/sys/fs/cgroup{show(name, 'ControlGroup')}/ranchshim-{name}/memory.max")
        assert limit.read_text() == f"{512 << 20}\n"
    launchers = {name: show(name, "MainPID") for name in PORTS}

    run("dpkg", "--install", shipped.PACKAGE)
    assert {name: show(name, "MainPID") for name in PORTS} == launchers
    run("systemctl", "restart", *UNITS)

    for name in PORTS:
        assert show(name, "MainPID") not in ("0", launchers[name])
        assert etcdctl(name, "get", "--print-value-only", "owner") == name

    run("systemctl", "stop", "ranchshim@acme")
    assert (show("acme", "ActiveState"), show("acme", "Result")) == ("inactive", "success")
    assert etcdctl("globex", "get", "--print-value-only", "owner") == "globex"

    run("dpkg", "--purge", "ranchshim")
    assert show("globex", "ActiveState") == "inactive"
    wait_for(lambda: [link.name for link in Path("/sys/class/net").iterdir()] == ["lo"], "the links to go")
    assert Path("/var/lib/ranchshim/globex/etcd/member/snap/db").exists()
