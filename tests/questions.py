"""Questions to a bank, put together at random."""

OPENINGS = ["Why was my", "Where can I see the", "Please check my", "I do not understand this"]
KINDS = ["new", "latest", "pending", "declined", "monthly", "foreign", "second", "joint", "online"]
THINGS = ["payment", "transfer", "refund", "withdrawal", "statement", "deposit", "balance", "limit"]
PLACES = ["shop", "airport", "hotel", "office", "station", "market", "garage", "pharmacy", "cinema"]
TIMES = ["today", "yesterday", "last week", "this morning", "on Monday", "in March", "tonight"]


def messages(rows, rng):
    parts = [OPENINGS, KINDS, THINGS, ["at the", "from the", "near the"], PLACES, TIMES]
    return [
        " ".join(words) + "?" for words in zip(*(rng.choice(x, rows) for x in parts), strict=True)
    ]
