"""The profiles' health checks. For Rancher, a web server and the stand-in for k3s are started apart."""

from support import kube, places

RANCHER = 'profile = "rancher"\nnetwork.publish.api = 6443'
SERVE_HEALTHZ = "mkdir /run/www; echo ok >/run/www/healthz; busybox httpd -p 80 -h /run/www"


def test_rancher_is_not_ready_with_an_api_server_alone(node):
    instance = kube.Instance(node, "acme", kube.NEW, RANCHER, ["k3s", "server", "--disable-agent"])
    instance.start("--log-level=debug").wait_for_api()
    instance.tenant.launcher.wait_output("not ready: http://127.0.0.1:80/healthz")
    assert instance.tenant.status()["state"] == "starting"
    instance.tenant.sh(SERVE_HEALTHZ)
    instance.tenant.wait_ready()


def test_rancher_is_not_ready_with_its_healthz_alone(node):
    script = f"{SERVE_HEALTHZ}; until [ -e /run/go ]; do sleep 0.1; done; exec k3s server --disable-agent"
    instance = kube.Instance(node, "acme", kube.NEW, RANCHER, ["sh", "-ec", script]).start("--log-level=debug")
    healthz = ("curl", "--silent", f"http://{node.address}/healthz")
    instance.wait_for(lambda: node.outside.run(*healthz, check=False).stdout == "ok\n", "/healthz")
    instance.tenant.launcher.wait_output("not ready: https://127.0.0.1:6443/readyz")
    assert instance.tenant.status()["state"] == "starting"
    instance.tenant.sh("touch /run/go")
    instance.tenant.wait_ready(kube.PATIENCE)


def test_k3s_is_ready_only_with_a_kubeconfig_a_service_account_and_a_node(node):
    hold_kubelet = '#!/bin/sh\nuntil [ -e /run/go ]; do sleep 0.1; done\nexec {} "$@"\n'
    node.write("/usr/local/bin/ctr", hold_kubelet.format(f"{places.NODE_DEBIAN}/usr/bin/ctr"), 0o755)
    instance = kube.Instance(node, "acme", kube.NEW).start("--log-level=debug")
    instance.tenant.launcher.wait_output("there is no Node yet", kube.PATIENCE)
    assert instance.tenant.status()["state"] == "starting"
    instance.tenant.sh("touch /run/go")
    instance.tenant.wait_ready(kube.PATIENCE)
    instance.wait_for_api()
    assert instance.names("nodes") == ["acme"] and instance.names("serviceaccounts") == ["default"]


def test_once_rancher_is_ready_its_audited_path_is_left_alone(node):
    script = f"{SERVE_HEALTHZ} -f -vv & exec k3s server --disable-agent"
    toml = f"{RANCHER}\nhealth.period = '200ms'"
    instance = kube.Instance(node, "acme", kube.NEW, toml, ["sh", "-ec", script]).start()
    instance.tenant.wait_ready(kube.PATIENCE)
    instance.wait_for(lambda: instance.tenant.output.count("url:/\n") >= 3, "later checks")
    assert instance.tenant.output.count("url:/healthz") == 1
    assert "health check failed" not in instance.tenant.output
