"""Made opinions for the base to read, since the general text has almost no reviews.

    python benchmarks/base/opinions.py runs/opinions

They are drawn at random from the model-written phrases in opinions.toml, so each one's aspects and polarity are known.
The command writes two files: reviews, and texts with emoji.
"""

import argparse
import random
import tomllib
from pathlib import Path
from typing import NamedTuple

import emoji

PHRASES = tomllib.loads(Path(__file__).with_name("opinions.toml").read_text(encoding="utf-8"))
ASPECTS = list(PHRASES["aspects"])
MOODS = {1: "good", -1: "bad"}
EMOJI = sorted(character for character in emoji.EMOJI_DATA if len(character) == 1)


class Opinion(NamedTuple):
    text: str
    aspects: tuple[str, ...]  # one for each clause that has any
    polarity: int  # 1, -1, or 0 if it has no opinion
    is_negated: bool = False


class Writer(random.Random):
    def phrase(self, table: dict, key: str, chance: float = 1.0) -> str:
        return self.choice(table[key].split()) * (self.random() < chance)

    def clause(self, polarity: int) -> Opinion:
        aspect = self.choice([*ASPECTS, "overall", "overall"])
        table, mood, other = PHRASES["aspects"][aspect], MOODS[polarity], MOODS[-polarity]
        # Each form is a table's key, the key of the words before it, and its weight.
        forms = [(mood, None, 4), (f"{mood}_words", "degrees", 4), (f"{other}_words", "negations", 3)]
        if polarity > 0:
            forms += [("faults", "never", 2), ("flaws", "lacks", 1.5)]
        else:
            forms += [("bad_words", "slightly", 2), ("faults", "often", 2), ("flaws", "has", 1), ("merits", "lacks", 1)]
        forms = [form for form in forms if form[0] in table]
        [(key, before, _)] = self.choices(forms, [weight for *_, weight in forms])
        text, is_negated = self.phrase(table, key), before in ("negations", "never", "lacks")
        if before:
            text = self.phrase(PHRASES, before, 1 if is_negated or key == "flaws" else 0.85) + text
            has_subject = self.random() < (0.75 if key.endswith("words") else 0.25)
            text = (self.phrase(table, "subjects") if has_subject else self.phrase(PHRASES, "things", 0.3)) + text
        text = self.phrase(PHRASES, "fillers", 0.2) + text + self.phrase(PHRASES, "particles", 0.15)
        return Opinion(text, (aspect,), polarity, is_negated)

    def aside(self) -> Opinion:
        aspect = self.choice([name for name in ASPECTS if "neutral" in PHRASES["aspects"][name]])
        if self.random() < 0.3:
            return Opinion(self.phrase(PHRASES["aspects"][aspect], "neutral"), (aspect,), 0)
        return Opinion(self.phrase(PHRASES, "fillers", 0.2) + self.phrase(PHRASES, "asides"), (), 0)

    def review(self, polarity: int, most_clauses: int) -> Opinion:
        """What follows a contrast decides its polarity."""
        parts = [self.clause(polarity) for _ in range(self.randint(1, most_clauses))]
        clauses = [part.text for part in parts]
        if most_clauses > 1 and self.random() < 0.25:
            parts.append(conceded := self.clause(-polarity))
            concession = self.phrase(PHRASES, "concessions", 0.4) + conceded.text
            clauses[:1] = [concession, self.phrase(PHRASES, "contrasts") + clauses[0]]
        if most_clauses > 1 and self.random() < 0.35:
            clauses.insert(0, self.phrase(PHRASES, "asides"))
        marks = self.choices("，。！ ,", [14, 2, 2, 2, 1], k=len(clauses) - 1)
        marks.append(self.choice(["", "", "", "", "。", "！", "！！", "…"]))
        text = "".join(clause + mark for clause, mark in zip(clauses, marks, strict=True))
        aspects = tuple(aspect for part in parts for aspect in part.aspects)
        return Opinion(text, aspects, polarity, any(part.is_negated for part in parts))

    def with_emoji(self, polarity: int) -> Opinion:
        """In half of these texts, the emoji alone has an opinion."""
        said = (
            self.review(polarity, 1) if self.random() < 0.5 else Opinion(self.phrase(PHRASES, "asides"), (), polarity)
        )
        pictures = PHRASES[f"{MOODS[polarity]}_emoji"] if self.random() < 0.55 or not said.aspects else EMOJI
        picture = self.choice(pictures) * self.choice([1, 1, 1, 2])
        return said._replace(text=picture + said.text if self.random() < 0.15 else said.text + picture)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    out, writer = parser.parse_args().out, Writer(0)
    out.mkdir(parents=True, exist_ok=True)
    files = {
        "reviews": (writer.review(writer.choice(list(MOODS)), 6).text for _ in range(35_000)),
        "emoji": (writer.with_emoji(writer.choice(list(MOODS))).text for _ in range(20_000)),
    }
    for name, texts in files.items():
        (out / f"{name}.txt").write_text("\n".join(dict.fromkeys(texts)) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
