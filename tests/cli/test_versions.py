import json
import re
import resource
import shutil
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pytest

import trainer
from stream_detector import UserError, load
from stream_detector.model import folder
from stream_detector.model.model import Redaction

OWN = Path("own")


@pytest.fixture
def publish(command):
    """Stores a version in `own` that differs from the others by its alert rate, and returns its id."""
    model = load("model")

    def store(alert_rate, live=True):
        return folder.publish(OWN, model.model_copy(update={"alert_rate": alert_rate}), {}, live).id

    return store


@pytest.fixture
def listing(command):
    def run(flags=""):
        status, output, errors = command(f"versions --model own {flags}")
        assert status == 0, errors
        return {line.split()[0]: line for line in output.splitlines()[2:]}

    return run


@pytest.fixture
def roll_back(listing):
    def run():
        (current,) = (version for version, line in listing("--roll-back").items() if "current" in line)
        assert load(OWN).id == current
        return current

    return run


def as_release_1_left_it(current):
    for path in OWN.glob("versions/*/version.json"):
        stamp = json.loads(path.read_text())
        path.write_text(json.dumps({key: stamp[key] for key in ("format", "id", "created")}))
    shutil.copy(OWN / "versions" / current / "version.json", OWN / "current.json")


@contextmanager
def files_limited_to(size):
    """The kernel then refuses to write past this size, as it does on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def contents():
    return {path: path.is_file() and path.read_bytes() for path in OWN.rglob("*")}


def test_a_rollback_skips_a_version_that_was_rolled_back(publish, roll_back, command):
    first, _ = publish(0.01), publish(0.02)
    assert roll_back() == first
    publish(0.03)
    assert roll_back() == first
    assert "no version before" in command("versions --model own --roll-back")[2]


def test_rollbacks_undo_promotions_and_skip_candidates(publish, listing, roll_back):
    first, _, third = publish(0.01), publish(0.02, live=False), publish(0.03)
    listing(f"--use {first}")
    listing(f"--use {first}")
    assert [roll_back(), roll_back()] == [third, first]


def test_a_rollback_passes_over_a_deleted_version_and_leaves_a_damaged_one(publish, roll_back):
    first, second, third = publish(0.01), publish(0.02), publish(0.03)
    shutil.rmtree(OWN / "versions" / second)
    (OWN / "versions" / third / "version.json").write_text("{")
    assert roll_back() == first


def test_training_an_earlier_version_again_is_a_promotion(publish, roll_back):
    first, second = publish(0.01), publish(0.02)
    assert publish(0.01, live=False) == first and load(OWN).id == second
    assert publish(0.01) == load(OWN).id == first
    assert [roll_back(), roll_back()] == [second, first]


def test_the_listing_says_which_were_live_and_when(publish, listing, roll_back):
    first, second, candidate = publish(0.01), publish(0.02), publish(0.03, live=False)
    roll_back()
    lines, moment = listing(), r"[\d-]+ [\d:]+ UTC"
    assert re.search(f"current +{moment} to {moment}, since {moment}", lines[first])
    assert re.search(f"UTC +{moment} to {moment} *$", lines[second])
    assert lines[candidate].split()[-1] == "candidate"
    assert re.search(f"current +since {moment}", listing(f"--use {candidate}")[candidate])


def test_a_folder_from_release_1_rolls_back_in_order_of_training(publish, roll_back):
    first, second, third = publish(0.01), publish(0.02), publish(0.03)
    as_release_1_left_it(current=third)
    assert [roll_back(), roll_back()] == [second, first]


def test_a_rollback_made_by_release_1_is_remembered(publish, roll_back):
    first, second, _ = publish(0.01), publish(0.02), publish(0.03)
    as_release_1_left_it(current=second)
    publish(0.04)
    assert [roll_back(), roll_back()] == [second, first]


def test_a_version_can_be_chosen_when_the_pointer_is_damaged(publish, listing):
    first, _ = publish(0.01), publish(0.02)
    (OWN / "current.json").write_text("{")
    assert "current" in listing(f"--use {first}")[first]


def test_a_version_that_redacts_less_needs_replace(publish, listing, command):
    clear = publish(0.01)
    redaction = Redaction(fields=["card"], key_fingerprint="00")
    hiding = folder.publish(OWN, load(OWN).model_copy(update={"redaction": redaction}), {}).id
    for flags in "--roll-back", f"--use {clear}":
        assert "would show 'card'" in command(f"versions --model own {flags}")[2]
        assert load(OWN).id == hiding
    assert "current" in listing("--roll-back --replace")[clear]
    assert "current" in listing(f"--use {hiding}")[hiding]


def test_a_folder_may_hold_only_a_candidate(publish, listing, command):
    candidate = publish(0.01, live=False)
    assert "candidate" in listing()[candidate]
    line = "score events.csv --model own --output out.csv"
    assert f"--version {candidate}" in command(line)[2]
    assert command(f"{line} --version {candidate}")[0] == 0
    publish(0.02)
    assert "no version before" in command("versions --model own --roll-back")[2]


def test_a_candidate_is_tried_while_the_current_version_stays(publish, command):
    current, candidate = publish(0.001), publish(0.2, live=False)
    chosen = f"events.csv --model own --version {candidate}"
    command(f"score {chosen} --output out.csv")
    assert pl.read_csv("out.csv")["flagged"].mean() > 0.1
    assert json.loads(command(f"evaluate {chosen} --label fraud --json")[1])["alert_rate"] == 0.2
    assert trainer.evaluate("events.csv", OWN, "fraud", version=candidate).alert_rate == 0.2
    command(f"report {chosen} --output out.html")
    assert candidate in Path("out.html").read_text()
    assert load(OWN).id == current


@pytest.mark.parametrize("version", ["0123456789ab", "latest", "..", ""])
@pytest.mark.parametrize(
    "line",
    [
        "score events.csv --output out.csv --version",
        "evaluate events.csv --label fraud --version",
        "report events.csv --output out.html --version",
        "versions --use",
    ],
)
def test_an_unknown_version_is_named(command, line, version):
    status, _, errors = command(f"{line} '{version}' --model model")
    assert status == 1 and f"has no version {version!r}" in errors


def test_a_full_disk_is_named_and_nothing_is_left(publish):
    refusal = "model folder own cannot be written: File too large; free some space"
    with files_limited_to(10_000), pytest.raises(UserError, match=refusal):
        publish(0.01)
    assert not OWN.exists()

    publish(0.01)
    before = contents()
    for alert_rate in 0.01, 0.02:
        with files_limited_to(10_000), pytest.raises(UserError, match=refusal):
            publish(alert_rate)
        assert contents() == before


def test_a_version_is_removed_if_it_cannot_be_made_current(publish):
    (OWN / "current.json").mkdir(parents=True)
    before = contents()
    with pytest.raises(UserError, match="cannot be written"):
        publish(0.01)
    assert contents() == before
