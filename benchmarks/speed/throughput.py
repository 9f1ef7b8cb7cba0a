"""Draining a preloaded topic: beside the peers, and on other shapes of work."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from benchmarks.speed.stage import Stage, Workload
from benchmarks.speed.timing import Cost, cost_of, peer, print_headings, print_row
from benchmarks.speed.traffic import Traffic
from tests.support.web import serving

USUAL = Workload()
KINDS = {
    "`transactions`, a million entities": Workload(
        Traffic(customers=1_000_000), "transactions", history=2_000_000
    ),
    "`sensors`, 10,000 entities": Workload(
        Traffic(customers=10_000, in_turn=True), "sensors", history=1_000_000
    ),
    "1% bad records": Workload(Traffic(broken=0.01)),
    "1% flagged": Workload(Traffic(anomalous=0.01)),
}
SHAPES = {
    "3 numbers": Workload(Traffic(numbers=3)),
    "500 numbers": Workload(Traffic(numbers=500), events=100_000, history=20_000),
    "1 partition": replace(USUAL, partitions=1),
    "64 partitions": replace(USUAL, partitions=64),
    "One record a producer batch": replace(USUAL, batch=1, events=500_000),
    **{codec: replace(USUAL, codec=codec) for codec in ("gzip", "snappy", "lz4", "zstd")},
    "Avro": Workload(Traffic(avro=True), events=500_000),
}


def peers(stage: Stage) -> None:
    def theirs(name: str) -> tuple[Cost, Cost]:
        history = stage.history(USUAL)
        return stage.drain(USUAL, lambda topic, count: peer(name, stage.brokers, topic, count, history))

    costs = {
        "Stream Detector": _ours(stage, USUAL),
        "A bare loop": theirs("bare_loop"),
        "Quix Streams + PyOD": theirs("quix_pyod"),
        "kafka-python + River": theirs("river_trees"),
    }
    events, (our_run, our_start) = stage.scaled(USUAL.events), costs["Stream Detector"]
    print_headings("Stack", "Events a CPU second", "A wall second", "Peak MB", "Our lead", "With start-up")
    for name, (run, start_up) in costs.items():
        net = run - start_up
        leads = f"{net.cpu / (our_run - our_start).cpu:.2f}x", f"{run.cpu / our_run.cpu:.2f}x"
        print_row(name, *_rates(events, net), *leads)


def kinds(stage: Stage) -> None:
    _beside_the_usual(stage, KINDS)


def shapes(stage: Stage) -> None:
    _beside_the_usual(stage, SHAPES)


def group(stage: Stage) -> None:
    """The broker needs a share of the same cores."""
    events = stage.scaled(5 * USUAL.events)
    topic = stage.topic(USUAL, events)
    print_headings("Instances", "Events a wall second, with start-up", "CPU seconds of each")
    for count in 1, 2:
        command = stage.service(USUAL, topic, "--until-caught-up", group=f"group-of-{count}")
        with ThreadPoolExecutor() as pool:
            costs = list(pool.map(cost_of, [command] * count))
        shares = ", ".join(f"{cost.cpu:.1f}" for cost in costs)
        print_row(count, f"{events / max(cost.wall for cost in costs):,.0f}", shares)


def _beside_the_usual(stage: Stage, workloads: dict[str, Workload]) -> None:
    print_headings("Work", "Events a CPU second", "A wall second", "Peak MB", "Against the usual")
    usual = 0.0
    for name, workload in ({"The usual": USUAL} | workloads).items():
        run, start_up = _ours(stage, workload)
        events, net = stage.scaled(workload.events), run - start_up
        usual = usual or events / net.cpu
        print_row(name, *_rates(events, net), f"{events / net.cpu / usual:.2f}x")


def _ours(stage: Stage, workload: Workload) -> tuple[Cost, Cost]:
    with serving(lambda *_: (200, {"schema": workload.traffic.avro_schema})) as registry:
        flags = ["--until-caught-up", *(["--schema-registry", registry] if workload.traffic.avro else [])]
        return stage.drain(workload, lambda topic, _: stage.service(workload, topic, *flags))


def _rates(events: int, cost: Cost) -> tuple[str, ...]:
    return (
        f"{round(events / cost.cpu, -2):,.0f}",
        f"{round(events / cost.wall, -2):,.0f}",
        f"{cost.megabytes:.0f}",
    )
