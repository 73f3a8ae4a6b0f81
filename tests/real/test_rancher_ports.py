"""How clients reach a real Rancher: by its redirect, and in a pod that the patch and the chart have set up."""

import json

from support import kube
from support.real.programs import environment_of
from support.real.rancher import PASSWORD, PATIENCE, Rancher
from support.shipped import Release, patched_container
from support.waiting import wait_for

INGRESS = {"ingress": {"enabled": True, "host": "acme.example.com", "tlsSecret": "tls"}}


def test_a_redirect_from_an_automatic_range_arrives_and_one_from_elsewhere_is_foretold(node, rancher):
    flags = ["--set=network.port_range=auto", "--set=network.publish.plain={port=80,host_port=8080}"]
    server = Rancher(node, rancher).start(*flags, "--set=network.publish.http=80")
    server.process.wait_output("redirects http on port 8080 to port 8443")
    ports = {port["name"]: port["host_port"] for port in wait_for(lambda: ports_of(server))}
    assert ports["https"] % 1000 == 443
    address = server.container.address

    def curl(port, *options):
        url = f"http://{address}:{port}/v3-public"
        return node.run("curl", "-sko/dev/null", *options, url, check=False).stdout

    wait_for(lambda: curl(ports["http"], "-w%{http_code}") == "302", "Rancher to listen", PATIENCE)
    assert curl(8080, "-w%{redirect_url}") == f"https://{address}:8443/v3-public"
    arrived = f"200 https://{address}:{ports['https']}/v3-public"
    wait_for(lambda: curl(ports["http"], "-L", "-w%{http_code} %{url_effective}") == arrived, arrived, kube.PATIENCE)


def ports_of(server):
    return json.loads(server.container.run("ranchshim", "status", "--json", check=False).stdout or "{}").get("ports")


def test_the_patched_pod_turns_ready_its_sidecar_saves_etcd_and_the_charts_arguments_hide_the_authority(node, rancher):
    container = patched_container({})
    _, *arguments = Release("acme", INGRESS).pod["spec"]["containers"][0]["args"]
    server = Rancher(node, rancher)
    pod = server.container
    environment = environment_of(rancher.path) | {"CATTLE_BOOTSTRAP_PASSWORD": PASSWORD}
    pod.boot("ranchshim", *container["command"][1:], *arguments, cwd="/var/lib/rancher", env=environment)

    def passes(probe):
        request = container[probe]["httpGet"]
        return node.run("curl", "-sf", f"{pod.address}:{request['port']}{request['path']}", check=False).returncode == 0

    wait_for(lambda: passes("livenessProbe"), "the launcher")
    assert not passes("readinessProbe")
    wait_for(lambda: passes("readinessProbe"), "Rancher to be ready", PATIENCE)

    tls = "/srv/acme/k3s/server/tls/etcd"
    client = ["--endpoints=http://127.0.0.1:2379"]
    if rancher.version >= (2, 6):
        client = ["--endpoints=https://127.0.0.1:2379", f"--cacert={tls}/server-ca.crt"]
        client += [f"--cert={tls}/client.crt", f"--key={tls}/client.key"]
    node.run("etcdctl", *client, "snapshot", "save", "/srv/snapshot.db", network=pod.network)
    assert b"cattle-system" in node.path("/srv/snapshot.db").read_bytes()

    status, body = server.request("GET", "/v3/settings/cacerts", token=server.login())
    assert (status, json.loads(body)["value"]) == (200, "")
