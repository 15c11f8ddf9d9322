"""Encrypting R's answer, so that only those who have its inputs can read it."""

import base64
import os
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes, hmac
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

SECRET_SETTING = "RPARITY_SECRET"
_SALT, _NONCE = 32, 12


class WrongKey(Exception):
    """The inputs are not those under which it was sealed, or it has been changed."""


@dataclass(frozen=True)
class Seal:
    """AES-256-GCM, under HMAC-SHA-256 of the inputs with a random salt. No published hash gives that key.

    `content` is base64 of the salt, the nonce and the ciphertext. With `needs_secret`, the key also rests on a secret.
    """

    content: str
    needs_secret: bool

    @classmethod
    def of(cls, plain: bytes, inputs: Iterable[bytes], bound_to: bytes, secret: str | None) -> Self:
        """`bound_to` stays readable, but it cannot be changed without breaking the seal."""
        salt, nonce = os.urandom(_SALT), os.urandom(_NONCE)
        sealed = _cipher(salt, inputs, secret).encrypt(nonce, zlib.compress(plain, 1), bound_to)
        return cls(base64.b64encode(salt + nonce + sealed).decode(), secret is not None)

    def opened(self, inputs: Iterable[bytes], bound_to: bytes, secret: str | None) -> bytes:
        try:
            content = base64.b64decode(self.content)
            salt, nonce, sealed = content[:_SALT], content[_SALT : _SALT + _NONCE], content[_SALT + _NONCE :]
            cipher = _cipher(salt, inputs, secret if self.needs_secret else None)
            return zlib.decompress(cipher.decrypt(nonce, sealed, bound_to))
        except (InvalidTag, ValueError) as error:
            raise WrongKey from error


def _cipher(salt: bytes, inputs: Iterable[bytes], secret: str | None) -> AESGCM:
    # The inputs are the message. As the key, HMAC would first reduce a long one to its SHA-256, which is published.
    key = hmac.HMAC(salt, hashes.SHA256())
    for content in ((secret or "").encode(), *inputs):
        key.update(len(content).to_bytes(8))
        key.update(content)
    return AESGCM(key.finalize())
