"""Who may do what, and the certificate that keeps their passwords off the wire."""

import hmac
import os
import socket
from collections.abc import Sequence
from ipaddress import ip_address
from pathlib import Path

from flawmap._files import write_whole
from flawmap.records.station import RIGHTS, Right, User

APPLICATION = "urn:flawmap:station"
_DAYS = 3650


def identify(users: Sequence[User], name: str, password: str) -> User | None:
    given = f"{name}:{password}".encode(errors="replace")
    fitting = [
        user for user in users if hmac.compare_digest(given, f"{user.name}:{user.password.get_secret_value()}".encode())
    ]
    return fitting[0] if fitting else None


def allows(held: Right, needed: Right) -> bool:
    return RIGHTS.index(held) >= RIGHTS.index(needed)


def own_certificate(folder: Path, host: str) -> tuple[Path, Path]:
    """A self-signed certificate and its key, both PEM, made on first use."""
    from asyncua.crypto import cert_gen
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import Encoding
    from cryptography.x509.oid import ExtendedKeyUsageOID

    certificate, key_file = folder / "certificate.pem", folder / "key.pem"
    if not certificate.exists():
        names: list[x509.GeneralName] = [x509.UniformResourceIdentifier(APPLICATION)]
        for name in dict.fromkeys((socket.gethostname(), "localhost", "127.0.0.1", host)):
            try:
                names.append(x509.IPAddress(ip_address(name)))
            except ValueError:
                names.append(x509.DNSName(name.encode("idna").decode()))
        key, uses = cert_gen.generate_private_key(), [ExtendedKeyUsageOID.SERVER_AUTH]
        made = cert_gen.generate_self_signed_app_certificate(key, "flawmap station", {}, names, uses, _DAYS)
        with open(key_file, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(cert_gen.dump_private_key_as_pem(key))
        write_whole(certificate, made.public_bytes(Encoding.PEM))
    return certificate, key_file
