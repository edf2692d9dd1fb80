"""The BFPF paper's comparison, on the lore. Needs the extra `bench`.

    python benchmarks/paper/compare.py --quick                          # six models, briefly
    python benchmarks/paper/compare.py                                  # longer, and with the runs that test the claims
    python benchmarks/paper/compare.py --width 768 --tokens 20000000    # full size, for a GPU
    python benchmarks/paper/compare.py --converge --out DIR             # at length, saved as DIR/long and DIR/short

Every model starts from scratch. In the comparison, all see the same pairs under the same masks, and table.md is
written. With --converge, each is given minutes, and its masks follow its own mistakes. Either way, it prints a JSON
list and writes curves.png. Finished rows are kept, so a stopped run goes on when the command is repeated.
"""

import argparse
import json
import tempfile
from pathlib import Path

import converge
from report import draw, table
from runs import CLAIMS, MODELS, TEXTS, Entry, run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="see docs/benchmarks.md")
    parser.add_argument("--out", type=Path, default=Path("runs"), help="where trained models go")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--width", type=int, help="of every model (192; 96 with --quick; 224 with --converge)")
    parser.add_argument("--tokens", type=int, help="that each model trains on (1,000,000; 120,000 with --quick)")
    parser.add_argument(
        "--checkpoint", nargs="+", default=[], help="further BERTs, such as ChpoBERT, to go on training"
    )
    parser.add_argument("--converge", action="store_true")
    parser.add_argument("--minutes", type=float, default=50, help="the most for each model, with --converge")
    parser.add_argument("--second-minutes", type=float, default=30, help="the most for BFPF's second stage")
    parser.add_argument("--batches", type=int, default=3, help="with --converge, the batch as a multiple of the usual")
    parser.add_argument("--only", nargs="+", help="with --converge, these runs alone, such as bfpf-long")
    args = parser.parse_args()
    corpus = args.data / "lol/biographies.txt"
    if not corpus.is_file():
        parser.error(f"{corpus} is missing. Give the data folder in --data.")
    width = args.width or (96 if args.quick else 224 if args.converge else 192)
    if args.converge:
        converge.keep_freed_memory()
        size = converge.Size(width, args.minutes, args.batches, 32 if args.quick else 2000, args.second_minutes)
        return show(converge.main(corpus, size, args.out, args.only))
    tokens = args.tokens or (120_000 if args.quick else 1_000_000)
    measured_tokens = 12_000 if args.quick else 48_000
    out = args.out / f"paper-{width}-{tokens}-{measured_tokens}"
    out.mkdir(parents=True, exist_ok=True)

    entries = [Entry(model, texts) for texts in TEXTS for model in MODELS] + ([] if args.quick else CLAIMS)
    entries += [Entry(name, texts, checkpoint=name) for texts in TEXTS for name in args.checkpoint]
    rows = []
    for entry in entries:
        kept = out / f"{entry.model.replace('/', '--')}-{entry.texts}.json"
        if not kept.exists():
            with tempfile.TemporaryDirectory() as folder:
                kept.write_text(json.dumps(run(entry, corpus, width, tokens, measured_tokens, Path(folder))))
        rows.append(json.loads(kept.read_text()))
    (out / "table.md").write_text(table(rows), encoding="utf-8")
    draw([row for row in rows if row["model"] in MODELS], out / "curves.png")
    show(rows)


def show(rows: list[dict]) -> None:
    print(json.dumps([{key: value for key, value in row.items() if key != "curve"} for row in rows], indent=1))


if __name__ == "__main__":
    main()
