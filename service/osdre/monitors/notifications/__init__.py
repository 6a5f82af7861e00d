"""Events on their way to the operator's destinations: an outbox, and what empties it."""
