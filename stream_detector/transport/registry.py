"""Schemas by id, from a registry that speaks Confluent's REST API."""

import json
from typing import Any
from urllib.parse import quote

from stream_detector.errors import UserError
from stream_detector.settings.kafka import RegistrySettings
from stream_detector.transport.credentials import request_json, secret_text, tls_context
from stream_detector.transport.retrying import UnavailableError, WaitPolicy, retry

SCHEMA_NOT_FOUND = 40403
LARGEST_ID = 2**31 - 1
_NESTING_KEYS = ("type", "items", "values", "fields")


class Registry:
    def __init__(self, settings: RegistrySettings, on_wait: WaitPolicy) -> None:
        self._url = str(settings.schema_registry).rstrip("/")
        user = settings.registry_username
        self._login = (user, secret_text(settings.registry_password)) if user else None
        self._tls = tls_context(settings.registry_ca)
        self._on_wait = on_wait

    def __call__(self, schema_id: int) -> str:
        """A schema's text, with the Avro types it refers to written in. Raises KeyError if there is none."""
        if schema_id > LARGEST_ID:
            raise KeyError(schema_id)
        entry = self._get(f"schemas/ids/{schema_id}")
        if entry.get("references") and entry.get("schemaType", "AVRO") == "AVRO":
            return json.dumps(_inlined(json.loads(entry["schema"]), self._referenced_types(entry, {}), ""))
        return str(entry["schema"])

    def _referenced_types(self, entry: dict[str, Any], found: dict[str, Any]) -> dict[str, Any]:
        for reference in entry.get("references") or []:
            if reference["name"] not in found:
                version = f"subjects/{quote(reference['subject'], '')}/versions/{reference['version']}"
                other = self._get(f"{version}?deleted=true")  # old records outlive their schemas' versions
                found[reference["name"]] = json.loads(other["schema"])
                self._referenced_types(other, found)
        return found

    def _get(self, path: str) -> dict[str, Any]:
        return retry(lambda: self._try(path), self._on_wait)

    def _try(self, path: str) -> dict[str, Any]:
        name = f"the schema registry at {self._url}"
        try:
            status, answer = request_json(f"{self._url}/{path}", self._login, self._tls)
        except ConnectionError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise UserError(f"{name} is not trusted ({error}); check --registry-ca") from None
            problem = f"cannot reach {name} ({error}); check that it is up"
            raise UnavailableError("registry", problem) from None
        if status == 200 and "schema" in answer:
            return answer
        if answer.get("error_code") == SCHEMA_NOT_FOUND:
            raise KeyError(path)
        if status >= 500 or status in (408, 429):
            raise UnavailableError("registry", f"{name} answers HTTP {status}; check its health")
        if status in (401, 403):
            cure = "check --registry-username and STREAM_DETECTOR_REGISTRY_PASSWORD"
            raise UserError(f"{name} refused the login (HTTP {status}); {cure}")
        raise UserError(f"{name} has no schema at /{path} (HTTP {status}); check --schema-registry")


def _inlined(schema: Any, unused: dict[str, Any], namespace: str) -> Any:
    """Replace the first use of each type in `unused` by its definition. Avro allows only one definition."""
    if isinstance(schema, list):
        return [_inlined(part, unused, namespace) for part in schema]
    if isinstance(schema, dict):
        if "fields" in schema:
            namespace = schema["name"].rpartition(".")[0] or schema.get("namespace", namespace)
        return schema | {
            key: _inlined(schema[key], unused, namespace) for key in _NESTING_KEYS if key in schema
        }
    name = next((name for name in (f"{namespace}.{schema}", schema) if name in unused), None)
    return schema if name is None else _inlined(unused.pop(name), unused, "")
