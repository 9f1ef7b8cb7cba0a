"""Certificates, tokens and web requests that carry a secret. No error here quotes one."""

import json
import math
import ssl
import time
from pathlib import Path
from typing import Any
from urllib.parse import quote_plus, urlsplit
from urllib.request import getproxies, proxy_bypass

from pydantic import SecretStr

from stream_detector.errors import UserError
from stream_detector.settings.kafka import ConnectionSettings

REQUEST_SECONDS = 5
RESPONSE_BYTES = 16 << 20
REASON_CHARACTERS = 300


def secret_text(secret: SecretStr | None) -> str:
    return secret.get_secret_value() if secret else ""


def without_secrets(reason: str, *secrets: str) -> str:
    """A server's reason for a refusal, as one short line without the secrets that it may echo."""
    for secret in filter(None, secrets):
        reason = reason.replace(secret, "***")
    return " ".join(reason.split())[:REASON_CHARACTERS]


def tls_context(authorities: Path | None) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=authorities)
    except OSError as error:
        raise UserError(f"cannot use {authorities} ({error.strerror}); give a PEM certificate file") from None
    # From Python 3.13 on, this flag refuses an authority with no key usage extension, which is what
    # `openssl req -x509` makes. Signatures, dates and host names are verified without it.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def broker_tls(settings: ConnectionSettings) -> ssl.SSLContext:
    context = tls_context(settings.ssl_ca)
    if settings.ssl_certificate:
        try:
            context.load_cert_chain(
                settings.ssl_certificate, settings.ssl_key, lambda: secret_text(settings.ssl_key_password)
            )
        except OSError as error:
            raise UserError(
                f"cannot use the client certificate {settings.ssl_certificate} ({error.strerror});"
                " check that it and --ssl-key are a PEM pair, and STREAM_DETECTOR_SSL_KEY_PASSWORD"
            ) from None
    return context


def request_json(
    url: str, login: tuple[str, str] | None, tls: ssl.SSLContext, form: dict[str, str] | None = None
) -> tuple[int, dict[str, Any]]:
    """GET, or POST a form. Returns the status and the body, which is empty unless it is a JSON object.

    Raises ConnectionError if there is no answer. A redirect to another server does not get the login.
    """
    import httpx  # slow to import, and most runs make no request

    # httpx could read the proxy variables itself, but it fails on an IPv6 range in NO_PROXY.
    proxy = None if proxy_bypass((parts := urlsplit(url)).netloc) else getproxies().get(parts.scheme)
    proxy = f"http://{proxy}" if proxy and "://" not in proxy else proxy
    try:
        with (
            httpx.Client(
                auth=login, verify=tls, proxy=proxy, trust_env=False, timeout=REQUEST_SECONDS
            ) as web,
            web.stream("POST" if form else "GET", url, data=form, follow_redirects=True) as response,
        ):
            answer = json.loads(next(response.iter_bytes(RESPONSE_BYTES), b""))
    except (httpx.HTTPError, httpx.InvalidURL) as error:  # only a ConnectError cannot quote the server
        raise ConnectionError(
            error if isinstance(error, httpx.ConnectError) else type(error).__name__
        ) from None
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError):
        answer = None
    return response.status_code, answer if isinstance(answer, dict) else {}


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
        url, secret = str(settings.oauth_token_url), secret_text(settings.sasl_password)
        login = quote_plus(settings.sasl_username or ""), quote_plus(secret)
        optional = {"scope": settings.oauth_scope, "audience": settings.oauth_audience}
        form = {"grant_type": "client_credentials"} | {name: text for name, text in optional.items() if text}
        try:
            status, answer = request_json(url, login, tls_context(None), form)
        except OSError as error:
            raise UserError(f"cannot reach {url} ({error}); check --oauth-token-url") from None
        if "access_token" not in answer:
            details = [str(answer[name]) for name in ("error", "error_description") if name in answer]
            reason = without_secrets(": ".join([f"HTTP {status}", *details]), secret, quote_plus(secret))
            raise UserError(
                f"{url} gave no token ({reason});"
                " check --sasl-username, STREAM_DETECTOR_SASL_PASSWORD, --oauth-scope and --oauth-audience"
            )
        self.latest = str(answer["access_token"])
        self._renew_at = time.monotonic() + float(answer.get("expires_in") or 0) / 2
