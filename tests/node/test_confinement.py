"""The deny-list and dropped capabilities, as the kernel reports them."""

import platform
import shutil

import pytest

from support import places

PROBE = f"{places.NODE_BUILD}/tests/denied-calls"
ABIS = ["native", "x86", "x32"] if platform.machine() == "x86_64" else ["native"]
KILL, SETPCAP, NET_RAW, SYS_ADMIN = (1 << bit for bit in (5, 8, 13, 21))
AS_NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups"


def fields(status):
    return {name: value.strip() for name, _, value in (line.partition(":") for line in status.splitlines())}


def capabilities(status):
    return {name: int(value, 16) for name, value in fields(status).items() if name.startswith("Cap")}


def errors(output):
    return dict(line.split() for line in output.splitlines())


def output_of(node, toml, command):
    tenant = node.tenant("acme", toml, command).start()
    assert tenant.wait() == 0
    return tenant.launcher.stdout


def test_the_deny_list_holds_in_every_abi_and_can_be_turned_off(node):
    on = node.tenant("on").start()
    off = node.tenant("off", "security.seccomp = false").start()
    on.wait_ready()
    off.wait_ready()
    for abi in ABIS:
        outside = node.run(PROBE, abi, check=False)
        if abi == "x86" and outside.returncode < 0:
            continue  # this kernel runs no 32-bit code
        unfiltered = errors(outside.stdout)
        assert len(unfiltered) >= 14 and unfiltered["swapon"] != "EPERM"
        denied = dict.fromkeys(unfiltered, "EPERM") | {"allowed": unfiltered["allowed"]}
        assert errors(on.exec(PROBE, abi).stdout) == denied
        assert errors(off.exec(PROBE, abi).stdout) == unfiltered


def test_by_default_the_workload_is_filtered_keeps_every_capability_and_setuid_works(node):
    shutil.copy("/usr/bin/id", node.path("/srv/id"))
    node.path("/srv/id").chmod(0o4755)
    status = output_of(
        node, "", f"cat /proc/self/status; {PROBE} native | tr ' ' :; echo id: $({AS_NOBODY} /srv/id -u)"
    )
    assert capabilities(status) == capabilities(node.sh("cat /proc/self/status"))
    assert [fields(status)[name] for name in ("swapon", "NoNewPrivs", "id")] == ["EPERM", "0", "0"]


def test_a_dropped_capability_is_in_no_set_and_no_setuid_program_brings_it_back(node):
    shutil.copy("/bin/cat", node.path("/srv/cat"))
    node.path("/srv/cat").chmod(0o4755)
    toml = "security.drop_capabilities = ['net_raw', 'CAP_SETPCAP', 'SYS_ADMIN']"
    tenant = node.tenant("acme", toml)
    inheriting = ["setpriv", "--inh-caps", "+net_raw", "--ambient-caps", "+net_raw"]
    node.spawn(*inheriting, "ranchshim", "run", "-c", tenant.file, "--", "sh", "-c", "echo up; sleep 1000").wait_output(
        "up\n"
    )
    left = capabilities(node.sh("cat /proc/self/status"))["CapBnd"] & ~(NET_RAW | SETPCAP | SYS_ADMIN)
    expected = {"CapInh": 0, "CapPrm": left, "CapEff": left, "CapBnd": left, "CapAmb": 0}
    for reader in ("cat /proc/1/status", "cat /proc/2/status", f"{AS_NOBODY} /srv/cat /proc/self/status"):
        assert capabilities(tenant.sh(reader)) == expected


@pytest.mark.heavy
def test_with_all_dropped_the_workload_has_none(node):
    status = output_of(node, "security.drop_capabilities = ['ALL']", "cat /proc/self/status")
    assert set(capabilities(status).values()) == {0}


@pytest.mark.heavy
def test_without_cap_kill_a_workload_of_another_user_still_gets_its_signals(node):
    script = f"exec {AS_NOBODY} sh -c 'trap \"exit 7\" TERM; echo up; sleep 1000 & wait'"
    tenant = node.tenant("acme", "security.drop_capabilities = ['KILL']", script).start()
    tenant.launcher.wait_output("up\n")
    assert capabilities(tenant.sh("cat /proc/self/status"))["CapPrm"] & KILL == 0
    assert tenant.stop() == 7


@pytest.mark.heavy
def test_a_misspelt_capability_is_refused_with_its_line_and_the_nearest_name(node):
    tenant = node.tenant("acme", "security.drop_capabilities = ['SYS_TIEM']").start()
    assert tenant.wait() == 125
    assert "acme.toml:2" in tenant.output and "did you mean CAP_SYS_TIME?" in tenant.output
