"""A JAX training loop that knows nothing of Gridmark: transformer layers with momentum."""

import argparse

import jax
import jax.numpy as jnp
from timed_loop import add_loop_flags, run_loop

HEAD = 128
Weights = list[dict[str, jax.Array]]


def normalize(x: jax.Array) -> jax.Array:
    square = jnp.mean(jnp.square(x.astype(jnp.float32)), -1, keepdims=True)
    return (x * jax.lax.rsqrt(square + 1e-6)).astype(x.dtype)


def loss(weights: Weights, x: jax.Array) -> jax.Array:
    for layer in weights:
        heads = (normalize(x) @ layer["qkv"]).reshape(*x.shape[:2], -1, HEAD)
        q, k, v = jnp.split(heads, 3, axis=2)
        mixed = jax.nn.dot_product_attention(q, k, v, is_causal=True)
        x += mixed.reshape(x.shape) @ layer["out"]
        x += jax.nn.gelu(normalize(x) @ layer["up"]) @ layer["down"]
    return jnp.mean(jnp.square(x.astype(jnp.float32)))


@jax.jit
def update(weights: Weights, momentum: Weights, x: jax.Array) -> tuple[Weights, Weights]:
    momentum = jax.tree.map(lambda m, g: 0.9 * m + g, momentum, jax.grad(loss)(weights, x))
    return jax.tree.map(lambda w, m: w - 1e-4 * m, weights, momentum), momentum


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int, default=1536)
    parser.add_argument("--layers", type=int, default=2)
    add_loop_flags(parser)
    flags = parser.parse_args()
    keys = iter(jax.random.split(jax.random.key(0), 4 * flags.layers + 1))

    def random(*shape: int) -> jax.Array:
        return jax.random.normal(next(keys), shape, jnp.bfloat16) * shape[0] ** -0.5

    n = flags.width
    shapes = {"qkv": (n, 3 * n), "out": (n, n), "up": (n, 4 * n), "down": (4 * n, n)}
    weights = [{name: random(*size) for name, size in shapes.items()} for _ in range(flags.layers)]
    momentum = jax.tree.map(jnp.zeros_like, weights)
    x = random(8, 1024, n)

    def step() -> None:
        nonlocal weights, momentum
        weights, momentum = update(weights, momentum, x)

    run_loop(flags, step, lambda: jax.block_until_ready(weights))


if __name__ == "__main__":
    main()
