"""A chain of small convolutions as one Numba kernel, from 8-bit pixels to the means of regions.

A photo goes through every layer while its maps are in the core's cache, and no layer costs a call. The maps lie in one
flat array, channels last, each inside the border of zeros that the next layer needs. Tables say where a layer reads and
writes, so the kernel knows nothing of shapes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from scenecov.jit import Array, inline, jit, unsigned
from scenecov.layout import Grid
from scenecov.ops.conv_rules import Conv, region_weights
from scenecov.ops.kernels.float_vectors import LANES, Lanes, larger, load, multiply_add, plus, repeated, store
from scenecov.ops.kernels.threads import share

_TILE = 6  # pixels that are worked out at once: their sums fill 12 of the 16 registers of AVX2
_READ, _WRITE, _ADDED = 0, 1, 2  # a pixel's three places
_END = 2**31  # of a layer's taps. LLVM would unroll a counted loop, which short ones do not repay.
_LAYER = np.dtype(
    [(name, np.uintp) for name in ("first_pixel", "last_pixel", "first_tap", "terms", "first_weight", "outputs")]
    + [("floor", np.float32), ("depthwise", np.bool_), ("adds", np.bool_)],
    align=True,
)
_SHARE = np.dtype([("source", np.uintp), ("target", np.uintp), ("weight", np.float32)], align=True)


class _Map(NamedTuple):
    start: int
    side: int
    channels: int
    border: int

    @property
    def row(self) -> int:
        return (self.side + 2 * self.border) * self.channels

    @property
    def end(self) -> int:
        return self.start + (self.side + 2 * self.border) * self.row

    def places(self, lines: Array) -> Array:
        """Of the pixels where these rows and columns cross, counted from the border's corner."""
        return (self.start + lines[:, None] * self.row + lines * self.channels).ravel()

    def inside(self) -> Array:
        return self.places(self.border + np.arange(self.side))


class ConvChain:
    """``convs`` in turn, on ``(pixels − mean) / std``, where those two have a value for each entry of a row of pixels.

    Its result joins the outputs of the convolutions numbered in ``kept``, each averaged over the regions of ``grid``.
    """

    def __init__(self, convs: Sequence[Conv], mean: Tensor, std: Tensor, kept: Sequence[int], grid: Grid) -> None:
        pixels, *outputs = maps = _lay_out(convs, len(mean) // 3)
        self._shape = (*grid, sum(outputs[number].channels for number in kept))
        self._reading = pixels.inside()[:: pixels.side].astype(np.uintp), mean.numpy(), std.numpy()
        self._tables = *_layer_tables(convs, maps), _shares([outputs[number] for number in kept], grid)
        self._room, self._spare = maps[-1].end, list[Array]()

    def __call__(self, images: Tensor) -> Tensor:
        """uint8 ``(B, 3, side, side)`` to float32 ``(B, D, rows, cols)``, channels last."""
        rows = images.permute(0, 2, 3, 1).contiguous().flatten(2).numpy()
        out = np.zeros((len(images), np.prod(self._shape)), np.float32)
        share(self._run, len(images), 2 * rows.size, rows, out)
        return torch.from_numpy(out).unflatten(1, self._shape).permute(0, 3, 1, 2)

    def _run(self, first: int, last: int, rows: Array, out: Array) -> None:
        try:
            maps = self._spare.pop()  # its borders are still zeros
        except IndexError:
            maps = torch.zeros(self._room, dtype=torch.float32, device="cpu").numpy()  # torch aligns to a cache line
        _kernel(first, last, rows, *self._reading, *self._tables, maps, out)
        self._spare.append(maps)


def _lay_out(convs: Sequence[Conv], side: int) -> list[_Map]:
    """The pixels' map, then that of each convolution's output."""
    borders = [conv.weight.shape[2] // 2 for conv in convs] + [0]
    maps = [_Map(0, side, 3, borders[0])]
    for conv, border in zip(convs, borders[1:], strict=True):
        start = -(-maps[-1].end // LANES) * LANES
        maps.append(_Map(start, -(-maps[-1].side // conv.stride), len(conv.weight), border))
    return maps


def _layer_tables(convs: Sequence[Conv], maps: Sequence[_Map]) -> tuple[Array, Array, Array, Array]:
    """The layers; their pixels' places; their taps' distances from a pixel's first; and their weights."""
    layers, places, taps, weights = [], list[Array](), list[Array](), list[Tensor]()
    for conv, source, target in zip(convs, maps, maps[1:], strict=False):
        outputs, inputs, kernel, _ = conv.weight.shape
        first_pixel, first_tap, first_weight = (sum(map(len, table)) for table in (places, taps, weights))

        added = target if conv.added is None else maps[1 + conv.added]
        own = np.stack([source.places(conv.stride * np.arange(target.side)), target.inside(), added.inside()], 1)
        places.append(np.pad(own, ((0, -len(own) % _TILE), (0, 0)), "edge"))  # the last pixel fills the last tile

        window = source.places(np.arange(kernel)) - source.start
        taps.append(np.append(window[:, None] + np.arange(inputs), _END))

        by_tap = torch.cat([conv.bias[None], conv.by_tap()])
        weights.append(by_tap.unflatten(1, (-1, LANES)).transpose(0, 1).flatten())  # for each vector of outputs

        spans = first_pixel, first_pixel + len(places[-1]), first_tap, len(by_tap), first_weight
        floor = 0 if conv.relu else np.finfo(np.float32).min
        layers.append((*spans, outputs, floor, inputs == 1, conv.added is not None))
    all_places, all_taps = (np.concatenate(table).astype(np.uintp) for table in (places, taps))
    return np.array(layers, _LAYER), all_places, all_taps, torch.cat(weights).float().numpy()


def _shares(maps: Sequence[_Map], grid: Grid) -> Array:
    """What each vector of the maps gives to each region that its pixel overlaps."""
    shares, width, first_channel = [], sum(one.channels for one in maps), 0
    for one in maps:
        weights, places = region_weights(one.side, grid), one.inside()
        for region, pixel in np.argwhere(weights).tolist():
            for channel in range(0, one.channels, LANES):
                target = region * width + first_channel + channel
                shares.append((places[pixel] + channel, target, weights[region, pixel]))
        first_channel += one.channels
    return np.array(shares, _SHARE)


@jit
def _kernel(
    first: int,
    last: int,
    images: Array,
    row_starts: Array,
    mean: Array,
    std: Array,
    layers: Array,
    places: Array,
    taps: Array,
    weights: Array,
    shares: Array,
    maps: Array,
    out: Array,
) -> None:
    for image in range(first, last):
        for y in range(len(row_starts)):
            row, start = images[image, y], row_starts[y]
            for x in range(unsigned(len(mean))):
                maps[start + x] = (row[x] - mean[x]) / std[x]
        for layer in layers:
            _convolve(layer, places, taps, weights, maps)
        regions = out[image]
        for part in shares:
            total = multiply_add(load(maps, part.source), repeated(part.weight), load(regions, part.target))
            store(regions, part.target, total)


@inline
def _convolve(layer: np.record, places: Array, taps: Array, weights: Array, maps: Array) -> None:
    """One vector of outputs for six pixels at a time. Each sum has a name of its own, so that it stays in registers."""

    def write(pixel: int, channel: int, total: Lanes) -> None:  # a helper that is passed arrays would count references
        total = larger(total, repeated(layer.floor))
        if layer.adds:
            total = plus(total, load(maps, places[pixel, _ADDED] + channel))
        store(maps, places[pixel, _WRITE] + channel, total)

    for channel in range(unsigned(0), layer.outputs, unsigned(LANES)):
        for p0 in range(layer.first_pixel, layer.last_pixel, unsigned(_TILE)):
            p1, p2, p3 = p0 + unsigned(1), p0 + unsigned(2), p0 + unsigned(3)
            p4, p5 = p0 + unsigned(4), p0 + unsigned(5)
            at0, at1, at2 = places[p0, _READ], places[p1, _READ], places[p2, _READ]
            at3, at4, at5 = places[p3, _READ], places[p4, _READ], places[p5, _READ]
            tap, term = layer.first_tap, layer.first_weight + channel * layer.terms
            sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = load(weights, term)  # the bias, before a weight for each tap
            if layer.depthwise:
                while taps[tap] != _END:
                    step, tap, term = taps[tap] + channel, tap + unsigned(1), term + unsigned(LANES)
                    weight = load(weights, term)
                    sum0 = multiply_add(load(maps, at0 + step), weight, sum0)
                    sum1 = multiply_add(load(maps, at1 + step), weight, sum1)
                    sum2 = multiply_add(load(maps, at2 + step), weight, sum2)
                    sum3 = multiply_add(load(maps, at3 + step), weight, sum3)
                    sum4 = multiply_add(load(maps, at4 + step), weight, sum4)
                    sum5 = multiply_add(load(maps, at5 + step), weight, sum5)
            else:
                while taps[tap] != _END:
                    step, tap, term = taps[tap], tap + unsigned(1), term + unsigned(LANES)
                    weight = load(weights, term)
                    sum0 = multiply_add(repeated(maps[at0 + step]), weight, sum0)
                    sum1 = multiply_add(repeated(maps[at1 + step]), weight, sum1)
                    sum2 = multiply_add(repeated(maps[at2 + step]), weight, sum2)
                    sum3 = multiply_add(repeated(maps[at3 + step]), weight, sum3)
                    sum4 = multiply_add(repeated(maps[at4 + step]), weight, sum4)
                    sum5 = multiply_add(repeated(maps[at5 + step]), weight, sum5)
            write(p0, channel, sum0)
            write(p1, channel, sum1)
            write(p2, channel, sum2)
            write(p3, channel, sum3)
            write(p4, channel, sum4)
            write(p5, channel, sum5)
