"""A Kafka topic's messages, sent to a monitor so that each counts once."""
