"""The scan of a sequential YCbCr JPEG, decoded at an eighth of its size in Numba.

A block's detail must be passed to find where the next block starts, but its values are not needed. So one look at a
table passes over as many codes as begin in the next bits. The arithmetic is in libjpeg's fixed point.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic, register_jitable

from scenecov.jit import Array, jit, unsigned

_SHORT, _PASSED = 10, 13  # bits that are looked up at once: for one code, and to pass over several
_LONGEST = 16  # bits of a code
_BLOCK_BYTES = 256  # no block is longer: 64 codes, each with up to 15 bits of value
_TOO_LARGE = 2**11  # for a coefficient of any picture. From there on, libjpeg's sums can overflow.
_SIXTEEN_ZEROS, _DONE = 0xF0, 128  # a symbol; and a step that takes any block past its end
_LOW_BITS, _HIGH_BITS = np.uint64(0x0101010101010101), np.uint64(0x8080808080808080)  # of eight bytes
_FIRST_RESTART, _END = 0xD0, 0xD9  # markers

# The row and column of each coefficient, in the order of a scan: along the diagonals, up and down in turn.
_ZIGZAG = np.array(sorted(np.ndindex(8, 8), key=lambda at: (sum(at), at[1 - sum(at) % 2])))
# The sum of each cosine over the first half of a block, in 13 bits. Over the second half, the odd ones change sign.
_HALF_SUMS = np.round(2**13.5 * np.cos(np.outer(range(8), [1, 3, 5, 7]) * np.pi / 16).sum(1)).astype(np.int64)
_HALF_SUMS[0] = 2**15
_RED, _GREEN_OF_BLUE, _GREEN_OF_RED, _BLUE = (round(2**16 * share) for share in (1.402, -0.34414, -0.71414, 1.772))
# Steps that allocate nothing. An ordinary helper counts references to its arrays, which takes longer than a code does.
_step: Any = register_jitable(_nrt=False, forceinline=True, error_model="numpy")


def _load_word(typing: Any, array: Any, place: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
        return builder.bswap(builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1))

    return numba.uint64(array, numba.intp), emit


_word: Any = intrinsic(_load_word)  # eight bytes from any place of an array, the first one highest


class Lookups(NamedTuple):
    """By table, and by the next bits of the data."""

    codes: Array  # a code's length times 256, plus its symbol. It is 0 where no code begins with these bits.
    short_codes: Array  # the same, small enough for the cache
    passes: Array  # the bits to pass over, plus 256 times the coefficients that they stand for


def lookups(tables: Sequence[bytes]) -> Lookups:
    """``tables`` are the Huffman tables of the three channels' first coefficients, and then those of their detail."""
    codes = np.zeros((len(tables), 2**_LONGEST), np.uint16)
    for row, table in zip(codes, tables, strict=True):
        lengths = np.repeat(np.arange(1, _LONGEST + 1), list(table[:_LONGEST]))
        copies = 2 ** (_LONGEST - lengths)
        if copies.sum() >= len(row) or len(lengths) != len(table) - _LONGEST:
            raise ValueError("not a Huffman table")
        row[: copies.sum()] = np.repeat((256 * lengths + list(table[_LONGEST:])).astype(np.uint16), copies)
    sampled = codes[:, :: 2 ** (_LONGEST - _SHORT)]
    return Lookups(codes, sampled * (sampled >> 8 <= _SHORT), _passes(codes[3:]))


@jit
def _passes(codes: Array) -> Array:
    """An entry that ends its block has ``_DONE`` added. One whose first code is too long stands for 64 coefficients."""
    passes = np.empty((len(codes), 2**_PASSED), np.uint16)
    for table, bits in np.ndindex(passes.shape):
        used = coefficients = 0
        while used < _PASSED and coefficients < 48:
            code = codes[table, (bits << (_LONGEST - _PASSED + used)) % 2**_LONGEST]
            length, symbol = code >> 8, code & 255
            if length == 0 or used + length > _PASSED:
                break
            used += length + (symbol & 15)
            coefficients += (symbol >> 4) + 1 if symbol & 15 or symbol == _SIXTEEN_ZEROS else _DONE
        passes[table, bits] = used + 256 * (coefficients or 64)
    return passes


def decode_scan(
    scan: Array, size: tuple[int, int], luma_blocks: tuple[int, int], interval: int, quantisers: Array, tables: Lookups
) -> Array | None:
    """``(*size, 3)`` RGB from the bytes after a scan's header, or None if they are not what the header promised."""
    rows, cols = (math.ceil(side / blocks) for side, blocks in zip(size, luma_blocks, strict=True))
    interval = interval or rows * cols
    data, ends = np.empty(len(scan) + 2 * _BLOCK_BYTES, np.uint8), np.empty(math.ceil(rows * cols / interval), np.int64)
    planes = np.empty((3, rows * luma_blocks[0], cols * luma_blocks[1]), np.uint8)
    if _unstuff(scan, data, ends) and _decode_blocks(data, ends, interval, *luma_blocks, quantisers, tables, planes):
        return _rgb(planes, *size)
    return None


@jit
def _unstuff(scan: Array, data: Array, ends: Array) -> bool:
    """Copy the scan without its markers, and the zero after each 255. Note the byte at which each interval ends."""
    read = written = intervals = 0
    while read + 1 < len(scan):
        while read + 9 < len(scan):
            word = _word(scan, read)
            if (~word - _LOW_BITS) & word & _HIGH_BITS:  # one of its bytes is 255
                break
            for place in range(8):
                data[unsigned(written + place)] = word >> unsigned(56 - 8 * place)
            read, written = read + 8, written + 8
        while read + 2 < len(scan) and scan[read] != 255:
            data[written] = scan[read]
            read, written = read + 1, written + 1
        if scan[read] != 255:
            return False
        marker, read = scan[read + 1], read + 2
        if marker == 0:
            data[written], written = 255, written + 1
            continue
        ends[intervals] = written
        if intervals == len(ends) - 1:
            return marker == _END
        if marker != _FIRST_RESTART + intervals % 8:
            return False
        intervals += 1
    return False


@jit
def _decode_blocks(
    data: Array, ends: Array, interval: int, down: int, across: int, quantisers: Array, tables: Lookups, planes: Array
) -> bool:
    """Fill ``planes`` with Y, Cb and Cr. ``at`` counts the bits of ``data``, and after damage it is past every end."""
    halves = np.empty((2, 8), np.int64)
    at, part, left_in_part, firsts = 0, 0, interval, np.zeros(3, np.int64)
    for top in range(0, planes.shape[1], down):
        for left in range(0, planes.shape[2], across):
            if left_in_part == 0:
                if (at + 7) >> 3 != ends[part]:
                    return False
                at, part, left_in_part = 8 * ends[part], part + 1, interval
                firsts[:] = 0
            left_in_part -= 1
            for block in range(down * across + 2):
                channel = max(0, block + 1 - down * across)
                at, symbol, change = _coefficient(data, tables, at, channel)
                firsts[channel] += change
                first = firsts[channel] * quantisers[channel, 0]
                if symbol > 11 or abs(first) >= _TOO_LARGE or at > 8 * ends[part]:
                    return False
                if channel and down == across == 2:
                    at = _sum_halves(data, tables, at, channel, first, quantisers, halves)
                    _write_quarters(halves, planes, channel, top, left)
                else:
                    at = _pass_detail(data, tables, at, channel)
                    level = _level(first, 3)
                    if channel:  # it covers one block of luma, or two
                        planes[channel, top, left] = planes[channel, top + down - 1, left + across - 1] = level
                    else:
                        row, column = (block >> 1, block & 1) if across == 2 else (block, 0)
                        planes[0, top + row, left + column] = level
                if at > 8 * ends[part]:
                    return False
    return (at + 7) >> 3 == ends[part]


@_step
def _bits_from(data: Array, at: int) -> int:
    """At least 57 of them, the first at the top."""
    return _word(data, at >> 3) << unsigned(at & 7)


@_step
def _coefficient(data: Array, tables: Lookups, at: int, table: int) -> tuple[int, int, int]:
    """The next bit, a code's symbol, and the value that follows it."""
    bits = _bits_from(data, at)
    code: Any = np.int64(tables.short_codes[unsigned(table), bits >> unsigned(64 - _SHORT)])
    if code == 0:
        code = np.int64(tables.codes[unsigned(table), bits >> unsigned(64 - _LONGEST)])
    length, size = code >> 8, code & 15
    value: Any = np.int64(bits << unsigned(length) >> unsigned(32) >> unsigned(32 - size))
    value -= (2 * value < 1 << size) * ((1 << size) - 1)  # those that begin with 0 are negative
    return at + length + size if code else _lost(data), code & 255, value


@_step
def _detail(data: Array, tables: Lookups, at: int, channel: int, place: int) -> tuple[int, int, int]:
    """The next bit, the place after the next coefficient of a block, and its value."""
    at, symbol, value = _coefficient(data, tables, at, 3 + channel)
    if symbol & 15 == 0 and symbol != _SIXTEEN_ZEROS:
        return at, _DONE, 0
    place += (symbol >> 4) + 1
    return at if place <= 64 else _lost(data), place, value


@_step
def _pass_detail(data: Array, tables: Lookups, at: int, channel: int) -> int:
    place, bits = 1, _bits_from(data, at)
    while place < 64:
        entry: Any = np.int64(tables.passes[unsigned(channel), bits >> unsigned(64 - _PASSED)])
        length, coefficients = entry & 255, entry >> 8
        if place + (coefficients & (_DONE - 1)) < 64:  # so none of these codes is the next block's
            bits = _bits_from(data, at) << unsigned(length)  # this load does not wait for the table's
            at, place = at + length, place + coefficients
        else:
            at, place, _ = _detail(data, tables, at, channel, place)
            bits = _bits_from(data, at)
    return at


@_step
def _sum_halves(
    data: Array, tables: Lookups, at: int, channel: int, first: int, quantisers: Array, halves: Array
) -> int:
    """For each column of a block's coefficients, what it gives to the upper half of the block, and to the lower."""
    for column in range(8):
        halves[0, column] = halves[1, column] = 0
    halves[0, 0] = halves[1, 0] = first * _HALF_SUMS[0]
    place = 1
    while place < 64:
        at, place, value = _detail(data, tables, at, channel, place)
        if place <= 64:
            number = unsigned(place - 1)
            row, column = unsigned(_ZIGZAG[number, 0]), unsigned(_ZIGZAG[number, 1])
            value *= quantisers[unsigned(channel), number]
            if abs(value) >= _TOO_LARGE:
                return _lost(data)
            part = value * _HALF_SUMS[row]
            halves[0, column] += part
            halves[1, column] += -part if row else part
    return at


@_step
def _write_quarters(halves: Array, planes: Array, channel: int, top: int, left: int) -> None:
    for half in range(2):
        even, odd = _HALF_SUMS[0] * ((halves[half, 0] + 2**12) >> 13), 0
        for frequency in range(1, 8, 2):
            odd += _HALF_SUMS[frequency] * ((halves[half, frequency] + 2**12) >> 13)
        planes[channel, top + half, left] = _level(even + odd, 20)
        planes[channel, top + half, left + 1] = _level(even - odd, 20)


@_step
def _lost(data: Array) -> int:
    """A bit past the end of the scan, from which the rest of a block can still be read."""
    return 8 * (len(data) - _BLOCK_BYTES)


@_step
def _level(value: int, fraction_bits: int) -> int:
    return min(255, max(0, 128 + ((value + (1 << (fraction_bits - 1))) >> fraction_bits)))


@jit
def _rgb(planes: Array, height: int, width: int) -> Array:
    rgb = np.empty((height, width, 3), np.uint8)
    for y in range(unsigned(height)):
        for x in range(unsigned(width)):
            luma, blue, red = planes[0, y, x] * 2**16 + 2**15, planes[1, y, x] - 128, planes[2, y, x] - 128
            rgb[y, x, 0] = min(255, max(0, (luma + _RED * red) >> 16))
            rgb[y, x, 1] = min(255, max(0, (luma + _GREEN_OF_BLUE * blue + _GREEN_OF_RED * red) >> 16))
            rgb[y, x, 2] = min(255, max(0, (luma + _BLUE * blue) >> 16))
    return rgb
