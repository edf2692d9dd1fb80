"""Writes made opinions for the base to read, since the general text has almost no reviews.

    python benchmarks/opinions.py runs/opinions

They are drawn at random from the model-written phrases in opinions.toml, into two files: reviews, and texts with emoji.
"""

import argparse
import random
import tomllib
from pathlib import Path

import emoji

PHRASES = tomllib.loads(Path(__file__).with_name("opinions.toml").read_text(encoding="utf-8"))
OTHER = {"good": "bad", "bad": "good"}
EMOJI = sorted(character for character in emoji.EMOJI_DATA if len(character) == 1)


class Writer(random.Random):
    def phrase(self, table: dict, key: str) -> str:
        return self.choice(table[key].split())

    def clause(self, topic: dict, mood: str) -> str:
        table = self.choices([topic, PHRASES["general"], *PHRASES["topics"].values()], [5, 4, 1, 1] + [0] * 8)[0]
        kind = self.random()
        if kind < 0.55:
            return self.phrase(table, mood)
        aspect = self.phrase(table, "aspects") * (self.random() < 0.8)
        if kind < (0.72 if mood == "bad" else 0.62):
            return aspect + self.phrase(PHRASES, "negations") + self.phrase(table, f"{OTHER[mood]}_words")
        degree = self.phrase(PHRASES, "degrees") * (self.random() < 0.8)
        return aspect + degree + self.phrase(table, f"{mood}_words") + "了" * (degree == "太")

    def review(self, mood: str, most_clauses: int) -> str:
        topic = self.choice(list(PHRASES["topics"].values()))
        clauses = [self.clause(topic, mood) for _ in range(self.randint(1, most_clauses))]
        if self.random() < 0.25:
            conceded = self.phrase(PHRASES, "concessions") * (self.random() < 0.4) + self.clause(topic, OTHER[mood])
            clauses[:1] = [conceded, self.phrase(PHRASES, "contrasts") + clauses[0]]
        if self.random() < 0.35:
            clauses.insert(0, self.phrase(PHRASES["general"], "openings"))
        marks = self.choices("，。！ ,", [14, 2, 2, 2, 1], k=len(clauses) - 1) + [
            self.choice(["", "", "。", "！", "！！", "…"])
        ]
        return "".join(clause + mark for clause, mark in zip(clauses, marks, strict=True))

    def with_emoji(self, mood: str) -> str:
        """In half of these texts, the emoji alone has an opinion."""
        text = self.review(mood, 1) if self.random() < 0.5 else self.phrase(PHRASES["general"], "openings")
        picture = self.choice(PHRASES[f"{mood}_emoji"] if self.random() < 0.55 else EMOJI) * self.choice([1, 1, 1, 2])
        return picture + text if self.random() < 0.15 else text + picture


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    out, writer = parser.parse_args().out, Writer(0)
    out.mkdir(parents=True, exist_ok=True)
    files = {
        "reviews": (writer.review(writer.choice(list(OTHER)), 6) for _ in range(35_000)),
        "emoji": (writer.with_emoji(writer.choice(list(OTHER))) for _ in range(20_000)),
    }
    for name, texts in files.items():
        (out / f"{name}.txt").write_text("\n".join(dict.fromkeys(texts)) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
