"""The command that sends a Kafka topic to a monitor."""

import gc
import os
import signal
import sys
from typing import Annotated

from typer import Option

from osdre.cli.options import Url
from osdre.client import Client
from osdre.errors import InputError
from osdre.extras import require

_RETRY_SECONDS = 5
"""Between two notices that the service is down."""
_OBJECTS_PER_COLLECTION = 10_000
"""Each waiting row is several objects. At Python's usual 700, it would search them too often."""


def consume(
    kafka: Annotated[str, Option(metavar="SERVERS", help="Brokers, as HOST:PORT, with commas.")],
    topic: Annotated[str, Option(metavar="T", help="Each message is one row, as JSON or Avro.")],
    url: Url,
    monitor: Annotated[str, Option(metavar="NAME", help="The monitor to send the rows to.")],
    kafka_option: Annotated[
        list[str] | None,
        Option(
            metavar="KEY=VALUE",
            help="A setting of librdkafka. It is added to those in OSDRE_KAFKA_OPTIONS.",
        ),
    ] = None,
    schema_registry: Annotated[
        str | None,
        Option(metavar="URL", envvar="OSDRE_SCHEMA_REGISTRY", help="For messages in Avro."),
    ] = None,
    wait: Annotated[
        float, Option(min=0, help="Seconds that a row waits for earlier ones in other partitions.")
    ] = 5,
    one_reader: Annotated[
        bool,
        Option(
            "--one-reader", help="Do not share partitions: one consumer reads, others stand by."
        ),
    ] = False,
    until_end: Annotated[
        bool, Option("--until-end", help="Stop once the topic has been read to its end.")
    ] = False,
) -> None:
    """Send a Kafka topic's messages to a monitor, each once, and in the order of their times."""
    require("kafka", "consume")
    from osdre.kafka.consumer import Relay

    settings = [*os.environ.get("OSDRE_KAFKA_OPTIONS", "").split(), *(kafka_option or ())]
    if any("=" not in each for each in settings):  # which may be a secret
        raise InputError("give each --kafka-option, and each in OSDRE_KAFKA_OPTIONS, as KEY=VALUE")
    options = {"bootstrap.servers": kafka} | dict(each.split("=", 1) for each in settings)
    avro = None
    if schema_registry:
        from osdre.kafka.avro import AvroReader

        avro = AvroReader(schema_registry)
    # A batch is taken whole or not at all, so any moment will do.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with Client(url, retry_seconds=_RETRY_SECONDS) as client:
        relay = Relay(client, monitor, topic, options, wait, avro, one_reader=one_reader)
        gc.freeze()  # or each full collection would walk every module
        gc.set_threshold(_OBJECTS_PER_COLLECTION)
        try:
            relay.run(until_end=until_end)
        finally:
            sent = relay.sender
            print(f"Rows sent: {sent.rows:,}. Messages skipped: {sent.skipped:,}.")
