"""Certificates, tokens and web requests that carry a secret. No error here quotes one."""

import base64
import http.client
import json
import math
import ssl
import time
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path
from typing import Any

from pydantic import SecretStr

from stream_detector.errors import UserError
from stream_detector.settings.kafka import ConnectionSettings

REQUEST_SECONDS = 5
RESPONSE_BYTES = 16 << 20
REASON_CHARACTERS = 300


def revealed(secret: SecretStr | None) -> str:
    return secret.get_secret_value() if secret else ""


def quotable(reason: str, *secrets: str) -> str:
    """A server's reason for a refusal, as one short line without the secrets that it may echo."""
    for secret in filter(None, secrets):
        reason = reason.replace(secret, "***")
    return " ".join(reason.split())[:REASON_CHARACTERS]


def trusting(authorities: Path | None) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=authorities)
    except OSError as error:
        raise UserError(f"cannot use {authorities} ({error.strerror}); give a PEM certificate file") from None
    # From Python 3.13 on, this flag refuses an authority with no key usage extension, which is what
    # `openssl req -x509` makes. Signatures, dates and host names are verified without it.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def broker_tls(settings: ConnectionSettings) -> ssl.SSLContext:
    context = trusting(settings.ssl_ca)
    if settings.ssl_certificate:
        try:
            context.load_cert_chain(
                settings.ssl_certificate, settings.ssl_key, lambda: revealed(settings.ssl_key_password)
            )
        except OSError as error:
            raise UserError(
                f"cannot use the client certificate {settings.ssl_certificate} ({error.strerror});"
                " check that it and --ssl-key are a PEM pair, and STREAM_DETECTOR_SSL_KEY_PASSWORD"
            ) from None
    return context


def request_json(
    url: str, login: tuple[str, str] | None, tls: ssl.SSLContext | None, form: bytes | None = None
) -> tuple[int, dict[str, Any]]:
    """The status and the JSON object, which is empty if the body is none. Raises OSError with no answer."""
    request = urllib.request.Request(url, form)
    if login:  # unredirected, or a redirect would hand the password to another host
        basic = base64.b64encode(":".join(login).encode()).decode()
        request.add_unredirected_header("Authorization", f"Basic {basic}")
    try:
        try:
            response = urllib.request.urlopen(request, timeout=REQUEST_SECONDS, context=tls)
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            status, body = response.status, response.read(RESPONSE_BYTES)
            if response.length:
                raise ConnectionError("the answer was cut short")
    except http.client.HTTPException as error:
        raise ConnectionError(type(error).__name__) from None
    except urllib.error.URLError as error:
        raise error.reason if isinstance(error.reason, OSError) else error from None
    try:
        answer = json.loads(body)
    except (ValueError, RecursionError):
        answer = None
    return status, answer if isinstance(answer, dict) else {}


class BearerTokens:
    """OAuth tokens from a file, or by the client credentials grant (RFC 6749, section 4.4)."""

    def __init__(self, settings: ConnectionSettings) -> None:
        self._settings = settings
        self.latest, self._renew_at = "", -math.inf

    def token(self) -> str:
        if path := self._settings.oauth_token_file:
            self.latest = path.read_text("utf-8", "replace").strip()
        elif time.monotonic() >= self._renew_at:
            self._renew(self._settings)
        return self.latest

    def extensions(self) -> dict[str, str]:
        return dict(pair.split("=", 1) for pair in self._settings.oauth_extension)

    def _renew(self, settings: ConnectionSettings) -> None:
        url, quote = str(settings.oauth_token_url), urllib.parse.quote_plus
        secret = revealed(settings.sasl_password)
        login = quote(settings.sasl_username or ""), quote(secret)
        asked = {
            "grant_type": "client_credentials",
            "scope": settings.oauth_scope,
            "audience": settings.oauth_audience,
        }
        form = urllib.parse.urlencode({name: value for name, value in asked.items() if value})
        try:
            status, answer = request_json(url, login, trusting(None), form.encode())
        except OSError as error:
            raise UserError(f"cannot reach {url} ({error}); check --oauth-token-url") from None
        if "access_token" not in answer:
            told = [str(answer[name]) for name in ("error", "error_description") if name in answer]
            reason = quotable(": ".join([f"HTTP {status}", *told]), secret, quote(secret))
            raise UserError(
                f"{url} gave no token ({reason});"
                " check --sasl-username, STREAM_DETECTOR_SASL_PASSWORD, --oauth-scope and --oauth-audience"
            )
        self.latest = str(answer["access_token"])
        self._renew_at = time.monotonic() + float(answer.get("expires_in") or 0) / 2
