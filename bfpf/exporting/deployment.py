"""The files with which an export runs elsewhere: in a small environment, in a container, or in another language."""

import re
from importlib.metadata import requires
from pathlib import Path

from ..data.examples import Example
from ..inference.batching import encode
from ..inference.model import Model
from ..storage.folders import FILES, matching, write_json

_PREDICTING = (
    "ahocorasick-rs chardet filelock google-re2 huggingface-hub numpy onnxruntime openpyxl rich tokenizers tqdm typer"
)
_SERVING = "fastapi httptools uvicorn"
_TEXTS = (
    "物流很快，质量也好。",
    "😀张伟买了iPhone15 Pro，“café”…",
    "好[MASK][SEP]",
    "",
    "张伟在北京的清华大学教书。" * 15,
)
_DOCKERFILE = """\
# In this folder: docker build --build-context bfpf=PATH_OF_THE_BFPF_CHECKOUT --tag my-model .
# Then: docker run --publish 127.0.0.1:8000:8000 --env BFPF_API_KEY my-model
FROM python:3.12-slim
WORKDIR /model
ENV ORT_DISABLE_TELEMETRY=1
COPY {files} ./
RUN pip install --no-cache-dir --no-compile --requirement requirements.txt {serving}
RUN --mount=type=bind,from=bfpf,target=/source,rw pip install --no-cache-dir --no-deps /source
# This compiles the few modules that the server uses.
RUN python -c "import bfpf.cli, bfpf.serving.app, uvicorn; bfpf.load('.')"
RUN chmod -R a+rX .
USER 65534:65534
EXPOSE 8000
HEALTHCHECK CMD ["python", "-c", "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/health', timeout=5)"]
CMD ["bfpf", "serve", ".", "--host", "0.0.0.0", "--port", "8000"]
"""


def write_deployment_files(folder: Path, model: Model) -> None:
    lines = ["# With these and `pip install --no-deps` of bfpf, this export runs without torch.", *_ranges(_PREDICTING)]
    (folder / "requirements.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
    serving = " ".join(f'"{line}"' for line in _ranges(_SERVING))
    files = " ".join([*matching(folder, FILES["export"]), "requirements.txt"])  # and none that is put there later
    (folder / "Dockerfile").write_text(_DOCKERFILE.format(serving=serving, files=files), encoding="utf-8")

    backend = model.backend
    rows = [Example(text, _TEXTS[0] if backend.needs_pair else None) for text in _TEXTS]
    encoded = encode(backend.tokenizer, rows, 10**6 if backend.transitions else backend.max_length)
    cases = [{"input_ids": own.ids, "result": model.predict([row])[0]} for row, own in zip(rows, encoded, strict=True)]
    write_json(folder / "expected.json", {"format_version": 1, "cases": cases})


def _ranges(names: str) -> list[str]:
    """The package's own requirements, for these libraries alone."""
    declared = {
        re.split(r"[<>=!~; ]", line)[0].replace("_", "-"): line.partition(";")[0] for line in requires("bfpf") or ()
    }
    return [declared.get(name, name).strip() for name in names.split()]
