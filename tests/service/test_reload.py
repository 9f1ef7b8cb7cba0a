"""A new model takes over with no restart and no gap, and a broken one never does."""

import shutil

from stream_detector import load
from tests.support.disturbances import traffic
from tests.support.payments import payments


def publish(source, folder):
    shutil.copytree(source / "versions", folder / "versions", dirs_exist_ok=True)
    shutil.copy(source / "current.json", folder / "next.json")
    (folder / "next.json").replace(folder / "current.json")


def test_only_a_whole_model_takes_over(pipeline, newer, tmp_path):
    folder, old, new = shutil.copytree(pipeline.model, tmp_path / "model"), load(pipeline.model), load(newer)
    service = pipeline.create().run(model=folder).ready()
    with traffic(pipeline, payments(20_000), rate=500):
        half = (
            shutil.copytree(newer / "versions" / new.id, folder / "versions" / new.id) / "weights.safetensors"
        )
        half.write_bytes(half.read_bytes()[:1000])
        shutil.copy(newer / "current.json", folder)
        service.reaches("model_reload_failing", 1)
        failures = service.metric("model_reload_failures_total")
        (folder / "current.json").write_text("corrupt")
        service.until(lambda: service.metric("model_reload_failures_total") > failures)
        assert service.ready().metric("model_info", model=old.id) == 1

        publish(newer, folder)
        service.reaches("model_info", 1, model=new.id).reaches("model_reload_failing", 0)
        barrier = pipeline.pointer()["offset"]
        service.until(lambda: service.metric("events_total") > barrier + 500)
    service.until(pipeline.is_committed)
    pipeline.assert_undisturbed(switch=(barrier, new))
    assert {alert["model"] for alert in pipeline.alerts()} == {old.id, new.id}


def test_a_start_on_a_damaged_version_serves_the_one_before_until_it_is_repaired(pipeline, newer, tmp_path):
    folder, old, new = shutil.copytree(pipeline.model, tmp_path / "model"), load(pipeline.model), load(newer)
    publish(newer, folder)
    pipeline.create().send(payments(500))
    (folder / "versions" / new.id / "weights.safetensors").write_text("damaged")
    (entry,) = pipeline.drain(model=folder).logs("keeping the model in use")
    assert entry["model"] == old.id and new.id in entry["problem"]
    pipeline.assert_undisturbed()

    shutil.rmtree(folder / "versions" / new.id)  # now only the group's commits tell what was redacted
    service = pipeline.run(model=folder).ready().reaches("model_info", 1, model=old.id)
    assert service.metric("model_reload_failing") == service.metric("model_reload_failures_total") == 1
    publish(newer, folder)
    service.reaches("model_info", 1, model=new.id).reaches("model_reload_failing", 0)


def test_a_rollback_reaches_a_running_service_and_keeps_its_entities(pipeline, start, newer, tmp_path):
    folder, old, events = (
        shutil.copytree(pipeline.model, tmp_path / "model"),
        load(pipeline.model),
        payments(3000),
    )
    publish(newer, folder)
    pipeline.create().send(events[:1500])
    service = pipeline.run(model=folder)
    service.until(pipeline.is_committed)
    listing = start("versions", model=folder, roll_back=True).succeeds().stdout.splitlines()
    assert [old.id in line for line in listing if "current" in line] == [True]
    service.reaches("model_info", 1, model=old.id)
    pipeline.send(events[1500:])
    service.until(pipeline.is_committed)
    pipeline.model = newer
    pipeline.assert_undisturbed(switch=(1500, old))


def test_a_restart_that_finds_a_newer_model_replays_under_the_old_one_first(pipeline, newer, tmp_path):
    folder, events = shutil.copytree(pipeline.model, tmp_path / "model"), payments(3000)
    pipeline.create().send(events[:1500])
    service = pipeline.run(model=folder, session_timeout=2)
    service.until(pipeline.is_committed)
    service.kill()
    publish(newer, folder)
    pipeline.send(events[1500:])
    assert pipeline.drain(model=folder).logs("restored")[0]["replayed"] == 1500
    pipeline.assert_undisturbed(switch=(1500, load(newer)))
