"""The dashboard of how the service is doing."""

from deploy.grafana.panels import SCOPE, Panel, chart, name, number, quantile, rate, series
from stream_detector.service import metric_catalogue as catalogue

DESCRIPTION = "Whether the service keeps up, keeps its state and has the right model."


def rows() -> dict[str, list[Panel]]:
    return {"Now": _now(), "Flow": _flow(), "State": _state(), "Resources": _resources()}


def _increase(metric: catalogue.Metric) -> str:
    return f"increase({series(metric)}[$__rate_interval])"


def _now() -> list[Panel]:
    return [
        number("Ready instances", "Instances whose /readyz answers 200.", f"sum({series(catalogue.READY)})"),
        number("Events a second", catalogue.EVENTS.help, f"sum({rate(catalogue.EVENTS)})"),
        number("Lag", "Records that have not been scored yet.", f"sum({series(catalogue.LAG)})"),
        number(
            "Since progress",
            "How long ago the slowest instance last scored events, or found that none were waiting.",
            f"time() - min({series(catalogue.LAST_PROGRESS)} > 0)",
            "s",
            {90: "orange", 240: "red"},
        ).decimals(0),
        name(
            "Model version",
            "More than one means that a switch is under way, or has failed on some instances.",
            f"group by (model) ({series(catalogue.MODEL_INFO)})",
            "{{model}}",
        ),
        number(
            "Model age",
            "Since the oldest model in use was trained. Past the retraining period, that job is failing.",
            f"time() - min({series(catalogue.MODEL_TIME)} > 0)",
            "s",
        ).decimals(0),
    ]


def _flow() -> list[Panel]:
    return [
        chart(
            "Throughput",
            "Events scored a second. Replayed events rebuild state after a restart or a rebalance.",
            "short",
            {
                "{{instance}}": f"sum by (instance) ({rate(catalogue.EVENTS)})",
                "replayed": f"sum({rate(catalogue.REPLAYED)})",
            },
        ),
        chart(
            "Lag by partition",
            "Lag everywhere calls for more instances; on one partition, it is a hot key.",
            "short",
            {"partition {{partition}}": f"topk(16, max by (partition) ({series(catalogue.LAG)}))"},
        ),
        chart(
            "Event-to-alert delay",
            f"{catalogue.ALERT_DELAY.help} There is a gap where nothing was flagged.",
            "s",
            {"median": quantile(0.5, catalogue.ALERT_DELAY), "99%": quantile(0.99, catalogue.ALERT_DELAY)},
        ),
        chart(
            "Dead letters by reason",
            "Records a second that could not be scored. A reason appears once it has occurred.",
            "short",
            {
                "all": f"sum({rate(catalogue.DEAD_LETTERS)})",
                "{{reason}}": f"sum by (reason) ({rate(catalogue.DEAD_LETTERS)})"
                f" and sum by (reason) ({series(catalogue.DEAD_LETTERS)}) > 0",
            },
        ),
        chart(
            "Stalled instances",
            "Instances that wait for Kafka, for a write to be acknowledged, or for the Schema Registry.",
            "short",
            {"{{cause}}": f"sum by (cause) ({series(catalogue.STALLED)})"},
        ).axis_soft_max(1),
        chart(
            "Rebalances",
            "A few follow each deployment. Steady ones mean an instance that crashes or freezes.",
            "short",
            {
                "rebalances": f"sum({_increase(catalogue.REBALANCES)})",
                "failed commits": f"sum({_increase(catalogue.COMMIT_FAILURES)})",
            },
        ).axis_soft_max(1),
    ]


def _state() -> list[Panel]:
    return [
        chart(
            "Checkpoint age",
            "After a crash, the next owner replays this much of the topic.",
            "s",
            {"oldest partition": f"time() - min({series(catalogue.CHECKPOINT_TIME)})"},
        ),
        chart(
            "Entities",
            "Evictions mean that --max-entities is too low to remember everyone.",
            "short",
            {
                "remembered": f"sum({series(catalogue.ENTITIES)})",
                "evicted": f"sum({_increase(catalogue.EVICTIONS)})",
            },
        ),
        chart(
            "Model switches and lost state",
            "An instance that cannot use a new version keeps the old one.",
            "short",
            {
                "switches": f"sum({_increase(catalogue.MODEL_RELOADS)})",
                "instances that cannot switch": f"sum({series(catalogue.MODEL_RELOAD_FAILING)})",
                "state resets": f"sum({_increase(catalogue.STATE_RESETS)})",
            },
        ).axis_soft_max(1),
    ]


def _resources() -> list[Panel]:
    return [
        chart(
            "Memory",
            "Resident memory. It grows with entities, up to --max-entities.",
            "bytes",
            {"{{instance}}": f"process_resident_memory_bytes{{{SCOPE}}}"},
        ),
        chart(
            "CPU",
            "An instance scores on one core, so near the dashed line it is full.",
            "percentunit",
            {"{{instance}}": f"rate(process_cpu_seconds_total{{{SCOPE}}}[$__rate_interval])"},
            limit=1,
        ),
        chart(
            "Checkpoint size",
            "What a new owner reads before it can score.",
            "bytes",
            {
                "all partitions": f"sum({series(catalogue.CHECKPOINT_BYTES)})",
                "largest": f"max({series(catalogue.CHECKPOINT_BYTES)})",
            },
        ),
    ]
