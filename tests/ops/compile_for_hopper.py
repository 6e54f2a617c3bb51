"""Call each kernel's launcher, but compile what it would launch. It needs no GPU, and Triton's interpreter off."""

import torch


def compile_instead(kernel, *args, grid, warmup, **options):
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    pointers = {
        torch.uint8: "*u8",
        torch.int16: "*i16",
        torch.int32: "*i32",
        torch.int64: "*i64",
        torch.float16: "*fp16",
        torch.float32: "*fp32",
    }
    signature, constants = {}, {}
    for parameter, value in zip(kernel.params, args, strict=True):
        if isinstance(value, torch.Tensor):
            signature[parameter.name] = pointers[value.dtype]
        elif (
            parameter.is_constexpr
            or value is None
            or (isinstance(value, int) and value == 1 and not parameter.do_not_specialize)
        ):  # as a launch specialises on 1
            signature[parameter.name], constants[parameter.name] = "constexpr", value
        else:
            signature[parameter.name] = "fp32" if isinstance(value, float) else "i32"
        assert parameter.annotation_type in ("", signature[parameter.name]) or parameter.name in constants, (
            parameter.name
        )
    compiled = triton.compile(ASTSource(kernel, signature, constants), GPUTarget("cuda", 90, 32), options)
    assert compiled.asm["cubin"]
    print(next(line for line in compiled.asm["ptx"].splitlines() if line.startswith(".target")))


if __name__ == "__main__":
    from triton.runtime import JITFunction

    from scenecov.features import SmallNet
    from scenecov.ops.kernels import (
        conv_chain_cuda,
        histogram_cuda,
        moments_cuda,
        quantize_cuda,
        residual_cuda,
        resize_cuda,
        sift_cuda,
        wavelet_cuda,
        word_histogram_cuda,
    )

    JITFunction.run = compile_instead
    images = torch.zeros(2, 3, 64, 64, dtype=torch.uint8)
    histogram_cuda.run(images, [10, 10], False, [36, 32, 16, 72], 32.0)
    histogram_cuda.run(images.contiguous(memory_format=torch.channels_last), [1, 1], True, [36, 32, 16, 0], 0.0)
    histogram_cuda.run(images[:, :1], [3, 1], False, [0, 0, 0, 72], 32.0)
    sift_cuda.run(images, 8, 16, 0.0, False)
    sift_cuda.run(images[:1, :1, :4, :4], 1, 4, 0.0, True)
    quantize_cuda.run(torch.zeros(300, 128), torch.zeros(200, 128))
    quantize_cuda.run(torch.zeros(1, 5), torch.zeros(1, 5))
    moments_cuda.run(images, [10, 10])
    wavelet_cuda.run(images, [10, 10])
    resize_cuda.run(images, [20, 20])
    with torch.no_grad():
        conv_chain_cuda.CudaConvChain(*SmallNet(64, 2, pretrained=False).chain_arguments())(images)
    tokens = torch.zeros(9, 384)
    residual_cuda.run(tokens, tokens.half(), tokens[0], torch.nn.LayerNorm(384))
    word_histogram_cuda.run(torch.zeros(2, 9, dtype=torch.int64), torch.zeros(9, 2), 200, 64, 64, 10, 10)
