"""Signing a bundle's manifest with a user's own key: Ed25519, ECDSA or RSA, in PEM or OpenSSH form."""

import getpass
import os
import sys
from pathlib import Path
from typing import Any, TypeAlias

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa

from conformance.data import sha256
from pyimpl import InputError

PASSWORD_SETTING = "RPARITY_KEY_PASSWORD"
PrivateKey: TypeAlias = ed25519.Ed25519PrivateKey | ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey
PublicKey: TypeAlias = ed25519.Ed25519PublicKey | ec.EllipticCurvePublicKey | rsa.RSAPublicKey


def private_key(path: Path) -> PrivateKey:
    """A key's password comes from RPARITY_KEY_PASSWORD, or is asked for at a terminal."""
    content = path.read_bytes()
    load = serialization.load_ssh_private_key if b"OPENSSH" in content else serialization.load_pem_private_key
    try:
        try:
            key = load(content, None)
        except TypeError:
            key = load(content, _password(path).encode())
    except (ValueError, TypeError, UnsupportedAlgorithm) as error:
        raise InputError(f"{path.name} is no private key that can be opened: {error}") from error
    if not isinstance(key, PrivateKey):
        raise InputError(f"{path.name} is a kind of key that cannot sign a bundle. Use Ed25519, ECDSA or RSA.")
    return key


def public_key(content: bytes, name: str) -> PublicKey:
    load = serialization.load_pem_public_key if b"-----BEGIN" in content else serialization.load_ssh_public_key
    try:
        key = load(content)
    except (ValueError, UnsupportedAlgorithm) as error:
        raise InputError(f"{name} is no public key in PEM or OpenSSH form.") from error
    if not isinstance(key, PublicKey):
        raise InputError(f"{name} is a kind of key that signs no bundle.")
    return key


def signature(key: PrivateKey, content: bytes) -> bytes:
    return key.sign(content, *_scheme(key.public_key()))


def is_signed_by(key: PublicKey, content: bytes, signed: bytes) -> bool:
    try:
        key.verify(signed, content, *_scheme(key))
    except InvalidSignature:
        return False
    return True


def as_pem(key: PublicKey) -> bytes:
    return key.public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)


def fingerprint(key: PublicKey) -> str:
    """What sha256sum gives for the key's PEM file."""
    return sha256(as_pem(key))


def _scheme(key: PublicKey) -> tuple[Any, ...]:
    """Those that openssl checks by default."""
    if isinstance(key, rsa.RSAPublicKey):
        return padding.PKCS1v15(), hashes.SHA256()
    return (ec.ECDSA(hashes.SHA256()),) if isinstance(key, ec.EllipticCurvePublicKey) else ()


def _password(path: Path) -> str:
    if password := os.environ.get(PASSWORD_SETTING):
        return password
    if not sys.stdin.isatty():
        raise InputError(f"It has a password. Put that in {PASSWORD_SETTING}.")
    return getpass.getpass(f"Password of {path.name}: ")
