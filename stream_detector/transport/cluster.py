"""Making kafka-python clients with shared settings, and turning their errors into advice for the user."""

import logging
import math
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from kafka import errors
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.sasl.oauth import AbstractTokenProvider
from kafka.net.selector import NetworkSelector

from stream_detector.errors import UserError
from stream_detector.settings.kafka import ConnectionSettings
from stream_detector.transport.credentials import BearerTokens, broker_tls, secret_text, without_secrets
from stream_detector.transport.retrying import UnavailableError, WaitPolicy, give_up_after, retry
from stream_detector.transport.socket_reads import DirectReader

Result = TypeVar("Result")
REQUEST_MS = 15_000
OUTAGE_SECONDS = 30
"""How long a command that should end by itself waits for a broker that went away."""
THROTTLE_LOG_SECONDS = 60
CLIENT_ID = "stream-detector"

_TRANSIENT = (errors.RetriableError, errors.UnknownBrokerIdError)

# The library logs passwords and payloads, and not only at DEBUG.
logging.getLogger("kafka").setLevel(logging.CRITICAL + 1)
AbstractTokenProvider.register(BearerTokens)


class NotAuthorizedError(UserError):
    """An ACL is missing."""


class Cluster:
    def __init__(self, settings: ConnectionSettings, on_wait: WaitPolicy | None = None) -> None:
        self.on_wait = on_wait or give_up_after(OUTAGE_SECONDS)
        self._settings = settings
        self._name = f"Kafka at {','.join(settings.brokers)}"
        self._has_connected = False
        self._last_failure: BaseException | None = None
        self._throttled_until = self._throttle_logged = -math.inf
        self._tokens = BearerTokens(settings)
        self._options = {
            "bootstrap_servers": settings.brokers,
            "bootstrap_timeout_ms": settings.connect_timeout * 1000,
            "client_id": CLIENT_ID,
            "kafka_client": self._network,
            "metadata_max_age_ms": 5000,  # how soon a new partition or a recreated topic is noticed
            "reconnect_backoff_max_ms": 1000,
            "request_timeout_ms": REQUEST_MS,
            "security_protocol": settings.security_protocol,
            "ssl_context": broker_tls(settings) if "SSL" in settings.security_protocol else None,
            "sasl_mechanism": settings.sasl_mechanism,
            "sasl_plain_username": settings.sasl_username,
            "sasl_plain_password": secret_text(settings.sasl_password),
            "sasl_oauth_token_provider": self._tokens,
        }

    def connect(self, client_class: Any, **options: Any) -> Any:
        """The first client gets one try, since a wrong address is likelier than an outage."""

        def attempt() -> Any:
            try:
                return client_class(**self._options, **options)
            except (errors.KafkaError, OSError):
                raise self._permanent_error(self._last_failure) or self.unavailable() from None

        client = retry(attempt, self.on_wait) if self._has_connected else attempt()
        self._has_connected = True
        return client

    def call(self, doing: str, attempt: Callable[[], Result]) -> Result:
        """Retry until the wait policy gives up. `doing` completes "Kafka refused to ..."."""
        return retry(self.translating(doing)(attempt), self.on_wait)

    @contextmanager
    def translating(self, doing: str) -> Iterator[None]:
        try:
            yield
        except errors.KafkaError as error:
            raise self.explain(error, doing) from None

    def explain(self, error: BaseException, doing: str) -> UserError:
        """The error for the user. It omits the text of the library's error, which can quote a record."""
        name = type(error).__name__
        if isinstance(error, errors.UnknownTopicOrPartitionError):
            return UnavailableError("kafka", f"cannot {doing}, which no longer exists; create it again")
        if isinstance(error, _TRANSIENT):
            return self.unavailable(f"{name} while trying to {doing}")
        if isinstance(error, errors.AuthorizationError):
            return NotAuthorizedError(
                f"not authorized to {doing} ({name}); docs/security.md lists the ACLs to request"
            )
        cure = "check the settings of the topic and the brokers"
        return self._permanent_error(error) or UserError(f"{self._name} refused to {doing} ({name}); {cure}")

    def note_throttle(self, seconds: float) -> None:
        """A broker will ignore a consumer for this long, to keep it within a quota."""
        now = time.monotonic()
        self._throttled_until = max(self._throttled_until, now + seconds)
        if now - self._throttle_logged > THROTTLE_LOG_SECONDS:  # short throttles add lag, but never stall
            self._throttle_logged = now
            logging.getLogger(__name__).warning(str(self._over_quota()))

    @property
    def throttled(self) -> bool:
        """Stays true for a moment after a throttle ends, while the next fetch is under way."""
        return time.monotonic() < self._throttled_until + 2

    def _over_quota(self) -> UnavailableError:
        cure = f"raise consumer_byte_rate or request_percentage for this user or the client id {CLIENT_ID}"
        return UnavailableError("quota", f"{self._name} holds back records to enforce a quota; {cure}")

    def unavailable(self, symptom: str = "no answer") -> UnavailableError:
        """The likeliest cause of a missing answer, given any throttle and the last failure to connect."""
        if self.throttled and not self._last_failure:
            return self._over_quota()
        failure = self._last_failure
        if permanent := self._permanent_error(failure):
            return UnavailableError("kafka", str(permanent))
        problem, cure = f"cannot reach {self._name} ({failure or symptom})", "check that the brokers are up"
        if not self._has_connected:
            cure = "check --brokers and --security-protocol"
            if "disconnected" in str(failure):
                problem = f"{self._name} closed the connection"
                cure = "check --security-protocol, and --ssl-certificate if it wants one"
        return UnavailableError("kafka", f"{problem}; {cure}")

    def _permanent_error(self, failure: BaseException | None) -> UserError | None:
        """An error for the user if trying again cannot cure this failure to connect, and otherwise None."""
        if isinstance(failure, UserError):
            return failure
        if isinstance(failure, OSError) and failure.filename:
            return UserError(f"{failure.filename}: {failure.strerror}; check the path")
        if isinstance(failure, errors.UnsupportedSaslMechanismError | errors.IllegalSaslStateError):
            mechanism = self._settings.sasl_mechanism
            return UserError(f"{self._name} does not offer {mechanism} login; check --sasl-mechanism")
        if isinstance(failure, errors.SaslAuthenticationFailedError):
            secret = "--sasl-username and the password in STREAM_DETECTOR_SASL_PASSWORD"
            if self._settings.sasl_mechanism == "OAUTHBEARER":
                secret = "the token, and whether the brokers need --oauth-audience or --oauth-extension"
            secrets = secret_text(self._settings.sasl_password), self._tokens.latest
            reason = str(failure.args[0]).removeprefix("SaslAuthenticationFailedError: ")
            reason = without_secrets(reason, *secrets)
            return UserError(f"{self._name} refused the login ({reason}); check {secret}")
        causes = (failure.__context__, *failure.args) if failure else ()
        for cause in causes:
            if isinstance(cause, ssl.SSLCertVerificationError):
                problem = f"has a certificate that is not trusted ({cause.verify_message})"
                return UserError(f"{self._name} {problem}; check --ssl-ca and the host name")
            if isinstance(cause, ssl.SSLError) and "ALERT" in (cause.reason or ""):
                return UserError(f"{self._name} refused TLS ({cause.reason}); check --ssl-certificate")
        return None

    def _note_attempt(self, failure: BaseException | None) -> bool:
        """Remember how the last connection attempt ended. Returns whether it failed for good."""
        self._last_failure = failure
        return self._permanent_error(failure) is not None

    def _network(self, **options: Any) -> Any:
        loop = NetworkSelector(**options)
        return KafkaNetClient(loop, _Connections(loop, self._note_attempt, options))


class _Connections(KafkaConnectionManager):  # type: ignore[misc]
    """Reports why each connection failed, and gives up at once on a refused login or certificate.

    kafka-python would retry those until its time is up, and then report only the timeout.
    """

    def __init__(
        self, loop: Any, note_attempt: Callable[[BaseException | None], bool], options: dict[str, Any]
    ) -> None:
        super().__init__(loop, **options)
        self.cluster.config["allow_auto_create_topics"] = False  # the clients' own option never gets here
        self._note_attempt = note_attempt

    def bootstrap(self, timeout_ms: float, refresh: bool = True) -> None:
        try:  # a TLS handshake has no deadline of its own
            self.run(self.wait_for, self.bootstrap_async(timeout_ms, refresh), timeout_ms)
        except BaseException:
            self.close()
            self._net.close()
            raise
        self.cluster._last_refresh_ms = 0  # saves a wait of 0.1 s before the first metadata request

    async def _connect(self, node: Any, conn: Any, **options: Any) -> None:
        await super()._connect(node, conn, **options)
        if conn.connected:
            DirectReader(conn)
        failure = conn.init_future.exception
        if not self.closed and self._note_attempt(failure) and not self.bootstrapped:
            self._auth_failures[node.node_id] = failure
