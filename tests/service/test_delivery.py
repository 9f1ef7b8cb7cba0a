"""Nothing is lost, and no score changes, whatever happens to the process."""

from tests.support.disturbances import kill_repeatedly, shuffle_members, traffic
from tests.support.payments import outrageous, payments


def test_kills_at_random_moments_change_no_alert(pipeline):
    with traffic(pipeline.create(2), payments(20_000), rate=500):
        kill_repeatedly(pipeline, times=3)
    pipeline.drain()
    pipeline.assert_undisturbed(duplicates=True)
    assert pipeline.live_checkpoints() == {pipeline.pointer(partition)["id"] for partition in range(2)}


def test_instances_that_join_freeze_and_leave_change_no_alert(pipeline):
    with traffic(pipeline.create(4), payments(20_000), rate=500):
        survivor = shuffle_members(pipeline, partitions=4)
    survivor.until(pipeline.is_committed)
    pipeline.assert_undisturbed(duplicates=True)
    assert survivor.metric("state_resets_total") == 0


def test_sigterm_and_rebalances_under_load_repeat_no_alert(pipeline):
    with traffic(pipeline.create(2), payments(20_000), rate=1000):
        first = pipeline.run().ready()
        second = pipeline.run().ready()
        second.until(lambda: second.metric("events_total") > 200)
        first.stop()
        second.reaches("partitions", 2)
        assert second.metric("commit_failures_total") == 0
        second.stop()
    last = pipeline.drain()
    pipeline.assert_undisturbed()
    assert [entry["replayed"] for entry in last.logs("restored")] == [0, 0]


def test_a_topic_that_is_quiet_for_longer_than_the_group_timeout_keeps_its_member(pipeline):
    first, second = map(outrageous, payments(2))
    service = pipeline.create().run(session_timeout=3).ready()
    pipeline.send([first])
    service.until(pipeline.is_committed)
    quiet_since = service.metric("last_progress_timestamp_seconds")
    service.until(lambda: service.metric("last_progress_timestamp_seconds") > quiet_since + 4)
    pipeline.send([second])
    service.until(pipeline.is_committed)
    assert (service.metric("rebalances_total"), service.metric("commit_failures_total")) == (1, 0)
    pipeline.assert_undisturbed()
