"""The real command in a process of its own, and waiting for conditions."""

import json
import os
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-c", "import sys; from stream_detector.cli.main import main; sys.exit(main())"]
PATIENCE_SECONDS = 120


def eventually(condition, seconds=PATIENCE_SECONDS, pause=0.05):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s in vain"
        time.sleep(pause)
    return value


def flags(options):
    for name, value in options.items():
        for item in value if isinstance(value, list) else [value]:
            if item is not None:
                yield "--" + name.replace("_", "-")
                yield from () if item is True else [str(item)]


class Process:
    def __init__(self, arguments, variables, stem, stdin, cwd):
        self._output, self._errors = stem.with_suffix(".out"), stem.with_suffix(".err")
        with self._output.open("wb") as output, self._errors.open("wb") as errors:
            environment = os.environ | {"PYTHONPATH": str(ROOT)} | variables
            self.popen = subprocess.Popen(
                [*COMMAND, *arguments], stdin=stdin, stdout=output, stderr=errors, env=environment, cwd=cwd
            )

    @property
    def stdout(self):
        return self._output.read_text()

    @property
    def stderr(self):
        return self._errors.read_text()

    def write(self, data):
        self.popen.stdin.write(data)
        self.popen.stdin.flush()

    def signal(self, number):
        self.popen.send_signal(number)

    def wait(self, seconds=PATIENCE_SECONDS):
        if self.popen.stdin:
            self.popen.stdin.close()
        return self.popen.wait(seconds)

    def succeeds(self, seconds=PATIENCE_SECONDS):
        assert self.wait(seconds) == 0, self.stderr
        return self

    def fails(self):
        """Its one line of error. Anything else on stderr must be a JSON log line."""
        assert self.wait() == 1, self.stderr
        (line,) = [line for line in self.stderr.splitlines() if not line.startswith("{")]
        assert line.startswith("error: ") and "; " in line
        return line

    def stop(self):
        self.signal(signal.SIGTERM)
        return self.succeeds()

    def kill(self):
        self.popen.kill()
        self.popen.wait()

    def logs(self, message):
        entries = [json.loads(line) for line in self.stderr.split("\n")[:-1] if line.startswith("{")]
        return [entry for entry in entries if entry["message"] == message]

    def until(self, condition, seconds=PATIENCE_SECONDS):
        """As `eventually`, but fails at once if the process has ended."""

        def check():
            assert self.popen.poll() is None, self.stderr
            return condition()

        return eventually(check, seconds)

    def ready(self):
        self.until(lambda: self.get("/readyz")[0] == 200)
        return self

    def get(self, path):
        url = self.until(lambda: self.logs("started"))[0]["metrics"].removesuffix("/metrics")
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url + path) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as refusal:
            return refusal.status, refusal.read().decode()

    def samples(self, name, **labels):
        families = text_string_to_metric_families(self.get("/metrics")[1])
        return [
            sample
            for family in families
            for sample in family.samples
            if sample.name in (name, f"stream_detector_{name}") and labels.items() <= sample.labels.items()
        ]

    def metric(self, name, **labels):
        return sum(sample.value for sample in self.samples(name, **labels))

    def reaches(self, name, value, **labels):
        self.until(lambda: self.metric(name, **labels) == value)
        return self


class Processes:
    def __init__(self, folder):
        self._folder, self._started = folder, []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            process.kill()

    def logs(self):
        return "\n".join(
            f"{each.popen.args[len(COMMAND) :]}\n{each.stderr[-6000:]}" for each in self._started
        )

    def start(self, *arguments, variables=None, stdin=subprocess.PIPE, cwd=None, **options):
        stem = self._folder / f"process-{len(self._started)}"
        self._started.append(
            Process([*map(str, arguments), *flags(options)], variables or {}, stem, stdin, cwd)
        )
        return self._started[-1]
