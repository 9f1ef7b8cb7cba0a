"""Parse the command line, run one command, and turn a user's mistake into one line."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn, get_origin

from stream_detector.cli.settings import fields_of, gather, is_secret
from stream_detector.errors import UserError
from stream_detector.settings.commands import COMMANDS, Command
from stream_detector.settings.group import flag

TRAINER_PACKAGES = ("torch", "sklearn", "scipy", "matplotlib", "jinja2")
_ACTIONS: dict[Any, str] = {bool: "store_true", list: "append"}


def main(argv: Sequence[str] | None = None) -> int:
    try:
        flags = vars(_parser().parse_args(argv))
        name, config = flags.pop("command"), flags.pop("config", None)
        arguments = [flags.pop("argument")] if "argument" in flags else []
        settings = gather(COMMANDS[name], flags, config)
        import_module(f"stream_detector.cli.{name}").main(settings, *arguments)  # late, so --help is quick
    except UserError as error:
        return _fail(str(error))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit raises too
        return 128 + signal.SIGPIPE
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}; check the path" if error.filename else str(error))
    except ModuleNotFoundError as error:
        if (package := str(error.name).partition(".")[0]) not in TRAINER_PACKAGES:
            raise
        return _fail(f"this command needs {package}; install the trainer with: pip install '.[train]'")
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


def _fail(message: str) -> int:
    print("error:", *message.splitlines(), file=sys.stderr)
    return 1


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}; see `{self.prog} --help`\n")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="stream-detector", description="Streaming anomaly detection for Kafka.")
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, command in COMMANDS.items():
        subparser = subparsers.add_parser(
            name,
            help=command.__doc__,
            description=command.__doc__,
            usage=" ".join(filter(None, ["%(prog)s", command.argument.get("metavar"), "[options]"])),
            argument_default=argparse.SUPPRESS,  # a flag that is not given must not override a variable
            allow_abbrev=False,
        )
        _add_arguments(subparser, command)
    return parser


def _add_arguments(parser: argparse.ArgumentParser, command: type[Command]) -> None:
    if command.argument:
        parser.add_argument("argument", **command.argument)
    for name, field in fields_of(command).items():
        value_type = get_origin(field.annotation) or field.annotation
        if not is_secret(field) and value_type is not dict:
            default = f" Default: {field.default}." if field.default and not field.is_required() else ""
            text = f"{field.description}{default}".replace("%", "%%")
            parser.add_argument(flag(name), help=text, action=_ACTIONS.get(value_type, "store"))
    parser.add_argument("--config", help="A TOML file of settings. Flags and variables win over it.")
