"""Certificates and kubeconfig files, under k3s's file names."""

import base64
import ipaddress
import subprocess
from pathlib import Path

import yaml

from .layout import TLS, kubernetes_minor, write

CA_CERTIFICATE = TLS / "server-ca.crt"
CA_KEY = TLS / "server-ca.key"
SERVICE_ACCOUNT_KEY = TLS / "service.key"


def openssl(*arguments: object) -> None:
    subprocess.run(["openssl", *map(str, arguments)], check=True, capture_output=True)


def ensure_key(path: Path) -> Path:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        openssl("ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", path)
    return path


def ensure_authority() -> None:
    ensure_key(SERVICE_ACCOUNT_KEY)
    if kubernetes_minor() >= 19:
        (TLS / "etcd").mkdir(exist_ok=True)
    if not CA_CERTIFICATE.exists():
        openssl(
            *("req", "-x509", "-days", 3650, "-subj", "/CN=stand-in-ca"),
            *("-key", ensure_key(CA_KEY), "-out", CA_CERTIFICATE),
        )


def alternative_name(name: str) -> str:
    try:
        return f"IP:{ipaddress.ip_address(name)}"
    except ValueError:
        return f"DNS:{name}"


def issue(name: str, subject: str, hosts: list[str]) -> tuple[Path, Path]:
    """Signs NAME.crt afresh, and returns it with its key."""
    certificate, key = TLS / f"{name}.crt", ensure_key(TLS / f"{name}.key")
    names = ",".join(map(alternative_name, hosts))
    openssl(
        *("req", "-x509", "-days", 365, "-subj", subject, "-key", key, "-out", certificate),
        *("-CA", CA_CERTIFICATE, "-CAkey", CA_KEY, "-addext", "basicConstraints=CA:FALSE"),
        *(("-addext", f"subjectAltName={names}") if hosts else ()),
    )
    return certificate, key


def encoded(path: Path) -> str:
    return base64.b64encode(path.read_bytes()).decode()


def write_kubeconfig(path: Path, server: str, authority: Path, user: dict[str, str]) -> Path:
    cluster = {"server": server, "certificate-authority-data": encoded(authority)}
    document = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "default", "cluster": cluster}],
        "users": [{"name": "default", "user": user}],
        "contexts": [{"name": "default", "context": {"cluster": "default", "user": "default"}}],
        "current-context": "default",
        "preferences": {},
    }
    return write(path, yaml.safe_dump(document))
