"""The package as users install it, away from the checkout. Its dependencies come from this environment."""

import json
import os
import subprocess
import sys

import pytest

from stream_detector.cli.main import TRAINER_PACKAGES
from tests.support.processes import ROOT
from tests.support.records import gaussian

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
ALONE = ["--no-deps", "--no-build-isolation", "--no-index"]


def install(source, target):
    subprocess.run([*PIP, "install", *ALONE, "--target", target, source], check=True)


def test_a_wheel_trains_and_then_runs_without_the_trainers_packages(tmp_path):
    subprocess.run([*PIP, "wheel", *ALONE, "--wheel-dir", tmp_path, ROOT], check=True)
    install(next(tmp_path.glob("*.whl")), site := tmp_path / "site")
    assert (site / "trainer/report/templates/page.html").is_file()

    def run(line, **options):
        command = [site / "bin/stream-detector", *line.split()]
        variables = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True, **options)

    gaussian(200, seed=0).write_csv(tmp_path / "history.csv")
    run("train history.csv --model model", check=True)

    (site / "sitecustomize.py").write_text(
        f"import sys; sys.modules.update(dict.fromkeys({TRAINER_PACKAGES}))"
    )
    event = json.dumps({"a": 0, "b": 0, "c": 9000, "d": 1, "e": -5})
    alert = json.loads(run("run --model model --input - --metrics-port 0", input=event, check=True).stdout)
    assert alert["reasons"][0]["field"] == "c"
    refusal = run("train history.csv --model model")
    assert refusal.returncode == 1 and "pip install '.[train]'" in refusal.stderr


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a git checkout")
def test_a_git_url_installs(tmp_path):
    install(f"git+{ROOT.as_uri()}", tmp_path)
    script = "import stream_detector, trainer; print(stream_detector.__file__, trainer.__file__)"
    found = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert found.count(str(tmp_path)) == 2
