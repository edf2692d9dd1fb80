"""Changes one setting at a time, and scores it on the development files. Prints one JSON line a run.

    python benchmarks/ablation.py head shopping tnews massive csldcp cars
    python benchmarks/ablation.py student shopping tnews weibo --jobs 8
    python benchmarks/ablation.py student csldcp --only muon=False width=256 pool=150000

The head is scored as the mean of three splits. `seed=1` shows a student's noise, and `pool` is the teacher's budget.
"""

import multiprocessing
import time
from ast import literal_eval
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial

from common import BERT, arguments, report
from defaults import student_scores, teacher_scores

from bfpf.messages import silenced
from bfpf.tasks.defaults import DEFAULTS

CHANGES = {
    "head": "alignment_power=0 ngram_weight=0 penalty=0.2 penalty=3 word_weight=0.001 "
    "pool_weight=0 pool_ngram_weight=0 pool_penalty=30 pool_weight=0.5 pool_examples=9999 "
    "gap_examples=0",
    "student": "seed=1 tokens=300000 learning_rate=0.0003 logit_weight=0.001 state_weight=0 sharpness=1 dropped=0 "
    "balance=0 muon=False ngram_powers=() ngram_powers=[0] made_weight=1 made_per_text=0 negation_tokens=0 gate_loss=0 "
    "read_share=1 screened_epochs=8 pool=100000 pool=700000",
}


def run(args, job: tuple[str, str]) -> dict:
    task, change = job
    values = {
        name: literal_eval(value) for name, _, value in (word.partition("=") for word in change.split(",") if word)
    }
    head, student = (
        replace(part, **{name: values.pop(name) for name in vars(part) if name in values})
        for part in (DEFAULTS.head, DEFAULTS.student)
    )
    others = {name: values.pop(name) for name in vars(DEFAULTS) if name in values}
    defaults = replace(DEFAULTS, head=head, student=student, **others)
    if "pool" in values:
        defaults = replace(defaults, pool_tokens=((0, values["pool"]),), tagger_pool_tokens=values.pop("pool"))
    if change and defaults == DEFAULTS and not values:
        raise ValueError(f"{change} is the default, so it would measure nothing.")
    started = time.perf_counter()
    with silenced():
        if args.part == "head":
            scores = {"teacher": teacher_scores(args.data, task, defaults, range(3), args.base or BERT)}
        else:
            scores = student_scores(args.data, task, defaults, args.base, **values)
    return {"task": task, "change": change or "none", **scores, "seconds": round(time.perf_counter() - started)}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("part", choices=list(CHANGES))
    parser.add_argument("tasks", nargs="+", help="as in defaults.py")
    parser.add_argument("--only", nargs="*", help="these changes in place of the usual ones")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--base")
    args = parser.parse_args()
    changes = (
        ["", *CHANGES[args.part].split()] if args.only is None else [word.removeprefix("none") for word in args.only]
    )
    with ProcessPoolExecutor(args.jobs, multiprocessing.get_context("spawn")) as workers:
        for row in workers.map(partial(run, args), [(task, change) for change in changes for task in args.tasks]):
            report(**row)


if __name__ == "__main__":
    main()
