"""Random runs of all that people do to a sheet's answers, against a plain dictionary of what they said."""

import csv
import shutil
import tempfile
from collections import defaultdict
from contextlib import nullcontext
from itertools import count
from pathlib import Path
from unittest import mock

import openpyxl
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

import bfpf

OPTIONS = ["情感", "方面:several", "大类,小类:levels", "产品:entities"]
ONE, SEVERAL, LEVELS, ENTITIES = TARGETS = [option.partition(":")[0] for option in OPTIONS]
TEXTS = [f"第{number}个耳机和手机，耳机{'好差'[number % 2]}" for number in range(6)]
NAMES = {
    ONE: ["好", "差", "中"],
    SEVERAL: ["价", "质", "色"],
    LEVELS: ["甲", "甲 > 一", "甲 > 二", "乙 > 三"],
    ENTITIES: ["产品", "牌"],
}
PLACES = [(3, 5), (6, 8), (9, 11)]
ME, CELL = "我", "the sheet's own cell"
targets, texts, data = st.sampled_from(TARGETS), st.sampled_from(TEXTS), st.data()


def name_of(item):
    """An answer is a set of labels, or of entities as a start, an end and a type."""
    return item if isinstance(item, str) else item[2]


def new_name(name, old, new):
    is_under = new and name.startswith(f"{old} > ") and ">" not in new
    return new if name == old else new + name[len(old) :] if is_under else name


def renamed(target, answer, old, new):
    names = [(item, new_name(name_of(item), old, new)) for item in answer]
    kept = frozenset(name if isinstance(item, str) else (*item[:2], name) for item, name in names if name)
    return kept if kept or target in (SEVERAL, ENTITIES) else None


def what_was_said(history):
    """For each target and text, who said what. Also each target's renamings, which those who come later follow."""
    said, renamings = defaultdict(dict), defaultdict(list)
    for who, action, *details in history:
        if action == "rename":
            target, old, new = details
            renamings[target] += [(old, new)] * bool(new)
            for key in (key for key in list(said) if key[0] == target):
                changed = {person: renamed(target, answer, old, new) for person, answer in said[key].items()}
                said[key] = {person: answer for person, answer in changed.items() if answer is not None}
            continue
        for key, answer, replaces in details:
            for old, new in renamings[key[0]] if who != ME else ():
                answer = renamed(key[0], answer, old, new)
            said[key] = {person: own for person, own in said[key].items() if person == CELL or not replaces}
            said[key][who] = answer
    return said, renamings


def verdict(by_person):
    answers = {answer for person, answer in by_person.items() if person != CELL}
    return "disputed" if len(answers) > 1 else answers.pop() if answers else by_person.get(CELL)


def as_set(value):
    items = value if isinstance(value, list) else [value]
    return frozenset(item if isinstance(item, str) else (item["start"], item["end"], item["label"]) for item in items)


class Labelling(RuleBasedStateMachine):
    def __init__(self, base):
        super().__init__()
        self.base, self.folder, self.fresh = base, Path(tempfile.mkdtemp()), count()
        self.sheet, self.file = self.folder / "a.csv", self.folder / "answers"
        self.rows, self.cells, self.history, self.copy = TEXTS[:4], {}, [], b""
        self.save()
        self.work = self.opened()

    def opened(self, **options):
        defaults = {"targets": OPTIONS, "person": ME, "answers": self.file, "base": self.base}
        return bfpf.Annotation(self.sheet, **defaults | options)

    def save(self):
        with self.sheet.open("w", encoding="utf-8", newline="") as file:
            (writer := csv.writer(file)).writerow(["文本", ONE, SEVERAL, "大类", "小类"])
            for text in self.rows:
                one, several, path = ("、".join(sorted(self.cells.get((name, text), ()))) for name in TARGETS[:3])
                writer.writerow([text, one, several, *path.partition(" > ")[::2]])

    def verdict(self, target, text):
        return verdict(what_was_said(self.history)[0][target, text])

    def labels(self, target):
        return [label["name"] for label in self.work.status()["targets"][TARGETS.index(target)]["labels"]]

    def usable(self, target):
        """Giving a renamed label's name to a new one has tests of its own."""
        renamings = what_was_said(self.history)[1][target]
        names = sorted({*NAMES[target], *self.labels(target)})
        kept = [name for name in names if all(new_name(name, *renaming) == name for renaming in renamings)]
        return kept or [f"类{next(self.fresh)}"]

    def draw(self, data, target, names=None, fewest=0):
        names = st.sampled_from(names or self.usable(target))
        if target == ENTITIES:
            return frozenset(
                (*place, name) for place, name in data.draw(st.dictionaries(st.sampled_from(PLACES), names)).items()
            )
        return frozenset(
            data.draw(st.lists(names, min_size=fewest, max_size=2)) if target == SEVERAL else [data.draw(names)]
        )

    def id_of(self, text):
        return self.work.search(text)[0]["id"]

    def say(self, id, text, answers):
        statements = [((name, text), own, self.verdict(name, text) == "disputed") for name, own in answers.items()]
        self.work.answer(id, {name: sorted(own) for name, own in answers.items()})
        self.history.append((ME, "say", *statements))

    @rule(name=targets, data=data)
    def answer(self, name, data):
        text = data.draw(st.sampled_from(self.rows))
        self.work.recorder._queue.drawn.clear()  # as when the row is opened in the table, and not in the audit
        self.say(self.id_of(text), text, {name: self.draw(data, name)})

    @rule(data=data)
    def audit(self, data):
        for row in self.work.audit(1):
            if open_targets := [name for name in TARGETS if self.verdict(name, row["text"]) is None]:
                self.say(row["id"], row["text"], {name: self.draw(data, name) for name in open_targets})

    @rule(name=targets, overwrite=st.booleans(), data=data)
    def label_in_bulk(self, name, overwrite, data):
        chosen, given, changes = sorted(data.draw(st.sets(st.sampled_from(self.rows)))), self.draw(data, name), []
        for text in chosen:
            earlier = answer = self.verdict(name, text)
            if earlier is None or overwrite:
                answer = given
            elif earlier != "disputed" and name in (SEVERAL, ENTITIES):
                taken = {item[:2] for item in earlier if name == ENTITIES}
                answer = earlier | {item for item in given if item[:2] not in taken}
            changes += [((name, text), answer, True)] * (answer != earlier)
        ids = list(map(self.id_of, chosen))
        assert self.work.answer_many(ids, {name: sorted(given)}, overwrite=overwrite) == len(changes)
        self.history += [(ME, "say", *changes)] * bool(changes)

    @rule()
    def undo(self):
        self.work.undo()
        if mine := [place for place, (who, *_) in enumerate(self.history) if who == ME]:
            del self.history[mine[-1]]

    @rule(name=targets)
    def add_a_class(self, name):
        self.work.add_label(
            f"甲 > 类{next(self.fresh)}" if name == LEVELS and "甲" in self.usable(name) else f"类{next(self.fresh)}",
            target=name,
        )

    @rule(name=targets, how=st.sampled_from(["rename", "merge", "delete"]), data=data)
    def change_a_class(self, name, how, data):
        used = {
            name_of(item)
            for text in TEXTS
            if (own := self.verdict(name, text)) not in (None, "disputed")
            for item in own
        }
        if not used:
            return
        old = data.draw(st.sampled_from(sorted(used)))
        if how == "delete":
            self.work.delete_label(old, target=name)
            new = None
        else:
            others = [label for label in self.usable(name) if label != old and how == "merge"]
            new = data.draw(st.sampled_from(others or [f"{''.join(old.rpartition(' > ')[:2])}类{next(self.fresh)}"]))
            self.work.rename(old, new, target=name)
        self.history.append((ME, "rename", name, old, new))

    @rule(name=st.sampled_from(TARGETS[:3]), data=data)
    def edit_a_cell(self, name, data):
        key, answer = (name, data.draw(st.sampled_from(self.rows))), self.draw(data, name, NAMES[name], fewest=1)
        if self.cells.get(key) != answer:
            self.cells[key] = answer
            self.history.append((CELL, "say", (key, answer, True)))
            self.save()

    @rule(data=data)
    def sort_add_and_repeat_rows(self, data):
        self.rows = list(data.draw(st.permutations([*dict.fromkeys(self.rows), data.draw(texts)])))
        self.save()

    @rule(data=data)
    def remove_a_row(self, data):
        """Its text may come back, and must then have its answers. One with cells would take those along."""
        if len(bare := [text for text in self.rows if not any(own == text for _, own in self.cells)]) > 1:
            self.rows.remove(data.draw(st.sampled_from(bare)))
            self.save()

    @rule(name=targets, is_clock_behind=st.booleans(), data=data)
    def take_in_a_colleagues_file(self, name, is_clock_behind, data):
        """They know nothing of what was renamed or deleted here."""
        person, text = f"同事{next(self.fresh)}", data.draw(st.sampled_from(self.rows))
        answer, is_edited = self.draw(data, name, NAMES[name]), any(who == CELL for who, *_ in self.history)
        clock = mock.patch("time.time_ns", lambda: 10**9) if is_clock_behind and not is_edited else nullcontext()
        with clock, self.opened(person=person, answers=self.folder / person) as theirs:
            theirs.answer(theirs.search(text)[0]["id"], {name: sorted(answer)})
        self.work.close()
        self.work = self.opened(reviewed=self.folder / person)
        self.history.append((person, "say", ((name, text), answer, False)))

    @rule(is_killed=st.booleans())
    def reopen(self, is_killed):
        with mock.patch.object(self.work.work.answers.log, "close") if is_killed else nullcontext():
            self.work.close()
        self.work = self.opened()

    @precondition(lambda self: self.history)
    @rule()
    def a_sync_client_puts_back_an_earlier_copy(self):
        earlier, self.copy = self.copy, self.file.read_bytes()
        self.file.unlink()
        if earlier:
            self.file.write_bytes(earlier)

    @invariant()
    def the_page_shows_what_was_said(self):
        status, rows = self.work.status(), {row["text"]: row["targets"] for row in self.work.search("")}
        for name, counts in zip(TARGETS, status["targets"], strict=True):
            expected = {text: self.verdict(name, text) for text in self.rows}
            cells = {text: row[name] for text, row in rows.items()}
            shown = {
                text: "disputed" if own["said"] else None if own["answer"] is None else as_set(own["answer"])
                for text, own in cells.items()
            }
            assert shown == expected
            answers = [set(map(name_of, own)) for own in expected.values() if own not in (None, "disputed")]
            by_label = {label["name"]: label["count"] for label in counts["labels"] if label["count"]}
            assert by_label == {label: sum(label in own for own in answers) for own in answers for label in own}

    def check_the_written_sheet(self):
        """Its people's answers are read twice: from its cells, and as `--reviewed` reads them."""
        written = self.work.write(self.folder / "out.xlsx", wait=False)
        header, *rows = openpyxl.load_workbook(written).worksheets[0].values
        with bfpf.Annotation(sorted(set(self.rows)), targets=OPTIONS, reviewed=written, base=self.base) as again:
            read = {row["text"]: row["targets"] for row in again.search("")}
        for text, row in zip(self.rows, (dict(zip(header, row, strict=True)) for row in rows), strict=True):
            for name in TARGETS:
                expected, column = self.verdict(name, text), name.partition(",")[0]
                if expected in (None, "disputed"):
                    assert row[f"final_{column}_来源"] != "person" and read[text][name]["answer"] is None
                    continue
                assert row[f"final_{column}_来源"] == "person" and as_set(read[text][name]["answer"]) == expected
                if name != ENTITIES:
                    labels = {label.partition(" > ")[0] for label in expected}
                    assert set(row[f"final_{column}"].split("、")) == (labels or {"无"})

    def teardown(self):
        try:
            self.check_the_written_sheet()
        finally:
            self.work.close()
            shutil.rmtree(self.folder)


def test_an_answer_changes_only_when_a_person_changes_it(base):
    quick = {"max_examples": 20, "stateful_step_count": 30, "deadline": None, "database": None}
    seeded = settings(**quick, derandomize=True, suppress_health_check=list(HealthCheck))
    run_state_machine_as_test(lambda: Labelling(base), settings=seeded)
