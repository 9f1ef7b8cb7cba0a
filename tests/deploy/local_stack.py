"""The compose services' own commands and settings, as processes on loopback.

Volumes become folders and addresses become free ports. The images' programs are this machine's.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from deploy.kafka.broker import HOST, free_port
from tests.deploy.tools import tool
from tests.support.kafka import local_broker
from tests.support.processes import PATIENCE_SECONDS, eventually

METRICS_PORT = 9464
_PORTS = (19092, 19093, 9092, 9090, 9093, METRICS_PORT)
_ADDRESS = re.compile(rf"[\w.]*:({'|'.join(map(str, _PORTS))})\b")
_PROGRAMS = {"prometheus": ["prometheus"], "alertmanager": ["prometheus-alertmanager", "alertmanager"]}


class LocalStack:
    def __init__(self, services, folder):
        self._programs = {name: tool(*programs) for name, programs in _PROGRAMS.items()}
        self._services, self._folder = services, folder
        self._ports = {port: free_port() for port in _PORTS}
        self._processes = {}
        self._paths = {}
        for volume in (volume for service in services.values() for volume in service["volumes"]):
            place = self._paths[volume["target"]] = folder / volume["target"].lstrip("/")
            if volume["type"] == "bind":
                shutil.copytree(volume["source"], place, dirs_exist_ok=True)
            place.mkdir(parents=True, exist_ok=True)
        for path in [*folder.rglob("*.toml"), *folder.rglob("*.yml")]:
            path.write_text(self.local(path.read_text()))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes.values():
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def local(self, text):
        text = _ADDRESS.sub(lambda found: f"{HOST}:{self._ports[int(found[1])]}", str(text))
        mounts = rf"(?<![\w/])({'|'.join(self._paths)})(?![\w.-])"
        return re.sub(mounts, lambda found: str(self._paths[found[1]]), text)

    def file(self, path):
        return Path(self.local(path))

    def kafka(self):
        """The image turns KAFKA_A_B into the property a.b."""
        properties = {
            name.removeprefix("KAFKA_").lower().replace("_", "."): self.local(value)
            for name, value in self._services["kafka"]["environment"].items()
        }
        data = self.file(properties["log.dirs"])
        return local_broker(data.parent, port=self._ports[9092], properties=properties)

    def start(self, name, *more_flags):
        service = self._services[name]
        entrypoint = service.get("entrypoint", [self._programs.get(name, "stream-detector")])
        with self._log(name).open("ab") as log:
            self._processes[name] = subprocess.Popen(
                [*entrypoint, *map(self.local, service["command"]), *more_flags],
                env=self._environment(name),
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def completes(self, name):
        assert self._processes[name].wait(5 * PATIENCE_SECONDS) == 0, self._log(name).read_text()

    def becomes_healthy(self, name):
        _, *command = map(self.local, self._services[name]["healthcheck"]["test"])
        tool(shutil.which(command[0], path=self._environment(name)["PATH"]) or command[0])

        def healthy():
            assert self._processes[name].poll() is None, self._log(name).read_text()
            return not subprocess.run(command, env=self._environment(name), capture_output=True).returncode

        eventually(healthy, 2 * PATIENCE_SECONDS, pause=0.3)

    def _environment(self, name):
        own = {key: self.local(value) for key, value in self._services[name].get("environment", {}).items()}
        return own | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "STREAM_DETECTOR_METRICS_PORT": str(self._ports[METRICS_PORT]),
        }

    def _log(self, name):
        return self._folder / f"{name}.log"
