"""Every training command under `accelerate launch`, on two CPU processes that stand for two machines."""

import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import DATA, python, scores
from safetensors.numpy import load_file

SCRIPT = """
import json, os, sys, torch, bfpf
from bfpf.training.processes import distributed_map, processes
bert, base, data, out = sys.argv[1:]
rank = int(os.environ.get("RANK", 0))
assert distributed_map(lambda n: (n, rank), range(5)) == [
    (n, n % processes().num_processes) for n in range(5)
]
torch.nn.Dropout.forward = lambda self, states: states  # each process draws its own dropout masks
short = {"max_steps": 4, "save_steps": 2, "batch_size": 8}
taught = {"base": base, "unlabeled": f"{data}/unlabeled.txt", **short}
bfpf.pretrain(f"{data}/corpus.txt", f"{out}/base", base=bert, **short)
bfpf.train_classifier(f"{data}/reviews.jsonl", f"{out}/classifier", eval=f"{data}/reviews_test.jsonl", **taught)
bfpf.train_classifier(f"{data}/reviews.jsonl", f"{out}/adapter", base=bert, adapter=True, **short)
with open(f"{out}/words{rank}", "w", encoding="utf-8") as words:
    words.write("北京")
bfpf.train_ner(f"{data}/entities.jsonl", f"{out}/tagger", source=f"{data}/entities.jsonl", lexicon=words.name, **taught)
if rank == 0:
    print(json.dumps(torch.distributed.get_world_size() if torch.distributed.is_initialized() else 1))
"""


@pytest.mark.long
@pytest.mark.skipif(sys.platform != "linux", reason="names the loopback interface")
def test_two_machines_match_one_process(bert, base, tmp_path):
    """The documented launch for several machines, with two launchers on the loopback address and a shared folder."""
    one, two, script = tmp_path / "one", tmp_path / "two", tmp_path / "train.py"
    script.write_text(SCRIPT, encoding="utf-8")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launch = "-m accelerate.commands.launch --multi_gpu --num_machines 2 --num_processes 2 --main_process_ip 127.0.0.1"
    settings = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}

    def machine(rank):
        options = [*launch.split(), "--main_process_port", str(port), "--machine_rank", str(rank)]
        environment = {**os.environ, **settings, "HF_ASSETS_CACHE": str(tmp_path / "cache2")}
        command = [sys.executable, *options, script, bert, base, DATA, two]
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=900)

    with ThreadPoolExecutor(2) as threads:
        done, other = threads.map(machine, range(2))
    assert (done.returncode, other.returncode) == (0, 0), done.stderr[-4000:] + other.stderr[-4000:]
    assert "Saved to" not in other.stderr
    assert json.loads(done.stdout) == 2
    assert done.stderr.count("Saved to") == 4
    assert (
        python(SCRIPT, bert, base, DATA, one, cwd=tmp_path, HF_ASSETS_CACHE=str(tmp_path / "cache1"), **settings)
        == "1\n"
    )

    for name in ("classifier", "adapter"):
        np.testing.assert_allclose(scores(two / name), scores(one / name), atol=1e-3)
    first, second = (load_file(folder / "tagger/model.safetensors") for folder in (one, two))
    for name in first:
        np.testing.assert_allclose(first[name], second[name], atol=1e-4, err_msg=name)
    # Each process averages the masked-LM loss over its own tokens, so pre-training agrees closely, not exactly.
    first, second = (json.loads((folder / "base/metrics.json").read_text())["train"] for folder in (one, two))
    assert first["loss"] == pytest.approx(second["loss"], abs=5e-3)
