"""Find a shift of topic in text, from its sentence embeddings.

    pip install '.[train]' sentence-transformers
    apt-get install wordnet-base
    python examples/topic_shift.py

The texts are definitions of nouns from WordNet 3.0 (© 2006 Princeton University), and a text's
topic is the file that WordNet's lexicographers put it in.
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd
from sentence_transformers import SentenceTransformer

import osdre
from osdre_training import fit

TOPICS = {
    **{4: "act", 5: "animal", 6: "artifact", 7: "attribute", 10: "communication"},
    **{13: "food", 15: "location", 18: "person", 20: "plant", 26: "state"},
}
WINDOW_ROWS = 1000


def definitions(wordnet: Path, rows: int) -> pd.DataFrame:
    """As many of each topic, shuffled."""
    lines = [line for line in (wordnet / "data.noun").read_text().splitlines() if line[0] != " "]
    texts = pd.DataFrame(
        {
            "topic": [TOPICS.get(int(line.split()[1])) for line in lines],
            "text": [line.split("|")[1].split(";")[0].strip() for line in lines],
        }
    ).drop_duplicates("text")
    chosen = texts.groupby("topic").sample(rows // len(TOPICS), random_state=0)
    return chosen.sample(frac=1, random_state=0, ignore_index=True)


def embedded(texts: pd.DataFrame) -> pd.DataFrame:
    """Each cell of `embedding` is an array of 384 numbers. `words` is an ordinary column."""
    encoder = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
    vectors = encoder.encode(texts["text"].tolist())
    return texts.assign(embedding=list(vectors), words=texts["text"].str.split().str.len())


def show_shift(table: pd.DataFrame) -> None:
    reference, later = table[: len(table) // 2], table[len(table) // 2 :]
    with tempfile.TemporaryDirectory() as folder:
        fit(reference, ignore=["text", "topic"]).save(Path(folder, "topics"))
        model = osdre.load(Path(folder, "topics"))

    food, rest = later[later["topic"] == "food"], later[later["topic"] != "food"]
    for share in (0.1, 0.2):
        count = round(share * WINDOW_ROWS)
        drift = model.drift(pd.concat([food[:count], rest[: WINDOW_ROWS - count]]))
        columns = ", ".join(f"{column.name} {column.kl:.3f}" for column in drift.columns)
        print(
            f"{share:.0%} food: drifted {drift.drifted}, p {drift.p_value:.2g}, "
            f"KL {drift.kl:.3f} ({columns})"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--wordnet", type=Path, default=Path("/usr/share/wordnet"))
    parser.add_argument("--texts", type=int, default=20_000, help="from 4,000 to 20,000")
    parser.add_argument("--cache", type=Path, help="a Parquet file that keeps the embeddings")
    options = parser.parse_args()
    if options.cache and options.cache.exists():
        table = pd.read_parquet(options.cache)
    else:
        table = embedded(definitions(options.wordnet, options.texts))
        if options.cache:
            table.to_parquet(options.cache)
    show_shift(table)


if __name__ == "__main__":
    main()
