"""A pretrained model's own Q, K, V and gradients.

They are captured with `transformers`. For a machine that cannot download the model, run this file
elsewhere with a path to write, and set WARPLINE_ACTIVATIONS to that path.
"""

import os
import sys
from pydoc_data.topics import topics
from unittest import mock

import pytest
from attention_checks import assert_accurate, cases, counted, torch

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
LAYERS = 6


def capture():
    """Four heads of each layer, as two passages' embeddings are drawn together."""
    transformers = pytest.importorskip("transformers")
    model, calls = transformers.AutoModel.from_pretrained(MODEL), []
    texts = [topics["class"], topics["assert"][:600]]
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    tokens = tokenizer(texts, padding=True, truncation=True, max_length=320, return_tensors="pt")
    attend = torch.nn.functional.scaled_dot_product_attention

    def recorded(q, k, v, *args, **rest):
        calls.append((q, k, v, attend(q, k, v, *args, **rest)))
        return calls[-1][3]

    with mock.patch.object(torch.nn.functional, "scaled_dot_product_attention", recorded):
        states, is_token = model(**tokens).last_hidden_state, tokens["attention_mask"].bool()
    loss = -torch.cosine_similarity(*(states * is_token[..., None]).sum(1), dim=0)
    gradients = torch.autograd.grad(loss, [out for *_, out in calls])
    return [
        [it[:, ::3].detach().clone() for it in (*call[:3], gradient)] + [is_token[:, None, None]]
        for call, gradient in zip(calls, gradients, strict=True)
    ]


@pytest.fixture(scope="module")
def layers():
    path = os.environ.get("WARPLINE_ACTIVATIONS")
    return torch.load(path) if path else capture()


@pytest.mark.parametrize("layer", range(LAYERS))
def test_each_layer(stage, layers, layer):
    assert_accurate(cases.Case(*(it.to(stage.device) for it in layers[layer])), stage.sdpa)
    assert counted()[0] >= 2


if __name__ == "__main__":
    torch.save(capture(), sys.argv[1])
