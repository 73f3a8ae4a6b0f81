"""`certs`, and what the launcher says of certificates."""

import base64
import datetime
import json
import re

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from support.backups import DATA, stopped_tenant
from support.canary import Canary
from support.waiting import wait_for

pytestmark = pytest.mark.heavy

TLS = "k3s/server/tls"
KEY = ec.generate_private_key(ec.SECP256R1())
KEY_PEM = KEY.private_bytes(
    serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
).decode()


def name_of(text):
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])


def certificate(subject, days=300, valid_in=-400, authority=False):
    """Has `days` and a half left."""
    now = datetime.datetime.utcnow()
    start, end = now + datetime.timedelta(valid_in), now + datetime.timedelta(days + 0.5)
    builder = x509.CertificateBuilder(name_of("the-ca"), name_of(subject), KEY.public_key(), 1, start, end)
    signed = builder.add_extension(x509.BasicConstraints(authority, None), True).sign(KEY, hashes.SHA256())
    return signed.public_bytes(serialization.Encoding.PEM).decode()


def secret(pem):
    encoded = {"tls.crt": pem, "tls.key": KEY_PEM}
    return json.dumps({"data": {name: base64.b64encode(text.encode()).decode() for name, text in encoded.items()}})


def certs(node, files=(), status=0):
    """Returns the JSON report and the table, having checked that neither holds the key."""
    for name, text in dict(files).items():
        node.write(f"{DATA}/{name}", text)
    results = [node.run("ranchshim", "certs", *flags, check=False) for flags in (["--json"], [])]
    for result in results:
        assert result.returncode == status, result
        for piece in (KEY_PEM.split("\n")[2], base64.b64encode(KEY_PEM.encode()).decode()[80:120]):
            assert piece not in result.stdout + result.stderr
    return json.loads(results[0].stdout), results[1].stdout


def test_every_certificate_in_every_profiles_places_is_listed(node):
    stopped_tenant(node)
    assert certs(node)[0] == []
    files = {
        f"{TLS}/chain.crt": certificate("leaf", 30) + certificate("ca", 20000, authority=True),
        f"{TLS}/both.pem": (KEY_PEM + certificate("beside-a-key")).replace("\n", "\r\n"),
        f"{TLS}/only-a-key.pem": KEY_PEM,
        f"{TLS}/chain.key": KEY_PEM,
        f"{TLS}/etcd/peer.crt": certificate("etcd"),
        f"{TLS}/dynamic-cert.json": secret(certificate("dynamic")),
        "k3s/agent/client-kubelet.crt": certificate("kubelet"),
        "rke2/server/tls/server-ca.crt": certificate("rke2"),
    }
    node.write("/tmp/der.pem", certificate("der"))
    node.sh(f"mkdir -p {DATA}/rke2/agent; openssl x509 -in /tmp/der.pem -outform DER -out {DATA}/rke2/agent/der.crt")
    report, table = certs(node, files)
    others = {f"CN={name}": 300 for name in ("beside-a-key", "etcd", "dynamic", "kubelet", "rke2", "der")}
    assert {each["subject"]: each["days_left"] for each in report} == {"CN=leaf": 30, "CN=ca": 20000, **others}
    assert len(report) == 8 and {(each["issuer"], each["state"]) for each in report} == {("CN=the-ca", "ok")}
    assert re.search(rf"^ok +30 +{TLS}/chain.crt +CN=leaf +CN=the-ca$", table, re.M)


def test_every_subfolder_of_tls_is_searched_once_and_no_image_beneath_agent(node):
    stopped_tenant(node, f"mkdir -p {TLS}; ln -s . {TLS}/loop")
    found = [
        f"{TLS}/etcd/peer.crt",
        f"{TLS}/kube-scheduler/kube-scheduler.crt",
        f"{TLS}/temporary-certs/deeper/loopback.crt",
        "rke2/server/tls/kube-controller-manager/kube-controller-manager.crt",
    ]
    files = dict.fromkeys([*found, "k3s/agent/containerd/layer/ca.crt"], certificate("old", -3))

    report, _ = certs(node, files, status=1)

    assert sorted(each["file"].removeprefix("/var/lib/rancher/") for each in report) == found


@pytest.mark.parametrize(
    "name, text, state, days, remedy",
    [
        ("a.crt", certificate("a", 29), "expiring", 29, "restart the tenant"),
        ("a.crt", certificate("a", -3), "expired", -3, "restart the tenant"),
        ("a.crt", certificate("a", valid_in=2), "not-yet-valid", 300, "clock"),
        ("a.crt", certificate("a", 5, authority=True), "expiring", 5, "k3s certificate rotate-ca"),
        ("dynamic-cert.json", secret(certificate("a", 5)), "expiring", 5, "kube-system/k3s-serving"),
    ],
    ids=["expiring", "expired", "not-yet-valid", "authority", "dynamic"],
)
def test_a_certificate_that_needs_attention_gives_status_1_and_a_remedy(node, name, text, state, days, remedy):
    stopped_tenant(node)
    (found,), table = certs(node, {f"{TLS}/{name}": text}, status=1)
    assert (found["file"], found["state"], found["days_left"]) == (f"/var/lib/rancher/{TLS}/{name}", state, days)
    assert remedy in found["remedy"] and remedy in table


def test_damaged_files_are_reported_and_the_rest_still_are(node):
    stopped_tenant(node, f"mkdir -p {TLS}/folder.crt; cd {TLS}; mkfifo fifo.crt; ln -s loop.crt loop.crt")
    damaged = {
        f"{TLS}/empty.crt": "",
        f"{TLS}/text.crt": "not a certificate",
        f"{TLS}/huge.crt": "x" * (2 << 20),
        f"{TLS}/middle.crt": certificate("before") + certificate("cut")[:200] + "\n" + certificate("after"),
        f"{TLS}/dynamic-cert.json": secret(certificate("cut"))[:-10],
        "rke2/server/tls/dynamic-cert.json": "[" * 100_000 + "]" * 100_000,
        "k3s/agent": "a file where a folder belongs",
    }
    report, _ = certs(node, {**damaged, f"{TLS}/z.crt": certificate("last")}, status=1)
    assert [each["subject"] for each in report if each["state"] == "ok"] == ["CN=before", "CN=after", "CN=last"]
    assert {each["file"].removeprefix("/var/lib/rancher/") for each in report if each["state"] == "unreadable"} == {
        *damaged,
        *(f"{TLS}/{name}.crt" for name in ("folder", "fifo", "loop")),
    }


def test_a_running_tenants_mounted_certificates_are_listed_through_a_secrets_links(node):
    node.sysctl("net.ipv4.ip_forward", 1)
    node.write("/srv/tls/..2024/cert.pem", certificate("own", 3))
    node.write("/srv/tls/key.pem", KEY_PEM)
    node.sh("cd /srv/tls; ln -s ..2024 ..data; ln -s ..data/cert.pem cert.pem")
    node.tenant("acme", "storage.mounts = [{ source = '/srv/tls', target = '/etc/rancher/ssl' }]").start().wait_ready()
    report, _ = certs(node, {f"{TLS}/a.crt": certificate("a")}, status=1)
    assert [each["subject"] for each in report] == ["CN=own", "CN=a"] and "replace it" in report[0]["remedy"]


def test_a_symlink_is_followed_as_the_tenant_would_but_never_out_of_its_data(node):
    stopped_tenant(node, f"mkdir -p {TLS} moved; ln -s /var/lib/rancher/moved k3s/agent")
    node.write(f"{DATA}/moved/a.crt", certificate("inside"))
    for name in ("a.crt", "dynamic-cert.json"):
        node.write(f"/srv/canary/{name}", certificate("outside"))
    links = {
        f"{TLS}/a.crt": "/srv/canary/a.crt",
        f"{TLS}/dynamic-cert.json": "../" * 10 + "srv/canary/dynamic-cert.json",
        **dict.fromkeys([f"{TLS}/etcd", TLS, "k3s/server", "rke2"], "/srv/canary"),
        ".ranchshim/private/etc/rancher/ssl": "/srv/canary",
    }
    with Canary(node.path("/srv/canary")):
        for link, target in links.items():
            node.sh(f"cd {DATA}; test ! -e {link} || mv {link} {link}.real; ln -s {target} {link}")
            report, _ = certs(node, status=1)
            assert [each["subject"] for each in report if each["subject"]] == ["CN=inside"]
            assert all("symlink" in each["problem"] for each in report if not each["subject"])
            node.sh(f"cd {DATA}; rm {link}; test ! -e {link}.real || mv {link}.real {link}")


HOSTILE = '\x1b[2J\x9b\u202e"}\nranchshim: forged'


def assert_is_text(output):
    assert "forged" in output and not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]|^ranchshim: forged", output, re.M)


def test_names_stay_text_in_the_table_and_in_json(node):
    stopped_tenant(node)
    (found,), table = certs(node, {f"{TLS}/{HOSTILE}.crt": certificate(HOSTILE, 1)}, status=1)
    assert_is_text(table)
    assert found["subject"] == r"CN=\1B[2J\C2\9B\E2\80\AE\"}\0Aranchshim: forged"
    assert found["file"].endswith(f"/{HOSTILE}.crt")


def test_no_command_reads_an_openssl_configuration(node):
    stopped_tenant(node)
    node.write(f"{DATA}/{TLS}/a.crt", certificate("a", 1))
    node.write("/srv/canary/openssl.cnf", "")
    environment = {"OPENSSL_CONF": "/srv/canary/openssl.cnf"}
    with Canary(node.path("/srv/canary")):
        node.sh("! ranchshim certs; ranchshim backup --to - | ranchshim restore copy --from -", env=environment)
        node.tenant("acme").start(env=environment).launcher.wait_output("a.crt")


def expiry_metric(node):
    with node.connect("127.0.0.1", 9465) as connection:
        connection.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
        page = connection.makefile().read()
    assert "ranchshim_" in page and "forged" not in page
    found = re.search(r"^ranchshim_certificate_expiry_timestamp_seconds\S* (\S+)$", page, re.M)
    return found and float(found[1])


def test_a_start_warns_of_the_worst_certificate_and_metrics_has_the_soonest_expiry(node):
    stopped_tenant(node)
    soonest = certificate(HOSTILE, 7)
    certs(node, {f"{TLS}/a.crt": certificate("a", 20), f"{TLS}/{HOSTILE}.crt": soonest, f"{TLS}/z.crt": ""}, status=1)
    tenant = node.tenant("acme", "health.listen = '127.0.0.1:9465'").start().wait_ready()
    tenant.launcher.wait_output("it expires in 7 days")
    assert_is_text(tenant.output)
    expiry = x509.load_pem_x509_certificate(soonest.encode()).not_valid_after.replace(tzinfo=datetime.timezone.utc)
    assert wait_for(lambda: expiry_metric(node), "the metric") == expiry.timestamp()


def test_certificates_that_a_start_makes_are_in_the_metrics_once_it_is_ready_and_bring_no_warning(node):
    node.sysctl("net.ipv4.ip_forward", 1)
    toml = "[health]\nlisten = '127.0.0.1:9465'\ncheck = ['test', '-e', '/var/lib/rancher/ready']"
    tenant = node.tenant("acme", toml, "echo up; exec sleep infinity").start()
    tenant.launcher.wait_output("up\n")
    assert expiry_metric(node) is None
    certs(node, {f"{TLS}/a.crt": certificate("a"), "ready": ""})
    wait_for(lambda: expiry_metric(node), "the metric")
    assert "certificate" not in tenant.output
