"""`rekey`: copy a topic into one keyed by the entity."""

from contextlib import ExitStack, closing, suppress

from stream_detector.errors import UserError
from stream_detector.service import logs
from stream_detector.service.metrics import Metrics
from stream_detector.service.progress import Progress
from stream_detector.service.rekey.claims import ClaimCheck, refuse_other_keys
from stream_detector.service.rekey.copying import KeyBuilder, Rekeyer
from stream_detector.service.rekey.target_topic import ensure_target
from stream_detector.service.status import Status
from stream_detector.service.stopping import Interrupted, Stop
from stream_detector.settings.commands import Rekey
from stream_detector.transport.bulk_writer import BulkWriter
from stream_detector.transport.cluster import Cluster
from stream_detector.transport.member import Member
from stream_detector.transport.producer import Producer
from stream_detector.transport.range_reader import RangeReader
from stream_detector.transport.registry import Registry
from stream_detector.transport.topics import Topics


def main(settings: Rekey) -> None:
    settings.require_brokers()
    fields, name = settings.entity, settings.to or f"{settings.topic}-by-entity"
    if name == settings.topic:
        raise UserError("a topic cannot be copied into itself; choose another --to")
    logs.configure(settings.log_level)
    status = Status(Metrics(), Stop(), waits_for_ever=not settings.until_caught_up)
    cluster = Cluster(settings, status.on_wait)
    with ExitStack() as stack, suppress(Interrupted):
        topics = stack.enter_context(closing(Topics(cluster)))
        source = topics.existing(settings.topic)
        backlog = stack.enter_context(closing(RangeReader(cluster, source.name, skip_oversized=True)))
        target = ensure_target(topics, backlog, source, name, settings.partitions or source.partitions)
        schemas = Registry(settings, status.on_wait) if settings.schema_registry else None
        refuse_other_keys(cluster, topics, target, KeyBuilder(fields, schemas).unchecked_keys)
        producer = stack.enter_context(closing(Producer(cluster)))
        group = f"{settings.group}-rekey-{name}"
        member = stack.enter_context(closing(Member(cluster, source.name, group, settings)))
        rekeyer = Rekeyer(
            settings,
            topics,
            member,
            backlog,
            progress=Progress(member, producer),
            key_builder=KeyBuilder(fields, schemas),
            writer=BulkWriter(producer, target, topics.max_bytes(name)),
            claims=ClaimCheck(topics, member, target, fields),
        )
        with suppress(Interrupted):
            rekeyer.run(status)
        status.finishing = True
        rekeyer.progress.commit()
        logs.info("stopped", copied=rekeyer.writer.written, to=name)
