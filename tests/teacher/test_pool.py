import random

from bfpf.data.entities.lexicon import common_nouns
from bfpf.data.examples import Example
from bfpf.teacher.base import Teacher
from bfpf.teacher.pool import Unlabelled, choose_pool, hold_out


class Counting(Teacher):
    def label(self, texts):
        return None


def test_made_texts_take_in_the_words_and_nothing_that_is_held_out():
    generator = random.Random(0)
    texts = [Example(chr(0x4E00 + number) * generator.randint(5, 40)) for number in range(100)]
    words, test = [f"<{number}>" for number in range(50)], texts[:5]
    pool = choose_pool(Unlabelled(texts), [], test, Counting(), 20_000, 30, words)
    made = "".join(row.text for row in pool.made)
    unseen = [*test, *(pool.real[index] for index in hold_out(len(pool.real), 0)[1])]
    assert all(word in made for word in words) and not any(row.text[0] in made for row in unseen)
    assert len(unseen) > len(test) and 10_000 < sum(Counting().cost(pool.texts)) <= 20_000


def test_the_dictionary_gives_nouns_and_names_by_frequency():
    nouns = common_nouns()
    assert nouns.index("中国") < nouns.index("荷兰") < nouns.index("毕加索") and "我们" not in nouns
