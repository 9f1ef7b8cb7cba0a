"""A command offers only the flags that it uses."""

import re
from pathlib import Path

import grimp
import pytest

from stream_detector.settings.commands import COMMANDS
from stream_detector.settings.group import flag
from tests.support.processes import ROOT


@pytest.fixture(scope="module")
def imports():
    return grimp.build_graph("stream_detector", "trainer", cache_dir=None)


@pytest.mark.parametrize("name", COMMANDS)
def test_each_setting_is_read_by_code_that_the_command_imports(name, imports):
    module = f"stream_detector.cli.{name}"
    paths = [
        Path(ROOT, *each.split(".")).with_suffix(".py")
        for each in {module, *imports.find_upstream_modules(module)}
    ]
    code = "".join(path.read_text() for path in paths if path.is_file() and path.parent.name != "settings")
    read = set(re.findall(r"\.(\w+)", code))
    if "beginning" in read:  # a property that is derived from it
        read.add("start")
    assert set(COMMANDS[name].model_fields) <= read


@pytest.mark.parametrize(
    ("line", "setting"),
    [
        ("train history.csv", "log_level"),
        ("versions", "log_level"),
        ("simulate sensors", "log_level"),
        ("alerts", "schema_registry"),
        ("replay events.csv", "schema_registry"),
        ("rekey", "separator"),
        ("recommend", "redact"),
        ("run", "sasl_password"),
        ("run", "rules"),
    ],
)
def test_other_flags_are_refused(command, line, setting):
    status, _, errors = command(f"{line} {flag(setting)} x")
    assert status == 2 and f"unrecognized arguments: {flag(setting)}" in errors
