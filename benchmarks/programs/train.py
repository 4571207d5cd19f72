"""A training loop under torch.compile that knows nothing of Gridmark: Llama layers with AdamW."""

import argparse

import torch
from timed_loop import add_loop_flags, run_loop
from torch import Tensor, nn
from torch.nn.attention.flex_attention import BlockMask, create_block_mask, flex_attention
from torch.nn.functional import cross_entropy, scaled_dot_product_attention, silu

HEAD = 128


def rotate(x: Tensor, angles: Tensor) -> Tensor:
    first, second = x.float().chunk(2, -1)
    cos, sin = angles.cos(), angles.sin()
    return torch.cat([first * cos - second * sin, first * sin + second * cos], -1).to(x.dtype)


class Layer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention_norm = nn.RMSNorm(width)
        self.qkv = nn.Linear(width, 3 * width, bias=False)
        self.out = nn.Linear(width, width, bias=False)
        self.mlp_norm = nn.RMSNorm(width)
        self.up = nn.Linear(width, 6 * width, bias=False)
        self.down = nn.Linear(3 * width, width, bias=False)

    def forward(self, x: Tensor, angles: Tensor, mask: BlockMask | None) -> Tensor:
        heads = self.qkv(self.attention_norm(x)).unflatten(-1, (3, -1, HEAD))
        q, k, v = heads.permute(2, 0, 3, 1, 4)
        q, k = rotate(q, angles), rotate(k, angles)
        if mask is None:
            mixed = scaled_dot_product_attention(q, k, v, is_causal=True)
        else:
            mixed = flex_attention(q, k, v, block_mask=mask)
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        gate, value = self.up(self.mlp_norm(x)).chunk(2, -1)
        return x + self.down(silu(gate) * value)


class Model(nn.Module):
    def __init__(self, width: int, layers: int, words: int) -> None:
        super().__init__()
        self.embed = nn.Embedding(words, width)
        self.layers = nn.ModuleList(Layer(width) for _ in range(layers))
        self.norm = nn.RMSNorm(width)
        self.head = nn.Linear(width, words, bias=False)

    def forward(self, tokens: Tensor, angles: Tensor, mask: BlockMask | None) -> Tensor:
        x = self.embed(tokens[:, :-1])
        for layer in self.layers:
            x = layer(x, angles, mask)
        logits = self.head(self.norm(x)).float()
        return cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int, default=1536)
    parser.add_argument("--layers", type=int, default=2)
    parser.add_argument("--tokens", type=int, default=2048)
    parser.add_argument("--no-flex", action="store_true", help="use PyTorch's own attention")
    add_loop_flags(parser)
    flags = parser.parse_args()
    words, batch = 8192, 4

    torch.manual_seed(0)
    with torch.device("cuda"):
        model = Model(flags.width, flags.layers, words).to(torch.bfloat16)
        tokens = torch.randint(words, (batch, flags.tokens + 1))
        rates = 10000 ** -torch.linspace(0, 1, HEAD // 2)
        angles = torch.outer(torch.arange(flags.tokens), rates)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
    mask = None
    if not flags.no_flex:
        mask = create_block_mask(lambda b, h, q, k: q >= k, None, None, flags.tokens, flags.tokens)
    compiled = torch.compile(model)

    def step() -> None:
        compiled(tokens, angles, mask).backward()
        optimizer.step()
        optimizer.zero_grad()

    run_loop(flags, step, torch.cuda.synchronize)


if __name__ == "__main__":
    main()
