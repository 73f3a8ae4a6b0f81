"""How a Kubernetes tenant stops, fails and restarts. The workloads are scripts that behave as k3s does."""

import socket

import pytest

from support.profiles import install_program, scripted_tenant
from support.supervision import wait_state
from support.waiting import wait_for

pytestmark = pytest.mark.heavy

DATA = "/var/lib/ranchshim/acme"
LONG_TIMEOUT = "lifecycle.stop_timeout = '1h'\n"
# A shim that outlives TERM, a pause container that cannot be sent one, and a pod that needs its time.
NODE_WITH_A_POD = """
cp /bin/sleep /run/containerd-shim-runc-v2
(trap '' TERM; exec /run/containerd-shim-runc-v2 infinity) &
unshare --pid sh -c 'sleep infinity &'
setsid sh -c 'trap "touch /var/lib/rancher/told; sleep 3; touch /var/lib/rancher/done; exit" TERM
    touch /run/pod; while :; do sleep 0.1; done' &
until [ -e /run/pod ] && pidof -q containerd-shim-runc-v2 sleep; do sleep 0.05; done
"""
SHUTDOWN = (
    'time="2026" level=error msg="Shutdown request received: \\"kubelet exited: Failed to start ContainerManager\\""'
)


@pytest.mark.parametrize("profile", ["k3s", "rancher"])
def test_a_stop_gives_pods_their_time_waits_for_no_shim_and_exits_0(node, profile):
    script = f"{NODE_WITH_A_POD}trap 'exit 1' TERM; echo running; while :; do sleep 0.1; done"
    tenant = scripted_tenant(node, profile, script, LONG_TIMEOUT).start()
    tenant.launcher.wait_output("running")
    assert tenant.stop() == 0
    assert node.path(f"{DATA}/done").exists()
    assert "killing what is left" not in tenant.output
    assert tenant.status()["last_exit"]["cause"] == "stopped"


def test_a_stop_that_runs_out_of_time_is_no_success(node):
    script = "trap '' TERM; echo running; exec sleep infinity"
    tenant = scripted_tenant(node, "k3s", script, "lifecycle.stop_timeout = '1s'").start()
    tenant.launcher.wait_output("running")
    assert tenant.stop() == 137


def test_after_a_crash_pods_get_term_but_are_not_waited_for(node):
    tenant = scripted_tenant(node, "k3s", NODE_WITH_A_POD.replace("sleep 3", "sleep 999") + "exit 255", LONG_TIMEOUT)
    assert tenant.start().wait() == 255
    assert node.path(f"{DATA}/told").exists()


def test_a_server_that_exits_0_unasked_has_failed_and_run_passes_the_0_on(node):
    tenant = scripted_tenant(node, "k3s", f"echo '{SHUTDOWN}' >&2")
    assert tenant.start().wait() == 0
    last = tenant.status()["last_exit"]
    assert last["failed"] and "nobody had asked" in last["detail"]
    assert f"kubelet cannot set up its cgroups: its stderr says: {SHUTDOWN}" in last["detail"]

    tenant.start("--set", "lifecycle.restart=on-failure")
    wait_for(lambda: tenant.output.count("started at") >= 2, "a restart")
    assert "the last run ended badly" in tenant.output


def test_under_systemd_the_launcher_restarts_what_systemd_would_take_for_a_success(node):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(node.path("/run/notify")))
        script = "[ -e /var/lib/rancher/ran ] && exit 3; touch /var/lib/rancher/ran"
        tenant = scripted_tenant(node, "k3s", script).start(env={"NOTIFY_SOCKET": "/run/notify"})
        systemd.settimeout(60)
        while b"STOPPING" not in systemd.recv(4096):
            pass
        assert tenant.wait() == 3


@pytest.mark.parametrize(
    "arguments", [["server", "--cluster-reset"], ["etcd-snapshot", "save"], ["server", "--help"], ["kubectl", "server"]]
)
def test_a_command_that_does_one_thing_has_not_failed_by_exiting_0(node, arguments):
    install_program(node, "k3s", "true")
    tenant = node.tenant("acme", "lifecycle.restart = 'on-failure'", ["k3s", *arguments])
    assert tenant.start().wait() == 0
    assert not tenant.status()["last_exit"]["failed"]


def test_a_start_that_hangs_is_reported_while_it_lasts(node):
    line = 'level=info msg="Failed to test data store connection: this server is a not a member of the etcd cluster"'
    install_program(node, "k3s", f"while :; do echo '{line}'; sleep 1; done")
    tenant = node.tenant("acme", command=["k3s", "server"]).start()
    wait_state(tenant, "starting")
    waiting = wait_for(lambda: tenant.status()["waiting"], "a report")
    assert "/readyz: cannot read" in waiting["detail"] or "/readyz: cannot connect" in waiting["detail"]
    assert f"not an etcd member: its stdout says: {line}" in waiting["detail"]
    assert waiting["detail"] in tenant.output and waiting["remedy"]


def test_the_answer_to_our_own_signal_is_not_taken_for_the_cause(node):
    script = """trap 'echo "2026/01/02 [FATAL] leaderelection lost"; exit 1' TERM
        echo 'E0102 03:04:05.6 1 a.go:1] the real trouble'; while :; do sleep 0.1; done"""
    install_program(node, "entrypoint.sh", script)
    tenant = node.tenant("acme", "health.start_timeout = '3s'", ["entrypoint.sh"]).start()
    assert tenant.wait() == 1
    assert tenant.status()["last_exit"]["detail"].endswith("the real trouble")
