"""The flag of a cluster reset that was cut short, which fails every later reset."""

import pytest

from support.profiles import idle_tenant, install_program
from support.supervision import wait_state

pytestmark = pytest.mark.heavy

FLAG = "/var/lib/ranchshim/acme/k3s/server/db/reset-flag"
# As Rancher 2.6.3 and k3s treat the flag.
RESET = """
mkdir -p k3s/server/db
[ ! -e k3s/server/db/reset-flag ] || exit 7
touch k3s/server/db/reset-flag
echo resetting
{then}
"""
CHECKED = ("--set", "health.check=tcp://127.0.0.1:80")
USERS_RESET = ("--", "k3s", "server", "--cluster-reset")


def resetting(node, then="exec sleep 1000", profile="rancher", toml=""):
    tenant = idle_tenant(node, profile, f"workdir = '/var/lib/rancher'\n{toml}")
    install_program(node, "entrypoint.sh" if profile == "rancher" else profile, RESET.format(then=then))
    return tenant


@pytest.mark.parametrize("flags", [CHECKED, ()], ids=["checked", "unchecked"])
def test_the_start_after_a_killed_launcher_removes_its_flag(node, flags):
    tenant = resetting(node)
    tenant.start(*flags).launcher.wait_output("resetting")
    tenant.kill()
    assert node.path(FLAG).exists()

    tenant.start(*flags).launcher.wait_output("resetting")

    assert "removed the reset-flag" in tenant.output and "will fail" not in tenant.output


def test_a_reset_that_is_killed_does_not_fail_the_same_launchers_next_run(node):
    then = "[ -e killed ] || { touch killed; kill -9 $$; }; rm k3s/server/db/reset-flag; exec busybox httpd -f -p 80"
    tenant = resetting(node, then, toml="lifecycle.restart = 'on-failure'").start(*CHECKED)
    assert wait_state(tenant, "ready", restarts=1)["last_exit"]["status"] == 137


def test_a_flag_that_comes_after_a_run_was_ready_is_left_alone(node):
    tenant = resetting(node, "rm k3s/server/db/reset-flag; exec busybox httpd -f -p 80")
    tenant.start(*CHECKED).wait_ready().kill()
    node.write(FLAG, "")
    assert tenant.start(*CHECKED).wait() == 7
    assert node.path(FLAG).exists()


def test_a_flag_from_before_is_explained_and_left_alone(node):
    node.write(FLAG, "")
    tenant = resetting(node)
    assert f"rm {FLAG}" in node.run("ranchshim", "check", tenant.file).stdout
    for _ in range(2):
        assert tenant.start(*CHECKED).wait() == 7
        assert f"rm {FLAG}" in tenant.output


def test_a_users_own_reset_keeps_its_flag_only_if_it_finished(node):
    tenant = resetting(node, profile="k3s")
    tenant.start(*USERS_RESET).launcher.wait_output("resetting")
    tenant.stop()
    assert resetting(node, "exit 0", "k3s").start(*USERS_RESET).wait() == 0
    assert tenant.start(*USERS_RESET).wait() == 7
