"""Rancher redirects http to the port of the same thousand that ends in 443. tests/real follows its redirect."""

import json

import pytest

from support.profiles import idle_tenant

pytestmark = pytest.mark.heavy

AUTO = 'network.port_range = "auto"'
WARNING = "Rancher redirects http"


def rancher(node, toml, name="acme"):
    return idle_tenant(node, "rancher", toml, name).start().wait_ready()


def target_of(tenant):
    return tenant.host_port("http") // 1000 * 1000 + 443


def holds(tenant, port):
    first, last = json.loads(tenant.machine.path(record_of(tenant)).read_text())["port_range"].split("-")
    return int(first) <= port <= int(last)


def record_of(tenant):
    return f"/var/lib/ranchshim/{tenant.name}/.ranchshim/identity.json"


@pytest.mark.parametrize(
    "toml",
    [
        "",
        AUTO,
        AUTO + "\nnetwork.publish = { api = 6443, secure = 443 }",
        'network.port_range = "20440-20499"',
        'network.port_range = "20443-20499"',
        'network.port_range = "20000-20099"\nnetwork.publish.https = { port = 443, host_port = 20443 }',
    ],
)
def test_where_the_ports_allow_it_the_redirect_arrives_at_each_start(node, toml):
    tenant = rancher(node, toml)
    ports = tenant.status()["ports"]

    assert [port["port"] for port in ports if port["host_port"] == target_of(tenant)] == [443]
    tenant.stop()
    assert tenant.start().wait_ready().status()["ports"] == ports
    assert WARNING not in tenant.output


def test_a_second_http_port_gets_a_warning_of_its_own_and_spoils_no_range(node):
    tenant = rancher(node, AUTO + "\nnetwork.publish = { http = 80, plain = { port = 80, host_port = 8080 } }")

    assert tenant.host_port("https") == target_of(tenant)
    assert tenant.output.count(WARNING) == 1 and "on port 8080 to port 8443" in tenant.output


def test_recorded_ports_stay_with_a_warning_whose_remedy_works(node):
    toml = 'network.port_range = "20440-20499"'
    tenant = rancher(node, toml + "\nnetwork.publish.https = { port = 443, host_port = 20441 }")
    tenant.stop()

    tenant = rancher(node, toml)

    assert tenant.host_port("https") == 20441
    assert f"{WARNING} on port 20440 to port 20443, which is not its https port" in tenant.output
    tenant.stop()
    assert rancher(node, 'network.port_range = "21440-21499"').host_port("https") == 21443


def test_without_http_there_is_no_redirect_to_warn_of(node):
    assert WARNING not in rancher(node, 'network.port_range = "20000-20099"\nnetwork.publish.http = false').output


def test_whichever_starts_later_names_the_other_though_they_share_no_file(node):
    acme = rancher(node, 'network.port_range = "20000-20099"')
    assert f"{WARNING} on port 20000 to port 20443, which is not its https port" in acme.output
    globex = node.container(own_network=False).tenant("globex", 'network.port_range = "20400-20499"').start()

    globex.launcher.wait_output('the Rancher of tenant "acme" redirects its http clients to port 20443')

    acme.stop()
    assert 'to port 20443, which belongs to tenant "globex"' in acme.start().wait_ready().output


def test_check_names_the_tenant_that_would_get_the_redirect(node):
    idle_tenant(node, "rancher", 'network.port_range = "20000-20099"')
    node.tenant("globex", 'command = ["true"]\nnetwork.port_range = "20400-20499"')

    result = node.run("ranchshim", "check", "/etc/tenants")

    assert 'to port 20443, which belongs to tenant "globex"' in result.stdout + result.stderr


def test_no_automatic_range_takes_a_port_that_another_rancher_redirects_to(node):
    stopped = rancher(node, 'network.port_range = "20000-20099"', "stopped")
    stopped.stop()

    tenants = [rancher(node, AUTO, f"t{number}") for number in range(10)]

    arriving = [each for each in tenants if each.host_port("https") == target_of(each)]
    assert arriving == tenants[:8]
    for stray in (stopped, *tenants[8:]):
        assert WARNING in stray.output
        assert not any(holds(each, target_of(stray)) for each in tenants)


def test_other_tenants_take_the_ports_that_end_in_443_last(node):
    blocks = set(range(20000, 29990 - 29, 30))
    near_a_target = {first for first in blocks if 412 < first % 1000 < 472}
    for first in blocks - near_a_target - {25010}:
        node.listen("0.0.0.0", first)
    toml = AUTO + "\nnetwork.publish.web = 80"

    ports = [node.tenant(name, toml).start().wait_ready().host_port("web") for name in ("first", "second")]

    assert ports[0] == 25010 and ports[1] in near_a_target
