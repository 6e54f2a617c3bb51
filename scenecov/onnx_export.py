"""Writing a model's graph as one ONNX file that needs no scenecov to run."""

import json
from collections.abc import Callable, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from scenecov.atomic import whole_file
from scenecov.errors import InputError
from scenecov.ops.portable import TorchBodies

OPSET = 18
Outputs = Callable[[Any, Tensor], dict[str, Tensor]]  # from a model and its images to its results by name


class _Graph(nn.Module):
    def __init__(self, model: nn.Module, outputs: Outputs) -> None:
        super().__init__()
        self.model, self.outputs = model, outputs

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        with TorchBodies():
            return tuple(self.outputs(self.model, images).values())


def write_onnx(
    model: nn.Module, outputs: Outputs, size: Sequence[int], metadata: Mapping[str, Any], file: Path
) -> None:
    """Write ``outputs`` of ``model`` for any batch of uint8 images of ``size``. ``metadata``'s values become JSON."""
    if missing := [package for package in ("onnx", "onnxscript") if find_spec(package) is None]:
        raise InputError(f'Exporting to ONNX needs {" and ".join(missing)}. Run: pip install "scenecov[onnx]"')
    if file.is_dir():
        raise InputError(f"{file} is a folder. Name the file to write, such as {file / 'model.onnx'}.")
    example = torch.zeros(2, 3, *size, dtype=torch.uint8)
    with torch.no_grad():
        names = list(outputs(model, example))  # a model that cannot run at all says so itself
    try:
        content = _serialised(_convert(_Graph(model, outputs), example, names), metadata)
    except InputError:
        raise
    except Exception as error:  # tracing raises whatever the traced code does, and many types of its own
        raise InputError(
            f"This model cannot be exported to ONNX ({_first_cause(error)}). Each part must be plain torch, "
            "with no step that depends on the batch's size or on a tensor's values."
        ) from error
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with whole_file(file) as scratch:
            scratch.write_bytes(content)
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}.") from error


@torch.no_grad()
def _convert(graph: _Graph, example: Tensor, names: Sequence[str]) -> Any:
    import onnxscript.optimizer

    traced = torch.export.export(graph, (example,), dynamic_shapes=[{0: torch.export.Dim("batch")}], strict=False)
    program: Any = torch.onnx.export(
        traced,
        input_names=["images"],
        output_names=names,
        dynamic_shapes=[{0: "batch"}],
        opset_version=OPSET,
        optimize=False,  # its rewrites break the chained clamps of word_histogram, and runtimes do their own
        verbose=False,
    )
    onnxscript.optimizer.fold_constants(program.model)
    onnxscript.optimizer.remove_unused_nodes(program.model)
    return program


def _serialised(program: Any, metadata: Mapping[str, Any]) -> bytes:
    """The file's bytes, once ONNX's checker has passed them."""
    import onnx

    program.model.metadata_props.update({key: json.dumps(value) for key, value in metadata.items()})
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    content = program.model_proto.SerializeToString()
    onnx.checker.check_model(content, full_check=True)
    return content


def _first_cause(error: BaseException) -> str:
    while error.__cause__ is not None:
        error = error.__cause__
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line[:300]}"
