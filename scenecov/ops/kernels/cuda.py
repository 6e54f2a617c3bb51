"""What the Triton kernels share."""

import triton
import triton.language as tl


@triton.jit
def load_rgb(image: tl.tensor, y: tl.tensor, x: tl.tensor, stride_c: int, stride_y: int, stride_x: int) -> tuple:
    """The channels at (y, x) as int32. Positions must be inside the image."""
    pixel = image + y.to(tl.int64) * stride_y + x.to(tl.int64) * stride_x
    red = tl.load(pixel).to(tl.int32)
    green = tl.load(pixel + stride_c).to(tl.int32)
    blue = tl.load(pixel + stride_c + stride_c).to(tl.int32)
    return red, green, blue


@triton.jit
def load_grey(
    image: tl.tensor, y: tl.tensor, x: tl.tensor, height: int, width: int, stride_c: int, stride_y: int, stride_x: int
) -> tl.tensor:
    """``(R+G+B)//3`` at (y, x), with the borders repeated outward."""
    y, x = tl.minimum(tl.maximum(y, 0), height - 1), tl.minimum(tl.maximum(x, 0), width - 1)
    red, green, blue = load_rgb(image, y, x, stride_c, stride_y, stride_x)
    return (red + green + blue) // 3
