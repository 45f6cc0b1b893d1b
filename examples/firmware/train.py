"""Trains the network, quantises it to int8, and writes src/model.rs.

    pip install scikit-learn && python3 train.py

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits", by E. Alpaydin and
C. Kaynak (UCI Machine Learning Repository, CC BY 4.0). The expected outputs come from the integer
arithmetic below, which shares no code with the firmware.
"""

import math
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_digits

Array = NDArray[Any]

# The inputs and outputs of each layer. A convolution's inputs are its 3x3 window's.
LAYERS = {"conv1": (9, 8), "conv2": (72, 8), "conv3": (72, 16), "dense": (64, 10)}
MAX_PIXEL = 16
HELD_OUT = 360
SAMPLES = 10
EPOCHS, BATCH, LEARNING_RATE, MOMENTUM = 40, 32, 0.02, 0.9
# Of a layer's multiplier. With this few, every product fits 32 bits.
MULTIPLIER_BITS = 10


def windows(images: Array) -> Array:
    """Each pixel's 3x3 neighbourhood as its channels, with zeros beyond the edges."""
    side = images.shape[1]
    padded = np.pad(images, ((0, 0), (1, 1), (1, 1), (0, 0)))
    shifted = [padded[:, y : y + side, x : x + side] for y in range(3) for x in range(3)]
    return np.concatenate(shifted, axis=-1)


def windows_gradient(gradient: Array) -> Array:
    count, side, _, channels = gradient.shape
    padded = np.zeros((count, side + 2, side + 2, channels // 9))
    for index, part in enumerate(np.split(gradient, 9, axis=-1)):
        y, x = divmod(index, 3)
        padded[:, y : y + side, x : x + side] += part
    return padded[:, 1:-1, 1:-1]


def pool(images: Array) -> Array:
    count, side, _, channels = images.shape
    return np.asarray(images.reshape(count, side // 2, 2, side // 2, 2, channels).max(axis=(2, 4)))


def pool_gradient(gradient: Array, images: Array) -> Array:
    def enlarge(small: Array) -> Array:
        return small.repeat(2, axis=1).repeat(2, axis=2)

    return np.where(images == enlarge(pool(images)), enlarge(gradient), 0)


class Network:
    """The network in floating point."""

    def __init__(self, random: np.random.Generator) -> None:
        # A layer's last row is its bias.
        self.weights = {
            name: random.normal(0, math.sqrt(1 / inputs), (inputs + 1, outputs))
            for name, (inputs, outputs) in LAYERS.items()
        }
        self.velocity = {name: np.zeros_like(each) for name, each in self.weights.items()}
        self.inputs: dict[str, Array] = {}

    def linear(self, name: str, inputs: Array) -> Array:
        self.inputs[name] = np.concatenate([inputs, np.ones_like(inputs[..., :1])], axis=-1)
        return np.asarray(self.inputs[name] @ self.weights[name])

    def forward(self, images: Array) -> dict[str, Array]:
        out = {"conv1": self.linear("conv1", windows(images / MAX_PIXEL)).clip(min=0)}
        out["conv2"] = self.linear("conv2", windows(out["conv1"])).clip(min=0)
        out["add"] = out["conv1"] + out["conv2"]
        out["conv3"] = self.linear("conv3", windows(pool(out["add"]))).clip(min=0)
        out["dense"] = self.linear("dense", pool(out["conv3"]).reshape(len(images), -1))
        return out

    def descend(self, name: str, gradient: Array) -> Array:
        """Updates a layer, and gives the gradient of its inputs."""
        inputs, outputs = LAYERS[name]
        before = gradient @ self.weights[name][:-1].T
        step = self.inputs[name].reshape(-1, inputs + 1).T @ gradient.reshape(-1, outputs)
        self.velocity[name] = MOMENTUM * self.velocity[name] - LEARNING_RATE * step
        self.weights[name] += self.velocity[name]
        return np.asarray(before)

    def learn(self, images: Array, labels: Array) -> None:
        out = self.forward(images)
        odds = np.exp(out["dense"] - out["dense"].max(axis=1, keepdims=True))
        error = (odds / odds.sum(axis=1, keepdims=True) - np.eye(10)[labels]) / len(labels)
        conv3 = pool_gradient(self.descend("dense", error).reshape(-1, 2, 2, 16), out["conv3"])
        pooled = windows_gradient(self.descend("conv3", conv3 * (out["conv3"] > 0)))
        add = pool_gradient(pooled, out["add"])
        conv1 = add + windows_gradient(self.descend("conv2", add * (out["conv2"] > 0)))
        self.descend("conv1", conv1 * (out["conv1"] > 0))


@dataclass
class Quantised:
    """A layer in integers. Zero is exact, so no tensor has an offset."""

    weights: Array
    bias: Array
    multiplier: int
    shift: int

    @staticmethod
    def of(layer: Array, input_scale: float, output_scale: float) -> "Quantised":
        weight_scale = np.abs(layer[:-1]).max() / 127
        weights = np.rint(layer[:-1] / weight_scale).astype(np.int64)
        bias = np.rint(layer[-1] / (weight_scale * input_scale)).astype(np.int64)
        fraction, exponent = math.frexp(weight_scale * input_scale / output_scale)
        multiplier = round(fraction * 2**MULTIPLIER_BITS)
        if (127 * np.abs(weights).sum(axis=0) + np.abs(bias)).max() * multiplier >= 2**30:
            raise OverflowError("a sum may not fit 32 bits; lower MULTIPLIER_BITS")
        return Quantised(weights, bias, multiplier, MULTIPLIER_BITS - exponent)

    def apply(self, inputs: Array) -> Array:
        scaled = (inputs @ self.weights + self.bias) * self.multiplier
        return np.asarray(((scaled + (1 << (self.shift - 1))) >> self.shift).clip(-128, 127))


def quantise(network: Network, images: Array) -> dict[str, Quantised]:
    scale = {name: np.abs(out).max() / 127 for name, out in network.forward(images).items()}
    # The first two layers are added, so they share the scale of their sum.
    scales = {
        "conv1": (1 / MAX_PIXEL, scale["add"]),
        "conv2": (scale["add"], scale["add"]),
        "conv3": (scale["add"], scale["conv3"]),
        "dense": (scale["conv3"], scale["dense"]),
    }
    return {name: Quantised.of(network.weights[name], *pair) for name, pair in scales.items()}


def scores_in_integers(layers: dict[str, Quantised], images: Array) -> Array:
    conv1 = layers["conv1"].apply(windows(images)).clip(min=0)
    conv2 = layers["conv2"].apply(windows(conv1)).clip(min=0)
    conv3 = layers["conv3"].apply(windows(pool((conv1 + conv2).clip(max=127)))).clip(min=0)
    return layers["dense"].apply(pool(conv3).reshape(len(images), -1))


def literal(values: Array, indent: int) -> str:
    text = str(values.tolist()).replace(" ", "")[1:-1].replace(",", ", ")
    lines = textwrap.wrap(text, 96 - indent)
    return "[\n" + "".join(f"{' ' * (indent + 4)}{line}\n" for line in lines) + " " * indent + "]"


def source(layers: dict[str, Quantised], images: Array, labels: Array) -> str:
    scores = scores_in_integers(layers, images)
    right = (scores.argmax(axis=1) == labels).sum()
    text = (
        f"//! Written by `train.py`. In int8, it reads {right} of {len(labels)} held-out digits"
        " correctly.\n//!\n"
        '//! The images are from "Optical Recognition of Handwritten Digits", by E. Alpaydin and\n'
        "//! C. Kaynak (UCI Machine Learning Repository, CC BY 4.0).\n\n"
        "use crate::kernels::{Layer, Sample};\n"
    )
    for name, layer in layers.items():
        inputs, outputs = LAYERS[name]
        text += (
            "\n#[rustfmt::skip]\n"
            f"pub static {name.upper()}: Layer<{inputs}, {outputs}> = Layer {{\n"
            f"    weights: {literal(layer.weights.T, 4)},\n    bias: {literal(layer.bias, 4)},\n"
            f"    multiplier: {layer.multiplier},\n    shift: {layer.shift},\n}};\n"
        )
    text += f"\n#[rustfmt::skip]\npub static SAMPLES: [Sample; {SAMPLES}] = [\n"
    for image, expected in zip(images[:SAMPLES], scores, strict=False):
        text += (
            f"    Sample {{ scores: {expected.tolist()}, image: {literal(image.ravel(), 4)} }},\n"
        )
    return text + "];\n"


def main() -> None:
    random = np.random.default_rng(0)
    digits = load_digits()
    order = random.permutation(len(digits.target))
    images, labels = digits.images[order, ..., None].astype(np.int64), digits.target[order]
    network = Network(random)
    for _ in range(EPOCHS):
        training = HELD_OUT + random.permutation(len(labels) - HELD_OUT)
        for batch in np.array_split(training, len(training) // BATCH):
            network.learn(images[batch], labels[batch])
    text = source(quantise(network, images[HELD_OUT:]), images[:HELD_OUT], labels[:HELD_OUT])
    (Path(__file__).parent / "src/model.rs").write_text(text, encoding="utf-8")
    print(text.splitlines()[0].removeprefix("//! "))


if __name__ == "__main__":
    main()
