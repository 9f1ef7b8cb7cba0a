"""Parse the command line, run one command, and turn a user's mistake into one line."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn, get_origin

from stream_detector.cli.commands import COMMANDS, Command
from stream_detector.cli.settings import flag, gather, is_secret
from stream_detector.errors import UserError

TRAINER_PACKAGES = ("torch", "sklearn", "scipy", "matplotlib", "jinja2")


def main(argv: Sequence[str] | None = None) -> int:
    try:
        _run(vars(_parser().parse_args(argv)))
    except UserError as error:
        return _fail(str(error))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the last flush raises again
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


def _run(flags: dict[str, Any]) -> None:
    name = flags.pop("command")
    arguments = [flags.pop("argument")] if "argument" in flags else []
    config = flags.pop("config", None)
    settings = gather(flags, config)
    import_module(f"stream_detector.cli.{name}").main(settings, *arguments)


def _fail(message: str) -> int:
    print("error:", *message.splitlines(), file=sys.stderr)
    return 1


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}; see `{self.prog} --help`\n")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="stream-detector", description="Streaming anomaly detection for Kafka.")
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for command in COMMANDS:
        subparser = subparsers.add_parser(
            command.name,
            help=command.summary,
            description=command.summary,
            usage=f"%(prog)s {command.argument.name + ' ' if command.argument else ''}[options]",
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )
        _add_options(subparser, command)
    return parser


def _add_options(parser: argparse.ArgumentParser, command: Command) -> None:
    if argument := command.argument:
        parser.add_argument(
            "argument",
            metavar=argument.name,
            help=argument.help,
            nargs="+" if argument.many else None,
            choices=argument.choices,
        )
    for name, field in command.settings.items():
        if is_secret(field) or get_origin(field.annotation) is dict:
            continue
        text = (field.description or "") + (f" Default: {field.default}." if field.default else "")
        action = "append" if get_origin(field.annotation) is list else "store"
        parser.add_argument(
            flag(name),
            help=text.replace("%", "%%"),
            action="store_true" if field.annotation is bool else action,
        )
    parser.add_argument(
        "--config", type=Path, help="A TOML file of settings. Flags and variables win over it."
    )
