PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
DEMO := runs/demo
BASE := runs/bfpf-base
DATA ?= ../shared/data
CHARACTERS ?= 2630083
EPOCHS ?= 4

.PHONY: install demo base test lint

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
	$(BIN)/bfpf export $(DEMO)/feedback --out $(DEMO)/feedback-fast
	@echo "To try it in a page, run: $(BIN)/bfpf serve $(DEMO)/feedback-fast"
	$(BIN)/python examples/text_classification.py $(DEMO)/feedback

# Trains the base that ships in the package, and packs it there. Repeat the command to go on after a stop.
base: $(BASE)/metrics.json
	cp model_card.md $(BASE)/README.md
	$(BIN)/python -c 'from bfpf.storage.shipped import Path, pack; pack(Path("$(BASE)"))'

$(BASE)/metrics.json: | $(VENV)/installed
	$(BIN)/python benchmarks/opinions.py runs/opinions
	$(BIN)/bfpf pretrain $(DATA)/general/*.txt.gz $(DATA)/prose/*.txt runs/opinions/*.txt --out $(BASE) \
		--teacher google-bert/bert-base-chinese --width 256 --characters $(CHARACTERS) --epochs $(EPOCHS)

js/node_modules: js/package.json
	if command -v npm >/dev/null; then cd js && npm install --silent && touch node_modules; fi

test: $(VENV)/installed-dev js/node_modules
	$(BIN)/pytest

lint: $(VENV)/installed-dev js/node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	if [ -d js/node_modules ]; then cd js && npm run --silent check; fi
