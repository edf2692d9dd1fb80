"""SetFit on split 0 of each task, saved as TASK-setfit for tradeoff.py. Needs `pip install setfit`."""

import time

from classification import TASKS, load_task
from common import arguments, report
from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments

ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("tasks", nargs="+", choices=TASKS)
    parser.add_argument("--steps", type=int, default=30, help="contrastive steps, of 16 pairs each")
    args = parser.parse_args()
    for task in args.tasks:
        examples, _, test = load_task(args.data, task, 0)
        start = time.perf_counter()
        model = SetFitModel.from_pretrained(ENCODER)
        settings = TrainingArguments(
            output_dir=str(args.out / "setfit"), max_steps=args.steps, save_strategy="no", report_to="none"
        )
        Trainer(model, settings, Dataset.from_list(examples).select_columns(["text", "label"])).train()
        minutes = (time.perf_counter() - start) / 60
        model.save_pretrained(args.out / f"{task}-setfit")
        answers = model.predict([row["text"] for row in test])
        right = sum(answer == row["label"] for answer, row in zip(answers, test, strict=True))
        report(task=task, accuracy=right / len(test), minutes=round(minutes, 1))


if __name__ == "__main__":
    main()
