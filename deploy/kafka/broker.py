"""Run Apache Kafka on loopback, in KRaft mode, until interrupted. Needs Java 17 and Maven.

    python3 deploy/kafka/broker.py [--port N] [--data DIR]

It prints one line on stdout when Kafka is ready. Tests and benchmarks import `Broker` instead.
"""

import argparse
import fcntl
import hashlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Self

HOST = "127.0.0.1"
POM = Path(__file__).resolve().with_name("pom.xml")
CACHE = POM.parents[2] / ".cache" / "kafka"
START_SECONDS = 120
READY_LINE = "Kafka Server started"
CLUSTER_ID = "c3RyZWFtLWRldGVjdG9yLg"
JAVA_OPTIONS = (
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
)
PROPERTIES = {
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "log.cleaner.backoff.ms": 1000,
    "log.cleaner.dedupe.buffer.size": 8 << 20,
    "socket.send.buffer.bytes": -1,
    "socket.receive.buffer.bytes": -1,
}


class StartError(Exception):
    """The message names the cause and the cure."""


def missing_tool() -> str | None:
    """Why Kafka cannot run on this machine, if it cannot."""
    needed = ["java"] if _jar_folder().exists() else ["java", "mvn"]
    absent = [tool for tool in needed if not shutil.which(tool)]
    return f"{' and '.join(absent)} not found; install Java 17 or newer and Maven" if absent else None


def free_port() -> int:
    with socket.create_server((HOST, 0)) as server:
        return int(server.getsockname()[1])


class Broker:
    """One node, whose data stays in `folder` across restarts."""

    def __init__(
        self,
        folder: Path,
        port: int | None = None,
        properties: Mapping[str, object] | None = None,
        listeners: Mapping[str, int] | None = None,
        node: int = 1,
        controllers: Mapping[int, int] | None = None,
    ) -> None:
        """`listeners` adds ports by security protocol. `controllers` has each node's port, in a cluster."""
        self.port = port or free_port()
        self.address = f"{HOST}:{self.port}"
        self.log = folder / "kafka.log"
        self._folder = folder
        controllers = controllers or {node: free_port()}
        ports = {"PLAINTEXT": self.port, **(listeners or {})}
        advertised = ",".join(f"{name}://{HOST}:{number}" for name, number in ports.items())
        self._properties = {
            **PROPERTIES,
            "node.id": node,
            "log.dirs": folder.resolve() / "data",
            "listeners": f"{advertised},CONTROLLER://{HOST}:{controllers[node]}",
            "advertised.listeners": advertised,
            "listener.security.protocol.map": ",".join(f"{name}:{name}" for name in ports)
            + ",CONTROLLER:PLAINTEXT",
            "controller.quorum.voters": ",".join(f"{n}@{HOST}:{number}" for n, number in controllers.items()),
            **(properties or {}),
        }
        self.process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        try:
            self.launch()
            self.wait_until_ready()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def launch(self) -> None:
        if reason := missing_tool():
            raise StartError(reason)
        try:
            socket.create_server((HOST, self.port)).close()
        except OSError as error:
            raise StartError(f"port {self.port} is taken; set KAFKA_PORT to a free one") from error
        java = ["java", *JAVA_OPTIONS, "-cp", str(_fetch_jars() / "*")]
        self._folder.mkdir(parents=True, exist_ok=True)
        config = self._folder / "server.properties"
        config.write_text("".join(f"{key}={value}\n" for key, value in self._properties.items()))
        with self.log.open("wb") as log:
            if not (self._folder / "data" / "meta.properties").exists():
                command = [*java, "kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c", str(config)]
                if subprocess.run(command, stdout=log, stderr=log).returncode:
                    raise self._failure()
            self.process = subprocess.Popen([*java, "kafka.Kafka", str(config)], stdout=log, stderr=log)

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while READY_LINE not in self.log.read_text(errors="replace"):
            if not self.process or self.process.poll() is not None or time.monotonic() > deadline:
                raise self._failure()
            time.sleep(0.1)

    def stop(self) -> None:
        if self.process:
            self.process.terminate()
            self.process.wait()

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def _failure(self) -> StartError:
        lines = self.log.read_text(errors="replace").splitlines()
        causes = [line.strip() for line in lines if "Exception" in line or "Error" in line]
        cause = causes[-1] if causes else "no cause was logged"
        return StartError(f"Kafka did not start ({cause}); check that `java -version` is 17 or newer")


def _jar_folder() -> Path:
    return CACHE / hashlib.sha256(POM.read_bytes()).hexdigest()[:12]


def _fetch_jars() -> Path:
    folder = _jar_folder()
    if folder.exists():
        return folder
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # parallel test workers all get here at once
        if not folder.exists():
            print("Fetching Apache Kafka with Maven, once.", file=sys.stderr)
            partial, log = folder.with_suffix(".partial"), CACHE / "maven.log"
            goal = ["dependency:copy-dependencies", f"-DoutputDirectory={partial}"]
            with log.open("wb") as output:
                if subprocess.run(["mvn", "-B", "-f", POM, *goal], stdout=output, stderr=output).returncode:
                    raise StartError(f"Maven could not fetch Kafka; check the network, and see {log}")
            partial.rename(folder)
    return folder


def main() -> int:
    parser = argparse.ArgumentParser(description="Run Apache Kafka on loopback until interrupted.")
    parser.add_argument("--port", type=int, default=os.environ.get("KAFKA_PORT") or 9092, help="0 picks one.")
    parser.add_argument(
        "--data", type=Path, help="Keep topics in this folder. By default they are discarded."
    )
    options = parser.parse_args()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        with ExitStack() as stack:
            folder = options.data or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="kafka-")))
            broker = stack.enter_context(Broker(folder, options.port))
            if options.data:
                stack.callback(broker.stop)
            print(f"Kafka is ready on {broker.address}", flush=True)
            assert broker.process
            raise StartError(f"Kafka exited with status {broker.process.wait()}; start it again")
    except StartError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 0


if __name__ == "__main__":
    sys.exit(main())
