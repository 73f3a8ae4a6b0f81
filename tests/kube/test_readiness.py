"""The rancher profile's health check, with a web server and the stand-in for k3s started apart."""

from support import kube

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
