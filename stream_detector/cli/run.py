"""`run`: the service."""

import gc
import os
import sys
from contextlib import ExitStack, suppress

from stream_detector.errors import UserError
from stream_detector.service import logs
from stream_detector.service.stopping import Interrupted, Stop
from stream_detector.settings.commands import Run

THREAD_VARIABLES = ("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def main(settings: Run) -> None:
    if not settings.input:
        settings.require_brokers()
    elif settings.scores_topic:
        raise UserError("--scores-topic needs Kafka, which --input replaces; for a file, use `score`")
    logs.configure(settings.log_level)
    stop = Stop()
    for variable in THREAD_VARIABLES:  # on batches this small, thread pools cost more CPU than they save time
        os.environ.setdefault(variable, "1")
    gc.disable()  # until start-up is over, which makes imports quicker
    with ExitStack() as stack, suppress(Interrupted):
        _serve(settings, stop, stack)
    logs.info("stopped")


def _serve(settings: Run, stop: Stop, stack: ExitStack) -> None:
    """Imports come late, since numpy and polars read the thread variables as they load."""
    from stream_detector.service.loop import Feed, serve
    from stream_detector.service.metrics import Metrics
    from stream_detector.service.metrics_server import MetricsServer
    from stream_detector.service.model_watcher import ModelWatcher
    from stream_detector.service.reporting import Reporter
    from stream_detector.service.status import Status

    metrics = Metrics()
    reporter = Reporter(metrics, settings.name_entities)
    status = Status(metrics, stop, waits_for_ever=not settings.until_caught_up)
    try:
        url = MetricsServer(settings.metrics_host, settings.metrics_port, metrics, status).url
    except UserError as error:
        if not settings.input or "metrics_port" in settings.model_fields_set:
            raise
        url = f"off: {error}"  # a pipeline that never asked for metrics should not fail over them
    models = ModelWatcher(settings.model, settings, metrics, settings.version, settings.unredact)
    feed: Feed
    if settings.input:
        from stream_detector.events.source import open_source
        from stream_detector.service.line_feeds import FileFeed, PipeFeed

        if settings.input == "-":
            feed = PipeFeed(sys.stdin.fileno(), models, settings.group)
        else:
            feed = FileFeed(open_source(settings.input, settings), models, settings.group)
    else:
        from stream_detector.service.kafka_feed.clients import Clients
        from stream_detector.service.kafka_feed.feed import KafkaFeed

        feed = KafkaFeed(Clients(settings, status.on_wait, stack), settings, models, metrics, status)
    gc.freeze()  # objects loaded so far are permanent, so the garbage collector can skip them
    gc.enable()
    logs.info("started", model=models.current.id, metrics=url)
    serve(feed, reporter, status)
