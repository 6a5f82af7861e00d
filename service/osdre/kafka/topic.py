"""What Kafka says of a topic: its partitions, and where they begin and end."""

import logging
from collections.abc import Iterable, Mapping
from typing import Any

from confluent_kafka import (
    OFFSET_BEGINNING,
    OFFSET_END,
    Consumer,
    KafkaError,
    KafkaException,
    TopicPartition,
)

from osdre.errors import InputError, UnreachableError
from osdre.kafka.resuming import Extents
from osdre.tables.messages import quoted

_ANSWER_SECONDS = 20


class Topic:
    """Asks the brokers about one topic.

    It has connections of its own. A broker answers each connection's requests in order, so on
    those that read messages a question would wait behind a fetch of up to `fetch.wait.max.ms`.
    """

    def __init__(self, name: str, config: Mapping[str, Any]) -> None:
        self.name, self._kafka = name, connect(config)

    def partitions(self) -> list[int]:
        try:
            found = self._kafka.list_topics(self.name, _ANSWER_SECONDS).topics[self.name]
        except KafkaException as error:
            raise _no_answer(error) from error
        if found.error:
            raise InputError(f"the topic {quoted(self.name)} cannot be read: {found.error.str()}")
        return sorted(found.partitions)

    def extents(self) -> Extents:
        numbers = self.partitions()
        oldest, ends = self._offsets(numbers, OFFSET_BEGINNING), self.ends(numbers)
        return {number: (oldest[number], ends[number]) for number in numbers}

    def ends(self, numbers: Iterable[int]) -> dict[int, int]:
        """For each of those partitions, the offset after its newest message."""
        return self._offsets(numbers, OFFSET_END)

    def close(self) -> None:
        self._kafka.close()

    def _offsets(self, numbers: Iterable[int], which: int) -> dict[int, int]:
        """Kafka takes `which` in the place of a time, and answers for many partitions at once."""
        asked = [TopicPartition(self.name, number, which) for number in numbers]
        try:
            self._kafka.poll(0)  # or its log's lines would pile up
            answers = self._kafka.offsets_for_times(asked, _ANSWER_SECONDS)
        except KafkaException as error:
            raise _no_answer(error) from error
        for each in answers:
            if each.error or each.offset < 0:
                raise UnreachableError(f"no answer from Kafka for partition {each.partition}")
        return {each.partition: each.offset for each in answers}


def connect(config: Mapping[str, Any]) -> Consumer:
    """A client with those settings of librdkafka. It joins no group until it subscribes."""
    try:
        return Consumer(dict(config), logger=logging.getLogger("osdre.kafka"))
    except (KafkaException, TypeError, ValueError) as error:
        raise InputError(f"a Kafka option is wrong: {_words(error)}") from error


def _no_answer(error: KafkaException) -> UnreachableError:
    return UnreachableError(f"no answer from Kafka: {_words(error)}")


def _words(error: Exception) -> str:
    cause = error.args[0] if error.args else error
    return str(cause.str() if isinstance(cause, KafkaError) else cause)
