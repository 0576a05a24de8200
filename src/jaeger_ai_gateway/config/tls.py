"""Certificates, for the listener and for connections that the gateway opens."""

import ssl

import attrs

from jaeger_ai_gateway.config.fields import ReadableFile
from jaeger_ai_gateway.parsing.errors import InvalidInput


@attrs.frozen(kw_only=True)
class ServerTls:
    cert_file: ReadableFile = ""
    key_file: ReadableFile = ""
    client_ca_file: ReadableFile = ""

    def __attrs_post_init__(self) -> None:
        if self.client_ca_file and not self.cert_file:
            raise InvalidInput("client_ca_file needs cert_file and key_file")
        self.context()

    def context(self) -> ssl.SSLContext | None:
        """Reads the files anew."""
        if not (self.cert_file or self.key_file):
            return None
        context = _load(ssl.Purpose.CLIENT_AUTH, self.client_ca_file, self.cert_file, self.key_file)
        if self.client_ca_file:
            context.verify_mode = ssl.CERT_REQUIRED
        return context


@attrs.frozen(kw_only=True)
class ClientTls:
    ca_file: ReadableFile = ""
    cert_file: ReadableFile = ""
    key_file: ReadableFile = ""

    def __attrs_post_init__(self) -> None:
        self.context()

    def context(self) -> ssl.SSLContext | None:
        """None stands for the system's certificate authorities and no client certificate."""
        if not (self.ca_file or self.cert_file or self.key_file):
            return None
        return _load(ssl.Purpose.SERVER_AUTH, self.ca_file, self.cert_file, self.key_file)


def _load(purpose: ssl.Purpose, ca_file: str, cert_file: str, key_file: str) -> ssl.SSLContext:
    if bool(cert_file) != bool(key_file):
        raise InvalidInput("cert_file and key_file go together")
    try:
        context = ssl.create_default_context(purpose, cafile=ca_file or None)
        if cert_file:
            # Without a password OpenSSL would prompt for one on an encrypted key.
            context.load_cert_chain(cert_file, key_file, password="")
    except OSError as error:
        raise InvalidInput(f"the files are not matching, unencrypted PEM: {error.strerror}") from error
    return context
