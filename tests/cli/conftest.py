import shlex

import pytest

from stream_detector.cli.main import main
from tests.support.records import gaussian, shifted


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """History, labelled events and a model, in one folder."""
    folder = tmp_path_factory.mktemp("files")
    gaussian(3000, seed=0).write_csv(folder / "history.csv")
    anomalous = [row % 100 == 7 for row in range(1000)]
    events = shifted(gaussian(1000, seed=1), "c", [200 * odd for odd in anomalous])
    events.with_columns(fraud=events["c"] > 200).write_csv(folder / "events.csv")
    assert main(["train", str(folder / "history.csv"), "--model", str(folder / "model")]) == 0
    return folder


@pytest.fixture
def command(files, tmp_path, capsys, monkeypatch):
    """Runs a command line beside links to `files`, and returns its status, stdout and stderr."""
    for path in files.iterdir():
        (tmp_path / path.name).symlink_to(path)
    monkeypatch.chdir(tmp_path)

    def run(line):
        capsys.readouterr()
        try:
            status = main(shlex.split(line))
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run
