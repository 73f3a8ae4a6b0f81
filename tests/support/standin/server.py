"""The control plane: API server, controller manager and scheduler."""

import ipaddress
import secrets
import urllib.error
from pathlib import Path

from . import credentials, datastore, layout
from .api import Api
from .credentials import CA_CERTIFICATE, SERVICE_ACCOUNT_KEY
from .layout import SERVER, Fatal, kubernetes_program, write
from .processes import Processes
from .settings import Settings

LOCAL_URL = f"https://127.0.0.1:{layout.API_PORT}"
ENDPOINTS = "/api/v1/namespaces/default/endpoints/kubernetes"


def service_range(settings: Settings) -> ipaddress.IPv4Network:
    return ipaddress.IPv4Network(settings.one("service-cidr", "10.43.0.0/16"))


def cluster_range(settings: Settings) -> ipaddress.IPv4Network:
    return ipaddress.IPv4Network(settings.one("cluster-cidr", "10.42.0.0/16"))


def check_own_settings(settings: Settings) -> None:
    """Settings that k3s acts on itself. No upstream part judges them, so only their form is."""
    mode = settings.one("egress-selector-mode", "agent")
    if mode not in ("agent", "cluster", "pod", "disabled"):
        raise Fatal(f"invalid egress-selector-mode {mode}")
    if len(settings.one("etcd-snapshot-schedule-cron", "0 */12 * * *").split()) != 5:
        raise Fatal("etcd-snapshot-schedule-cron needs five fields")


def join_token(settings: Settings) -> str:
    path = SERVER / "token"
    if not path.exists():
        write(path, settings.one("token", secrets.token_hex(16)))
    return path.read_text()


def start_api_server(processes: Processes, settings: Settings, token: str) -> None:
    advertised = settings.one("advertise-address", layout.own_address())
    hosts = ["kubernetes", "localhost", "127.0.0.1", layout.own_address(), advertised]
    hosts += [str(service_range(settings)[1]), *settings.all("tls-san")]
    certificate, key = credentials.issue("serving-kube-apiserver", "/CN=kube-apiserver", hosts)
    defaults: dict[str, object] = {
        "advertise-address": advertised,
        "allow-privileged": "true",
        "anonymous-auth": "false",
        "authorization-mode": "RBAC",
        "client-ca-file": CA_CERTIFICATE,
        "disable-admission-plugins": "ServiceAccount",
        "etcd-servers": datastore.CLIENT_URL,
        "kubelet-preferred-address-types": "InternalIP",
        "secure-port": layout.API_PORT,
        "service-account-issuer": "https://kubernetes.default.svc",
        "service-account-key-file": SERVICE_ACCOUNT_KEY,
        "service-account-signing-key-file": SERVICE_ACCOUNT_KEY,
        "service-cluster-ip-range": service_range(settings),
        "tls-cert-file": certificate,
        "tls-private-key-file": key,
        "token-auth-file": write(SERVER / "cred/passwd", f"{token},node,node,system:masters\n"),
    }
    if settings.all("advertise-port"):
        defaults["endpoint-reconciler-type"] = "none"
    flags = settings.flags("kube-apiserver-arg", defaults)
    processes.start([kubernetes_program("kube-apiserver"), *flags])


def advertise(api: Api, settings: Settings) -> bool:
    """Upstream has no advertise-port, so the stand-in writes the endpoint that k3s would."""
    subset = {
        "addresses": [{"ip": settings.one("advertise-address", layout.own_address())}],
        "ports": [{"name": "https", "port": int(settings.one("advertise-port"))}],
    }
    endpoints = {"metadata": {"name": "kubernetes"}, "subsets": [subset]}
    try:
        api.request(ENDPOINTS, "PUT", endpoints)
    except urllib.error.HTTPError as error:
        if error.code == 422:
            raise Fatal(f"cannot advertise: {error.read().decode()}") from error
        raise
    return True


def start_controllers(processes: Processes, settings: Settings, kubeconfig: Path) -> None:
    common: dict[str, object] = {"kubeconfig": kubeconfig, "secure-port": 0}
    manager = common | {
        "flex-volume-plugin-dir": layout.VOLUME_PLUGINS,
        "root-ca-file": CA_CERTIFICATE,
        "service-account-private-key-file": SERVICE_ACCOUNT_KEY,
    }
    for name, defaults in (("kube-controller-manager", manager), ("kube-scheduler", common)):
        processes.start([kubernetes_program(name), *settings.flags(f"{name}-arg", defaults)])


def write_admin_kubeconfig() -> Path:
    certificate, key = credentials.issue("client-admin", "/O=system:masters/CN=system:admin", [])
    user = {
        "client-certificate-data": credentials.encoded(certificate),
        "client-key-data": credentials.encoded(key),
    }
    return credentials.write_kubeconfig(layout.ADMIN_KUBECONFIG, LOCAL_URL, CA_CERTIFICATE, user)


def start(processes: Processes, settings: Settings) -> Api:
    check_own_settings(settings)
    credentials.ensure_authority()
    datastore.start(processes)
    api = Api(LOCAL_URL, join_token(settings), CA_CERTIFICATE)
    start_api_server(processes, settings, api.token)
    processes.wait_until(lambda: api.request("/readyz"))
    if settings.all("advertise-port"):
        processes.wait_until(lambda: advertise(api, settings))
    start_controllers(processes, settings, write_admin_kubeconfig())
    return api
