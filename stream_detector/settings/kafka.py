"""How to reach Kafka, and what the commands that read or write topics do there."""

import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal, Self, TypeAlias
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    PositiveFloat,
    SecretStr,
    field_validator,
    model_validator,
)

from stream_detector.settings.group import Group, Listed, duration_seconds, missing
from stream_detector.settings.reading import ReadingSettings


def epoch_seconds(moment: str, now: float) -> float:
    """Read an ISO 8601 time, in UTC unless it names a zone, or an age such as `90m`."""
    if (age := duration_seconds(moment)) is not None:
        return now - age
    try:
        time = datetime.fromisoformat(moment)
    except ValueError:
        raise ValueError(
            "expected a time such as 2027-01-02T03:00Z, or an age such as 30m, 6h or 7d"
        ) from None
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def _moment(value: object) -> str:
    epoch_seconds(str(value), now=0)
    return str(value)


def topic_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name) or name in (".", ".."):
        raise ValueError("Kafka allows up to 249 letters, digits, dots, underscores and hyphens")
    return name


def _address(address: str) -> str:
    match = re.fullmatch(r"(?:\w+://)?(?:\[[\da-fA-F:.]+\]|(?:[\w-]{1,63}\.?)++)(?::(\d{1,5}))?", address)
    if not match or int(match[1] or 0) > 65535:
        raise ValueError("expected host:port, such as localhost:9092")
    return address


def _url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("expected an address that starts with https:// or http://")
    if parts.username or parts.password:
        raise ValueError("the address is logged, so give the user name and password as their own settings")
    return url


def _sasl_extension(pair: str) -> str:
    """The grammar is that of RFC 7628, section 3.1, where `auth` is reserved for the token."""
    if not re.fullmatch(r"(?!auth=)[A-Za-z]+=[ -~]+", pair):
        raise ValueError("expected NAME=VALUE with a name of letters, such as logicalCluster=lkc-123")
    return pair


Moment: TypeAlias = Annotated[str, BeforeValidator(_moment)]
TopicName: TypeAlias = Annotated[str, AfterValidator(topic_name)]
Url: TypeAlias = Annotated[str, AfterValidator(_url)]


class ConnectionSettings(Group):
    brokers: Listed[Annotated[str, AfterValidator(_address)]] = []
    """Kafka's bootstrap servers, as `host:port,host:port`."""
    connect_timeout: PositiveFloat = 10
    """Seconds to wait for Kafka at start."""
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    """`PLAINTEXT`, `SSL`, `SASL_PLAINTEXT` or `SASL_SSL`, as the brokers' listener has it."""
    ssl_ca: Path | None = None
    """A PEM file of the authorities that sign the brokers' certificates. The default is the system's."""
    ssl_certificate: Path | None = None
    """For mutual TLS: a PEM file with this client's certificate."""
    ssl_key: Path | None = None
    """That certificate's private key, if it is in a file of its own."""
    ssl_key_password: SecretStr | None = None
    """The password of that key."""
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] | None = None
    """`PLAIN`, `SCRAM-SHA-256`, `SCRAM-SHA-512` or `OAUTHBEARER`."""
    sasl_username: str | None = None
    """The SASL user, or the OAuth client id. Its password goes in STREAM_DETECTOR_SASL_PASSWORD."""
    sasl_password: SecretStr | None = None
    """The SASL password, or the OAuth client secret."""
    oauth_token_url: Url | None = None
    """For OAUTHBEARER: the endpoint that grants tokens for client credentials."""
    oauth_scope: str | None = None
    """The scope to ask that endpoint for."""
    oauth_audience: str | None = None
    """The audience to ask that endpoint for."""
    oauth_extension: list[Annotated[str, AfterValidator(_sasl_extension)]] = []
    """For OAUTHBEARER: a SASL extension to send with the token, as `NAME=VALUE`. Repeat it for more."""
    oauth_token_file: Path | None = None
    """For OAUTHBEARER: a file that holds a token. It is read at each login, so it may be rotated."""

    @field_validator("security_protocol", "sasl_mechanism", mode="before")
    @classmethod
    def _upper_case(cls, name: object) -> object:
        return name.upper() if isinstance(name, str) else name

    @model_validator(mode="after")
    def _check_credentials_match_protocol(self) -> Self:
        """A credential that would go unused means that the connection is weaker than the user thinks."""
        if (self.ssl_ca or self.ssl_certificate) and "SSL" not in self.security_protocol:
            raise ValueError("certificates need --security-protocol SSL or SASL_SSL")
        if self.ssl_key and not self.ssl_certificate:
            raise ValueError("--ssl-key needs --ssl-certificate")
        if self.oauth_extension and self.sasl_mechanism != "OAUTHBEARER":
            raise ValueError("--oauth-extension needs --sasl-mechanism OAUTHBEARER")
        if "SASL" not in self.security_protocol:
            if self.sasl_mechanism or self.sasl_username or self.oauth_token_file:
                raise ValueError("SASL settings need --security-protocol SASL_SSL or SASL_PLAINTEXT")
        elif not self.sasl_mechanism:
            raise ValueError(f"--security-protocol {self.security_protocol} needs --sasl-mechanism")
        elif self.sasl_mechanism == "OAUTHBEARER" and not self.oauth_token_url:
            if not self.oauth_token_file:
                raise ValueError("OAUTHBEARER needs --oauth-token-url or --oauth-token-file")
        elif not (self.sasl_username and self.sasl_password):
            raise ValueError(f"{self.sasl_mechanism} needs --sasl-username and STREAM_DETECTOR_SASL_PASSWORD")
        return self

    def require_brokers(self) -> None:
        """The setting is optional, because most commands can work on files."""
        if not self.brokers:
            raise missing("brokers")


class RegistrySettings(Group):
    schema_registry: Url | None = None
    """The Schema Registry's address, for Avro events."""
    registry_username: str | None = None
    """The registry's user or API key. Its password goes in STREAM_DETECTOR_REGISTRY_PASSWORD."""
    registry_password: SecretStr | None = None
    """The registry's password or API secret."""
    registry_ca: Path | None = None
    """A PEM file of the authorities that sign the registry's certificate. The default is the system's."""


class SourceSettings(ReadingSettings, ConnectionSettings, RegistrySettings):
    """For commands that read either a file or part of a topic."""

    since: Moment | None = None
    """For `kafka:TOPIC`: the first record's time, such as `2027-01-02T03:00Z`, or an age such as `7d`."""
    until: Moment | None = None
    """For `kafka:TOPIC`: the time or age at which to stop. The default is now."""


class TopicSettings(Group):
    topic: TopicName = "events"
    """The topic of events."""


class StartSettings(Group):
    start: str | None = None
    """Where to begin with no committed offset: `latest` (the default), `earliest`, a time or an age."""
    until_caught_up: bool = False
    """Begin at `earliest` unless told otherwise, and exit after the records that were there at the start."""

    @field_validator("start", mode="before")
    @classmethod
    def _known_start(cls, start: object) -> object:
        try:
            return start if start in (None, "latest", "earliest") else _moment(start)
        except ValueError as error:
            raise ValueError(f"{error}, or `latest` or `earliest`") from None

    @property
    def beginning(self) -> str:
        return self.start or ("earliest" if self.until_caught_up else "latest")


class GroupSettings(TopicSettings):
    """For the commands that keep running as members of a consumer group."""

    group: TopicName = "stream-detector"
    """The consumer group. Instances that share it share the topic's partitions."""
    session_timeout: PositiveFloat = 10
    """Seconds of silence after which an instance's partitions go to the others."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """The least severe messages to log."""
