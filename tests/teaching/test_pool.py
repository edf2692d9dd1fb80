import random

from bfpf.data.entities.lexicon import common_nouns
from bfpf.data.examples import Example
from bfpf.fitting.task import Task, Unlabelled
from bfpf.targets.base import Answered
from bfpf.targets.entities import Entities
from bfpf.teaching.pool import choose_pool
from bfpf.teaching.teacher import Teacher


class Counting(Teacher):
    def label(self, texts):
        return None


def test_made_texts_take_in_the_words_and_nothing_that_is_held_out(monkeypatch):
    generator = random.Random(0)
    texts = [Example(chr(0x4E00 + number) * generator.randint(5, 40)) for number in range(100)]
    words, test = [f"<{number}>" for number in range(50)], texts[:5]
    monkeypatch.setattr("bfpf.teaching.pool.common_nouns", lambda: words)
    task = Task([Entities()], Answered([], {"": []}), Unlabelled(texts), Answered(test, {}))
    pool = choose_pool(task, Counting(), may_make=True, tokens=20_000)
    made = "".join(row.text for row in pool.made)
    unseen = [*test, *pool.held_out]
    assert all(word in made for word in words) and not any(row.text[0] in made for row in unseen)
    assert len(unseen) > len(test) and 10_000 < sum(Counting().cost(pool.texts)) <= 20_000


def test_the_dictionary_gives_nouns_and_names_by_frequency():
    nouns = common_nouns()
    assert nouns.index("中国") < nouns.index("荷兰") < nouns.index("毕加索") and "我们" not in nouns
