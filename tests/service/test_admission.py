"""Which instances may share a group, and which models may follow each other in it."""

import shutil

import pytest

from stream_detector import load
from tests.service.test_reload import publish
from tests.service.test_topic_ids import as_released
from tests.support.payments import outrageous, payments, train_on_payments
from tests.support.pipeline import Pipeline
from tests.support.processes import eventually

EVENTS = payments(900)
KEY = "a long random key"
WITH_KEY = {"variables": {"STREAM_DETECTOR_REDACT_KEY": KEY}}


@pytest.fixture(scope="module")
def redacting(payments_model, tmp_path_factory):
    """Trained after `payments_model`, so that it is the later version in a folder with both."""
    return train_on_payments(tmp_path_factory.mktemp("redacting") / "model", redact="card", redact_key=KEY)


@pytest.fixture
def with_candidate(payments_model, newer, tmp_path):
    """A copy of the folder with one more version, which is not current."""
    folder = shutil.copytree(payments_model, tmp_path / "model")
    shutil.copytree(newer / "versions", folder / "versions", dirs_exist_ok=True)
    return folder


def test_another_folder_is_refused_while_the_first_runs_and_disturbs_nothing(pipeline, newer):
    first = pipeline.create(2).run().ready()
    line = pipeline.run(model=newer, session_timeout=2).fails()
    assert "another model folder" in line and "--group" in line and load(pipeline.model).id in line
    assert first.metric("rebalances_total") == 1
    pipeline.run(model=newer, take_over=True).ready().stop()
    first.kill()
    pipeline.run(model=newer).ready()


def test_of_two_folders_that_start_together_one_is_refused(pipeline, newer):
    pipeline.create(2)
    both = [pipeline.run(model=model, session_timeout=2) for model in (pipeline.model, newer)]
    refused = eventually(lambda: next((each for each in both if each.popen.poll() is not None), None))
    assert "another model folder" in refused.fails()
    both[both[0] is refused].reaches("partitions", 2)


def test_another_folder_may_share_the_group_on_another_topic(pipeline, kafka, newer):
    other = kafka.topic()
    pipeline.create().drain(topic=other)
    pipeline.run().ready()
    assert not pipeline.drain(topic=other, model=newer).logs(
        "waiting for instances with another model to leave"
    )


def test_copies_with_a_newer_or_an_older_version_join_a_running_group(pipeline, with_candidate, newer):
    publish(newer, with_candidate)
    old = pipeline.create(2).run().ready()
    new = pipeline.run(model=with_candidate).ready()
    old.stop()
    new.reaches("partitions", 2)
    pipeline.run().reaches("partitions", 1)


def test_a_shadow_run_needs_its_own_group_and_stays_on_its_version(pipeline, with_candidate, newer, kafka):
    pipeline.create().send(EVENTS[:450])
    live, candidate = pipeline.run(model=with_candidate).ready(), load(newer).id
    shadow = Pipeline(kafka, pipeline.start, newer)
    shadow.topic = pipeline.topic
    options = {"model": with_candidate, "version": candidate}
    service = shadow.run(**options)
    assert "--group" in shadow.run(**options, group=pipeline.group, session_timeout=2).fails()
    service.ready()
    pipeline.send(EVENTS[450:])
    service.until(lambda: shadow.is_committed() and pipeline.is_committed())
    assert (service.metric("model_reloads_total"), live.metric("rebalances_total")) == (0, 1)
    shadow.assert_undisturbed()
    pipeline.assert_undisturbed()


@pytest.mark.parametrize("file", ["weights.safetensors", "model.json"])
def test_a_start_on_a_damaged_version_never_falls_back_to_one_that_redacts_less(
    pipeline, redacting, tmp_path, file
):
    folder = shutil.copytree(pipeline.model, tmp_path / "model")
    publish(redacting, folder)
    service = pipeline.create().run(model=folder, **WITH_KEY).ready()
    (folder / "versions" / load(redacting).id / file).write_text("damaged")
    service.stop()
    inputs = [{}, {"group": f"{pipeline.group}-new"}, {"input": "-"}]
    for run in [pipeline.run(model=folder, **options, **WITH_KEY) for options in inputs]:
        assert "damaged" in run.fails()


def test_a_model_that_redacts_less_takes_over_only_when_told(pipeline, redacting, tmp_path):
    folder = shutil.copytree(redacting, tmp_path / "model")

    def alerted_card(service):
        pipeline.send([outrageous(EVENTS[0])])
        service.until(pipeline.is_committed)
        service.stop()
        return pipeline.alerts()[-1]["event"]["card"]

    scores = pipeline.kafka.topic()
    service = pipeline.create().run(model=folder, scores_topic=scores, **WITH_KEY).ready()
    publish(pipeline.model, folder)
    service.reaches("model_reload_failing", 1)
    assert "'card'" in service.logs("keeping the model in use")[0]["problem"]
    hidden = alerted_card(service)
    (score,) = pipeline.kafka.read(scores)
    assert hidden != EVENTS[0]["card"] and score.key.decode() == hidden and b"card-" not in score.value
    assert alerted_card(pipeline.run(model=folder, **WITH_KEY).reaches("model_reload_failing", 1)) == hidden
    assert "--unredact" in pipeline.run(**WITH_KEY).fails()  # that folder has no version to go back to
    as_released(pipeline)
    assert "--unredact" in pipeline.run(model=folder, version=load(pipeline.model).id, **WITH_KEY).fails()
    assert alerted_card(pipeline.run(model=folder, unredact="card")) == EVENTS[0]["card"]
