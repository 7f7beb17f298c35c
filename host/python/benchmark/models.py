"""The work that run.py times. It is plain PyTorch, and knows nothing of Warpline."""

import copy
import itertools
import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pydoc_data.topics import topics

import torch
from torch import Tensor, nn
from torch.nn import functional

HEAD_WIDTH = 64


@dataclass
class Work:
    step: Callable[[], object]
    """What is timed."""
    trial: Callable[[], Callable[[torch.dtype], Tensor]]
    """Draws a new input. What it returns computes the result for that input in a given type."""


class Block(nn.Module):  # type: ignore[misc, unused-ignore]
    """One layer of a transformer."""

    def __init__(self, width: int, is_causal: bool) -> None:
        super().__init__()
        self.qkv, self.projection = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.is_causal = is_causal

    def forward(self, x: Tensor) -> Tensor:
        heads = self.qkv(self.first_norm(x)).unflatten(-1, (3, -1, HEAD_WIDTH))
        q, k, v = heads.permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=self.is_causal)
        x = x + self.projection(mixed.transpose(1, 2).flatten(2))
        x = x + self.down(functional.gelu(self.up(self.second_norm(x))))
        return x


class Transformer(nn.Module):  # type: ignore[misc, unused-ignore]
    """Learnt positions, then layers of 768."""

    def __init__(self, tokens: int, layers: int, is_causal: bool) -> None:
        super().__init__()
        self.places = nn.Parameter(0.02 * torch.randn(tokens, 768))
        blocks = (Block(768, is_causal) for _ in range(layers))
        self.layers = nn.Sequential(*blocks, nn.LayerNorm(768))

    def forward(self, x: Tensor) -> Tensor:
        x = self.layers(x + self.places[: x.shape[1]])
        return x


def training(model: nn.Module, batch: Callable[[], tuple[Tensor, Tensor]], steps: int) -> Work:
    """A step of AdamW on a classifier, after so many. The result is the gradient."""
    optimiser = torch.optim.AdamW(model.cuda().parameters(), 3e-4)

    def backward(network: nn.Module, x: Tensor, labels: Tensor) -> None:
        network.zero_grad()
        functional.cross_entropy(network(x).flatten(0, -2), labels.flatten()).backward()

    def step() -> None:
        backward(model, *batch())
        optimiser.step()

    for _ in range(steps):
        step()

    def gradient(x: Tensor, labels: Tensor, dtype: torch.dtype) -> Tensor:
        twin = copy.deepcopy(model).to(dtype)
        backward(twin, x.to(dtype) if x.is_floating_point() else x, labels)
        return torch.cat([it.grad.flatten() for it in twin.parameters() if it.grad is not None])

    return Work(step, lambda: partial(gradient, *batch()))


def relu_network(width: int, batch_size: int) -> Work:
    """Four layers that learn the labels which a random linear map gives to normal data."""
    layers = [layer for _ in range(4) for layer in (nn.Linear(width, width), nn.ReLU())]
    teacher = torch.randn(width, 10, device="cuda")

    def batch() -> tuple[Tensor, Tensor]:
        x = torch.randn(batch_size, width, device="cuda")
        return x, (x @ teacher).argmax(1)

    return training(nn.Sequential(*layers, nn.Linear(width, 10)), batch, 200)


def gpt(sequences: int, context: int) -> Work:
    """Six layers that learn the bytes of Python's own manual."""
    text = torch.tensor(list("".join(topics.values()).encode()), device="cuda")
    offsets = torch.arange(context + 1, device="cuda")

    def batch() -> tuple[Tensor, Tensor]:
        window = text[torch.randint(len(text) - context, (sequences, 1), device="cuda") + offsets]
        return window[:, :-1], window[:, 1:]

    layers = nn.Embedding(256, 768), Transformer(context, 6, True), nn.Linear(768, 256)
    return training(nn.Sequential(*layers), batch, 600)


def vit(batch_size: int) -> Work:
    """ViT-B/16 with random weights, on 224×224 images."""
    patches, token = nn.Conv2d(3, 768, 16, stride=16), torch.randn(1, 1, 768, device="cuda")
    model = nn.ModuleList([patches, Transformer(197, 12, False), nn.Linear(768, 1000)]).cuda()
    images = torch.randn(batch_size, 3, 224, 224, device="cuda")

    def embed(images: Tensor) -> Tensor:
        return torch.cat([token.expand(batch_size, -1, -1), patches(images).flatten(2).mT], 1)

    @torch.no_grad()  # type: ignore[untyped-decorator, unused-ignore]
    def step() -> None:
        model[2](model[1](embed(images))[:, 0])

    @torch.no_grad()  # type: ignore[untyped-decorator, unused-ignore]
    def logits(images: Tensor, dtype: torch.dtype) -> Tensor:
        # Convolutions use TF32 by default, which would hide the products' error.
        twin = copy.deepcopy(model).to(dtype)
        result: Tensor = twin[2](twin[1](embed(images).to(dtype))[:, 0])
        return result

    return Work(step, lambda: partial(logits, torch.randn_like(images)))


def encoder() -> Work:
    """Twelve layers with random weights, on one sequence of 128 to 384 tokens."""
    model, x = Transformer(384, 12, False).cuda(), torch.randn(1, 384, 768, device="cuda")
    lengths = itertools.cycle(random.Random(0).sample(range(128, 385), 257))

    @torch.no_grad()  # type: ignore[untyped-decorator, unused-ignore]
    def step() -> None:
        model(x[:, : next(lengths)])

    @torch.no_grad()  # type: ignore[untyped-decorator, unused-ignore]
    def output(x: Tensor, dtype: torch.dtype) -> Tensor:
        result: Tensor = copy.deepcopy(model).to(dtype)(x.to(dtype))
        return result

    return Work(step, lambda: partial(output, torch.randn_like(x)))


def cholesky(size: int = 16384, block: int = 1024) -> Work:
    """The factor of an RBF kernel matrix, right-looking and in place."""

    def rbf() -> Tensor:
        points = torch.rand(size, 2, device="cuda")
        matrix = torch.exp(-(points[:, None] - points).square().sum(2) / 0.02)
        matrix.diagonal().add_(0.1)
        return matrix

    def factor(matrix: Tensor, dtype: torch.dtype) -> Tensor:
        a = matrix.to(dtype, copy=True)
        for start in range(0, size, block):
            here, rest = slice(start, start + block), slice(start + block, size)
            a[here, here] = torch.linalg.cholesky_ex(a[here, here]).L
            a[rest, here] = torch.linalg.solve_triangular(
                a[here, here].T, a[rest, here], upper=True, left=False
            )
            a[rest, rest].addmm_(a[rest, here], a[rest, here].T, alpha=-1)
        return a.tril_()

    return Work(partial(factor, rbf(), torch.float32), lambda: partial(factor, rbf()))
