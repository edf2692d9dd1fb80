PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
DEMO := runs/demo
BASE := runs/bfpf-base
DATA ?= ../shared/data
CHARACTERS ?= 5010000
EPOCHS ?= 4

.PHONY: install demo base test test-long test-quick lint

install: $(VENV)/installed

$(VENV)/installed: setup.cfg constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[onnx,llm,serve]'
	touch $@

$(VENV)/installed-dev: $(VENV)/installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/bfpf train classifier examples/data/feedback.xlsx --quick --out $(DEMO)/feedback
	$(BIN)/bfpf predict $(DEMO)/feedback examples/data/feedback.xlsx --out $(DEMO)/feedback.xlsx
	$(BIN)/python examples/text_classification.py $(DEMO)/feedback
	$(BIN)/bfpf train model examples/data/october.csv --target 类别 --target 情感 --target 产品:entities --quick --out $(DEMO)/shop
	$(BIN)/bfpf export $(DEMO)/shop --eval examples/data/november.csv --out $(DEMO)/shop-fast
	$(BIN)/bfpf predict $(DEMO)/shop-fast examples/data/november.csv --out $(DEMO)/november.xlsx
	$(BIN)/bfpf report $(DEMO)/shop-fast examples/data/november.csv --by 日期 --by 地区 --since examples/data/october.csv \
		--html $(DEMO)/november.html > $(DEMO)/november.json
	@echo "Open $(DEMO)/november.html. To try the model in a page, run: $(BIN)/bfpf serve $(DEMO)/shop-fast"

# Trains the base that ships in the package, and packs it there. Repeat the command to go on after a stop.
base: $(VENV)/installed
	$(BIN)/python benchmarks/base/opinions.py runs/opinions
	$(BIN)/bfpf pretrain $(DATA)/general/*.txt.gz $(DATA)/prose/*.txt runs/opinions/*.txt --out $(BASE)-distilled --resume \
		--teacher google-bert/bert-base-chinese --width 256 --characters $(CHARACTERS) --epochs $(EPOCHS)
	$(BIN)/python benchmarks/base/polarity.py $(BASE)-distilled $(BASE) --data $(DATA)
	$(BIN)/python -c 'from bfpf.storage.shipped import Path, pack; pack(Path("$(BASE)"))'
	cp model_card.md bfpf/storage/weights/README.md

js/node_modules: js/package.json
	if command -v npm >/dev/null; then cd js && npm install --silent && touch node_modules; fi

test: $(VENV)/installed-dev js/node_modules
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# Every example of the manual, the code of every release, the installs, and two machines.
test-long: $(VENV)/installed-dev js/node_modules
	$(BIN)/pytest --numprocesses auto --maxprocesses 2 --dist loadfile -m long

# The readers, the kinds of answer, the audit's estimate and the model's arithmetic. None of these trains a model.
test-quick: $(VENV)/installed-dev
	$(BIN)/pytest tests/data tests/modeling tests/evaluation/test_audit.py

lint: $(VENV)/installed-dev js/node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	if [ -d js/node_modules ]; then cd js && npm run --silent check; fi
