# mypy: disable-error-code="assignment, var-annotated"
# (Triton's tuples grow as its loops unroll.)
"""Region histograms in Triton, counted in registers with no atomic operation.

A region is cut into tiles of four strips, and a thread walks down one strip. A pixel sets a bit for each of its bins,
in a few 32-bit *words*. Those are added bit-sliced: *plane* ``p`` of a word holds bit ``p`` of 32 counters at once.
"""

from functools import lru_cache

import torch
import triton
import triton.language as tl
from torch import Tensor

from scenecov.ops import rules
from scenecov.ops.grid import region_areas
from scenecov.ops.histograms import histogram_body
from scenecov.ops.kernels.cuda import grey, hue_key, load_rgb, programs, within
from scenecov.ops.replaying import kept_for_graphs

THREADS = 128  # per program
WIDEST, TALLEST = 7, 36  # of a strip, whose pixels must fit in a counter's 8 planes
MAX_BINS = 256  # more would not fit in the registers
EDGE_REACH, EDGE_SIDE, LEVELS = (
    tl.constexpr(rules.EDGE_REACH),
    tl.constexpr(rules.EDGE_SIDE),
    tl.constexpr(rules.LEVELS),
)

_areas = lru_cache(maxsize=64)(region_areas)


@triton.jit
def _mark(words: tl.tuple, counted: tl.tensor, number: tl.tensor, FIRST: tl.constexpr, BINS: tl.constexpr) -> tl.tuple:
    """``words`` with bit ``FIRST + number`` set where ``counted``."""
    marked = ()
    for w in tl.static_range(len(words)):
        word = words[w]
        if w >= FIRST // 32 and w <= (FIRST + BINS - 1) // 32:
            shift = tl.minimum((number.to(tl.int32) + (FIRST - 32 * w)).to(tl.uint32), 32)  # 32: in another word
            word |= (counted.to(tl.int64) << shift.to(tl.int64)).to(tl.int32)
        marked += (word,)
    return marked


@triton.jit
def _add(planes: tl.tuple, bits: tl.tuple) -> tl.tuple:
    """One word's counters, plus each of ``bits``. A full adder takes in two at a time, and carries one."""
    added = ()
    for p in tl.static_range(8):
        plane, carries = planes[p], ()
        for n in tl.static_range(0, len(bits), 2):
            one, other = bits[n], bits[n + 1] if n + 1 < len(bits) else 0
            carries += ((plane & one) | (other & (plane ^ one)),)
            plane ^= one ^ other
        added += (plane,)
        bits = carries
    return added


@triton.jit
def _tile_counts(planes: tl.tuple, bit: int, strip: tl.tensor, THREADS: tl.constexpr) -> tl.tensor:
    """The counter at ``bit + 8·strip`` of a word, summed over the tile's strips."""
    four = tl.zeros((THREADS,), tl.int32)  # counters, a byte each
    for p in tl.static_range(8):
        four |= (planes[p] >> bit & 0x01010101) << p
    even = tl.sum((four & 0x00FF00FF).reshape(THREADS // 4, 4), 1, keep_dims=True)
    odd = tl.sum((four >> 8 & 0x00FF00FF).reshape(THREADS // 4, 4), 1, keep_dims=True)
    two = tl.where((strip & 1).reshape(THREADS // 4, 4) == 0, even, odd).reshape(THREADS)
    return two >> 8 * (strip & 2) & 0xFFFF


@triton.jit(do_not_specialize=["height", "width", "rows", "cols", "down", "across", "tall", "tiles"])
def kernel(
    images: tl.tensor,
    hue_table: tl.tensor,
    tone_table: tl.tensor,
    edge_table: tl.tensor,
    out: tl.tensor,
    stride_b: int,
    stride_c: int,
    stride_y: int,
    stride_x: int,
    height: int,
    width: int,
    rows: int,
    cols: int,
    down: int,
    across: int,
    tall: int,
    tiles: int,
    WIDE: tl.constexpr,
    HSV: tl.constexpr,
    HUES: tl.constexpr,
    SATURATIONS: tl.constexpr,
    BRIGHTNESSES: tl.constexpr,
    DIRECTIONS: tl.constexpr,
    THREADS: tl.constexpr,
) -> None:
    """A region has ``down`` × ``across`` tiles, and a strip ``tall`` × ``WIDE`` pixels."""
    COLORS: tl.constexpr = HUES + SATURATIONS + BRIGHTNESSES
    WORDS: tl.constexpr = (COLORS + DIRECTIONS + 31) // 32
    tile, strip = tl.program_id(0) * (THREADS // 4) + tl.arange(0, THREADS) // 4, tl.arange(0, THREADS) % 4
    real, tile, per_image = tile < tiles, tl.minimum(tile, tiles - 1), rows * down * cols * across
    number, tile = (tile // per_image).to(tl.int64), tile % per_image
    image, tile_row, tile_col = images + number * stride_b, tile // (cols * across), tile % (cols * across)
    top, bottom = tile_row // down * height // rows, (tile_row // down + 1) * height // rows
    left, right = tile_col // across * width // cols, (tile_col // across + 1) * width // cols
    area = (bottom - top) * (right - left)
    top, left = top + tile_row % down * tall, left + (tile_col % across * 4 + strip) * WIDE

    zero, columns, above, middle, empty, counters = tl.zeros((THREADS,), tl.int32), (), (), (), (), ()
    for x in tl.static_range(-1, WIDE + 1):
        columns += (within(left + x, width, stride_x),)
        above += (zero,)
        middle += (zero + 1,)  # never counted; if both began as one value, Triton would not carry `above` in the loop
    for _ in tl.static_range(WORDS):
        empty += (zero,)
        counters += ((zero, zero, zero, zero, zero, zero, zero, zero),)
    MARGIN: tl.constexpr = 1 if DIRECTIONS > 0 else 0
    step, bottom = -MARGIN, tl.minimum(bottom, top + tall)
    while step < tall + MARGIN:  # a row's edges are known once the next row is read
        row, marks = image + within(top + step, height, stride_y), ()
        pixels = [load_rgb(row + column, stride_c) for column in columns]
        below = [grey(pixel[0], pixel[1], pixel[2]) for pixel in pixels]
        colors = tl.where((step >= 0) & (top + step < bottom), right - left, 0)  # how many pixels to count
        edges = tl.where((step > 0) & (top + step <= bottom), right - left, 0)
        for x in tl.static_range(WIDE):
            words = empty
            if HUES > 0:
                red, green, blue = pixels[x + 1]
                level = tl.maximum(tl.maximum(red, green), blue) if HSV else red + green + blue
                tone = tl.load(tone_table + (tl.minimum(tl.minimum(red, green), blue) * LEVELS + level)).to(tl.uint32)
                words = _mark(words, x < colors, tl.load(hue_table + hue_key(red, green, blue)), 0, HUES)
                words = _mark(words, x < colors, tone % SATURATIONS, HUES, SATURATIONS)
                words = _mark(words, x < colors, tone // SATURATIONS, HUES + SATURATIONS, BRIGHTNESSES)
            if DIRECTIONS > 0:  # a pixel that is no edge gets the bit after the last bin
                gx = (above[x + 2] + 2 * middle[x + 2] + below[x + 2]) - (above[x] + 2 * middle[x] + below[x])
                gy = (below[x] - above[x]) + 2 * (below[x + 1] - above[x + 1]) + (below[x + 2] - above[x + 2])
                edge = tl.load(edge_table + ((gy + EDGE_REACH) * EDGE_SIDE + gx + EDGE_REACH))
                words = _mark(words, x < edges, edge, COLORS, DIRECTIONS)
            marks += (words,)
        added = ()
        for w in tl.static_range(WORDS):
            added += (_add(counters[w], [mark[w] for mark in marks]),)
        above, middle, counters, step = middle, below, added, step + 1

    # In float64, so that products round to other devices' float32 quotients. Several tiles store their counts.
    per_pixel = 1 / tl.where(down * across == 1, area, 1).to(tl.float64)
    first = out + number * (COLORS + DIRECTIONS) * per_image + tile
    for bit in range(8):
        for w in tl.static_range(WORDS):
            slot = 32 * w + 8 * strip + bit
            share = (_tile_counts(counters[w], bit, strip, THREADS) * per_pixel).to(tl.float32)
            tl.store(first + slot.to(tl.int64) * per_image, share, mask=real & (slot < COLORS + DIRECTIONS))


def run(images: Tensor, grid: list[int], hsv: bool, bins: list[int], threshold: float) -> Tensor:
    if sum(bins) > MAX_BINS:
        return histogram_body(images, grid, hsv, bins, threshold)
    images = images.expand(-1, 3, -1, -1)
    (batch, _, height, width), (rows, cols) = images.shape, grid
    highest, widest = -(-height // rows), -(-width // cols)
    down, across = -(-highest // TALLEST), -(-widest // (4 * WIDEST))
    wide = min(WIDEST, -(-widest // 8) * 2)  # each width is compiled apart, so there are few
    out = images.new_empty(batch, sum(bins), rows * down, cols * across, dtype=torch.float32)
    if tiles := batch * rows * down * cols * across:
        tables = rules.tables(hsv, bins, threshold, images.device)
        sizes = *images.stride(), height, width, rows, cols, down, across, -(-highest // down), tiles
        kernel[programs(4 * tiles, THREADS)](
            images, *tables, out, *sizes, wide, hsv, *bins, THREADS, num_warps=THREADS // 32
        )
    if down * across == 1:
        return out
    counts = out.view(batch, sum(bins), rows, down, cols, across).sum((3, 5), dtype=torch.float64)
    return counts.div_(kept_for_graphs(_areas(height, width, (rows, cols), images.device))).float()
