"""A certificate for 127.0.0.1, because `SnowflakeHook` has no way to ask for plain HTTP."""

from __future__ import annotations

import atexit
import hashlib
import ipaddress
import os
import secrets
import shutil
import ssl
import tempfile
import threading
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import cache
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from airflow_dq_provider.sandbox.errors import SandboxError

_lock = threading.Lock()


@dataclass(frozen=True)
class _Identity:
    context: ssl.SSLContext
    certificate: bytes
    folder: Path


def server_context() -> ssl.SSLContext:
    with _lock:
        return _identity().context


def ca_bundle() -> Path:
    """Return a file of the certificates trusted so far plus ours, as `REQUESTS_CA_BUNDLE` replaces the trust store."""
    with _lock:
        identity = _identity()
        trusted = _trusted_certificates()
        if identity.certificate not in trusted:
            trusted += b"\n" + identity.certificate
        path = identity.folder / f"ca-{hashlib.sha256(trusted).hexdigest()[:12]}.pem"
        if not path.exists():
            path.write_bytes(trusted)
        return path


def _trusted_certificates() -> bytes:
    import certifi

    store = Path(os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE") or certifi.where())
    if not store.exists():
        # Typically the bundle of an earlier sandbox, whose variables are still exported.
        store = Path(certifi.where())
    try:
        files = sorted(store.glob("*.[0-9]")) if store.is_dir() else [store]
        return b"\n".join(file.read_bytes() for file in files if file.is_file())
    except OSError as error:
        raise SandboxError(f"Cannot read the trusted certificates in {store}: {error.strerror}.") from None


@cache
def _identity() -> _Identity:
    key = ec.generate_private_key(ec.SECP256R1())
    certificate = _self_signed(key).public_bytes(serialization.Encoding.PEM)
    folder = Path(tempfile.mkdtemp(prefix="airflow-dq-sandbox-"))
    atexit.register(_remove, folder, os.getpid())

    # `ssl` reads keys only from files. The key is on disk, in a private folder, just long enough for that.
    chain = folder / "server.pem"
    encoding, layout = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    chain.write_bytes(key.private_bytes(encoding, layout, serialization.NoEncryption()) + certificate)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(chain)
    chain.unlink()
    return _Identity(context, certificate, folder)


def _self_signed(key: ec.EllipticCurvePrivateKey) -> x509.Certificate:
    # OpenSSL finds certificates by subject, so two sandboxes in one bundle must not share one.
    name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, f"airflow-dq sandbox {secrets.token_hex(4)}")])
    return (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        # Fixed dates keep the certificate valid in tests that move the clock.
        .not_valid_before(datetime(2000, 1, 1, tzinfo=timezone.utc))
        .not_valid_after(datetime(2200, 1, 1, tzinfo=timezone.utc))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False)
        # Not an authority: trusting it vouches for 127.0.0.1 and nothing else.
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), False)
        .sign(key, hashes.SHA256())
    )


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # A forked child inherits the exit handler.
        shutil.rmtree(folder, ignore_errors=True)
