"""doctor on the VM itself, where host-wide settings can really be wrong."""

import ctypes
import os
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from support import places
from support.doctor import assert_finding, command_in, findings

RANCHSHIM = str(places.BUILD / "ranchshim")


def doctor(*under):
    return findings(subprocess.run([*under, RANCHSHIM, "doctor", "--json"], capture_output=True, text=True))


def launch():
    arguments = ["run", "--name=acme", "--data-dir=/vm/scratch/refused", "--set=profile=k3s", "--", "true"]
    return subprocess.run([RANCHSHIM, *arguments], capture_output=True, text=True, cwd="/")


@contextmanager
def sysctl(name, value):
    file = Path("/proc/sys", *name.split("."))
    old = file.read_text()
    file.write_text(str(value))
    try:
        yield
    finally:
        file.write_text(old)


def test_doctor_loads_no_module_and_knows_those_on_disk():
    def loaded():
        return {line.split()[0] for line in Path("/proc/modules").read_text().splitlines()}

    before = loaded()

    found = doctor()

    assert loaded() == before
    assert_finding(found["network-modules"], "ok")
    assert_finding(found["legacy-iptables"], "warn", "modprobe -a iptable_nat iptable_filter")
    assert_finding(found["kubernetes-modules"], "warn", "br_netfilter")
    subprocess.run(command_in(found["kubernetes-modules"]), shell=True, check=True)
    assert_finding(doctor()["kubernetes-modules"], "ok")


def test_low_host_wide_limits_are_found_and_their_remedies_cure_them():
    faults = {
        "inotify-instances": ("fs.inotify.max_user_instances", 50, "warn"),
        "inotify-watches": ("fs.inotify.max_user_watches", 1000, "warn"),
        "conntrack": ("net.netfilter.nf_conntrack_max", 1000, "warn"),
        "neighbours": ("net.ipv4.neigh.default.gc_thresh3", 100, "warn"),
        "pids": ("kernel.threads-max", 1000, "warn"),
        "open-files": ("fs.file-max", 5000, "warn"),
        "keys": ("kernel.keys.root_maxbytes", 20000, "warn"),
        "namespaces": ("user.max_net_namespaces", 0, "fail"),
        "forwarding": ("net.ipv4.ip_forward", 0, "fail"),
    }
    subprocess.run(["modprobe", "nf_conntrack"], check=True)
    with ExitStack() as stack:
        stack.enter_context(sysctl("net.ipv4.ip_forward", 1))
        before = doctor()
        for name, value, _ in faults.values():
            stack.enter_context(sysctl(name, value))
        during = doctor()
        subprocess.run(["sh", "-ec", "\n".join(command_in(during[check]) for check in faults)], check=True)
        after = doctor()

    for check, (name, _, level) in faults.items():
        assert_finding(before[check], "ok")
        assert_finding(during[check], level, f"sysctl -w {name}=")
        assert_finding(after[check], "ok")


@contextmanager
def no_inotify_instance_left():
    with sysctl("fs.inotify.max_user_instances", 16), ExitStack() as stack:
        while (fd := ctypes.CDLL(None).inotify_init1(os.O_CLOEXEC)) >= 0:
            stack.callback(os.close, fd)
        yield


@pytest.mark.parametrize(
    ("check", "fault", "setting"),
    [
        ("inotify-free", no_inotify_instance_left, "fs.inotify.max_user_instances"),
        ("namespaces", lambda: sysctl("user.max_pid_namespaces", 0), "user.max_pid_namespaces"),
    ],
)
def test_run_refuses_a_host_that_cannot_work_with_doctors_remedy(check, fault, setting):
    assert_finding(doctor()[check], "ok")

    with fault():
        finding = doctor()[check]
        refused = launch()

    assert_finding(finding, "fail", setting)
    assert refused.returncode == 125 and finding["remedy"] in refused.stderr
    assert not Path("/vm/scratch/refused").exists()


def test_a_tenant_in_a_user_namespace_has_inotify_instances_when_root_has_none_left():
    settings = ["--name=own", "--data-dir=/vm/scratch/own", "--set=security.user_namespace=true", "--set=profile=k3s"]
    workload = ["/usr/bin/python3", "-c", "import ctypes; print(ctypes.CDLL(None).inotify_init() >= 0)"]

    with sysctl("net.ipv4.ip_forward", 1), no_inotify_instance_left():
        result = subprocess.run([RANCHSHIM, "run", *settings, "--", *workload], capture_output=True, text=True, cwd="/")

    assert result.stdout == "True\n", result.stderr


def test_a_service_of_its_own_must_be_delegated():
    service = ["systemd-run", "--pipe", "--quiet", "--collect"]

    assert_finding(doctor()["cgroup-delegation"], "ok")
    assert_finding(doctor(*service, "--property=Delegate=yes")["cgroup-delegation"], "ok", "beneath its own")
    assert_finding(doctor(*service)["cgroup-delegation"], "fail", "Delegate=yes")
