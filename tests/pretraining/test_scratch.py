from collections import Counter

import pytest
import torch

from bfpf.pretraining.scratch import damp_next_sentence, from_scratch
from bfpf.pretraining.train import restart_next_sentence_head

CHARACTERS = Counter(map(chr, range(0x4E00, 0x4E80)))


def new_model(width, layers=1):
    torch.manual_seed(0)
    return from_scratch(CHARACTERS, layers, width)[0]


@torch.no_grad()
def test_a_new_models_heads_read_their_neighbours():
    bert, places = new_model(128).bert, torch.arange(190)
    states = bert.embeddings(bert.embeddings.word_embeddings(torch.randint(104, 232, (190,))), places, places * 0)
    attention = bert.encoder.layer[0].attention["self"]
    query, key = (part(states).view(190, 4, 32).transpose(0, 1) for part in (attention.query, attention.key))
    read = (query @ key.mT).argmax(2) - places
    assert [offsets.unique().tolist() for offsets in read[:, 2:-2]] == [[-1], [1], [-2], [2]]


@pytest.mark.parametrize("width", [2, 7, 32, 50, 96])
def test_any_width_gives_finite_scores(width):
    assert new_model(width, layers=2)(torch.tensor([[101, 110, 111, 102]])).prediction_logits.isfinite().all()


def test_damping_changes_only_the_encoders_gradient():
    def gradients(damped):
        model = new_model(32, layers=2).eval()
        restart_next_sentence_head(model)
        if damped:
            damp_next_sentence(model)
        ids, types = torch.tensor([[101, 110, 111, 102, 112, 102]]), torch.tensor([[0, 0, 0, 0, 1, 1]])
        loss = model(ids, token_type_ids=types, next_sentence_label=torch.tensor([1])).loss
        loss.backward()
        return loss, model.cls.seq_match.gain.grad, model.get_input_embeddings().weight.grad

    (loss, head, encoder), damped = gradients(False), gradients(True)
    assert encoder.any()
    torch.testing.assert_close(damped, (loss, head, encoder * 0.05))
