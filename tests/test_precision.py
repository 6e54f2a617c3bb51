"""Which parts of a model run in 16 bits, and what that leaves untouched."""

from copy import deepcopy

import pytest
import torch
from helpers import fill, noise

import scenecov
from scenecov import InputError, Predictor, SceneModel, concepts, features
from scenecov.ops import frozen
from scenecov.ops.half_blocks import allow_half_blocks

has_bfloat16_products = torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()


@pytest.fixture
def model():
    """Its transformer is small enough for emulated bfloat16."""
    encoder = features.Encoder("test_vit", 48, grid=(3, 3), pretrained=False)
    for parameter in encoder.parameters():
        parameter.add_(0.05 * torch.randn_like(parameter))
    head = concepts.ContextNet(encoder.network.num_features, 3, width=16, depth=1, root=False, grid=(3, 3))
    return SceneModel(encoder, head, concepts=["a", "b", "c"], size=(48, 48)).eval()


def types_given_by(layers, run):
    seen = []
    hooks = [layer.register_forward_hook(lambda *call: seen.append(call[2].dtype)) for layer in layers]
    run()
    for hook in hooks:
        hook.remove()
    return seen


def test_auto_takes_bfloat16_for_a_transformers_blocks_alone(model, cpu_with_bfloat16):
    predictor, images = Predictor(model, "cpu"), noise(3, 3, 48, 48)
    network = predictor.model.features.network
    layers = network.patch_embed, network.blocks[0], predictor.model.classifier
    assert types_given_by(layers, lambda: predictor(images)) == [torch.float32] * 3
    assert 0 < (predictor(images).cov - model(images)).abs().max() < 0.005
    assert torch.equal(Predictor("fast", "cpu")(images).cov, Predictor("fast", "cpu", "float32")(images).cov)


def test_auto_is_float32_where_bfloat16_is_emulated_or_unsafe(model, cpu_with_bfloat16, monkeypatch):
    voting = deepcopy(model)
    voting.pooling.hard = True
    assert Predictor(voting, "cpu").dtype == Predictor(model, "meta").dtype == torch.float32
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_f": True, "avx512_bf16": False})
    assert Predictor(model, "cpu").dtype == torch.float32


def test_the_environment_says_what_auto_means(model, cpu_with_bfloat16, monkeypatch):
    monkeypatch.setenv("SCENECOV_PRECISION", "float32")
    assert (Predictor(model, "cpu").dtype, Predictor(model, "cpu", "float16").dtype) == (torch.float32, torch.float16)
    monkeypatch.setenv("SCENECOV_PRECISION", "flaot32")
    with pytest.raises(InputError, match=r"SCENECOV_PRECISION.*Did you mean float32"):
        Predictor(model, "cpu")


@pytest.mark.parametrize("precision", ["auto", "bfloat16", "float16"])
@torch.no_grad()
def test_the_predictors_model_stays_the_float32_one(model, precision, cpu_with_bfloat16, tmp_path, device):
    predictor, images = Predictor(model, device, precision), noise(2, 3, 48, 48)
    torch.testing.assert_close(predictor(images).cov.cpu(), model(images), atol=0.01, rtol=0)
    assert torch.equal(deepcopy(predictor.model).cpu()(images), model(images))
    predictor.model.save(tmp_path / "theirs")
    model.save(tmp_path / "own")
    assert (tmp_path / "theirs/config.json").read_text() == (tmp_path / "own/config.json").read_text()


def test_an_index_made_with_bfloat16_goes_on_without_it(model, cpu_with_bfloat16, monkeypatch, fresh, tmp_path):
    model.save(tmp_path / "model")
    (album := tmp_path / "album").mkdir()
    paths = fill(album, range(3))
    fresh.index(album, tmp_path / "model")
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)
    with scenecov.Library(fresh.folder, "cpu") as elsewhere:
        assert elsewhere.index(album, tmp_path / "model").encoded == 0
        (batch,) = Predictor(model, "cpu").files(paths[0])
        assert 0 < abs(elsewhere.concept_map(paths[0])[1].flatten() - batch.description.cov[0].numpy()).max() < 0.005


@torch.no_grad()
def test_a_bias_is_not_rounded(model):
    """257 is the first whole number that bfloat16 lacks."""
    mlp, inputs = model.features.network.blocks[0].mlp, torch.zeros(1, 64)
    inputs[0, 0] = 1
    mlp.fc1.weight.fill_(-256)
    for layer in (mlp.fc1, mlp.fc2):
        layer.bias.fill_(257)
    with frozen.running_in(torch.bfloat16):
        assert (mlp.fc1(inputs) == 1).all() and (mlp.fc2(torch.zeros(1, mlp.fc2.in_features)) == 257).all()


@pytest.mark.skipif(not has_bfloat16_products, reason="oneDNN has no bfloat16 here")
@pytest.mark.parametrize(("tokens", "gain", "gelu"), [(7, None, "none"), (7, 0.3, "tanh"), (600, 0.3, "none")])
@torch.no_grad()
def test_a_fused_block_on_a_cpu_computes_what_timms_does(tokens, gain, gelu):
    from timm.models.vision_transformer import Block

    from scenecov.ops.fused_block import FusedBlock

    block = Block(48, 3, qkv_bias=True, init_values=gain, act_layer=lambda: torch.nn.GELU(gelu)).eval()
    for parameter in block.parameters():
        parameter.add_(0.1 * torch.randn_like(parameter))
    inputs = torch.randn(2, tokens, 48) + 1
    untouched, expected = inputs.clone(), block(inputs)
    block.__class__ = FusedBlock
    with frozen.running_in(torch.bfloat16):
        found = block(inputs)
    assert 0 < (found - expected).norm() < 0.02 * (expected - inputs).norm() and torch.equal(inputs, untouched)


class Adapted(torch.nn.Sequential):
    """As LoRA's layers do, it shows the weights of the layer that it wraps."""

    weight, bias = (property(lambda self, name=name: getattr(self[0], name)) for name in ("weight", "bias"))


@pytest.mark.parametrize(
    "change",
    [
        lambda block: setattr(block.attn, "proj", Adapted(block.attn.proj, torch.nn.Tanh())),
        lambda block: setattr(block.mlp, "act", torch.nn.SiLU()),
        lambda block: block.attn.register_forward_hook(lambda *call: 2 * call[2]),
    ],
)
def test_a_block_that_a_user_changed_is_not_fused(model, change):
    from scenecov.ops.fused_block import is_plain

    block = model.features.network.blocks[0]
    assert is_plain(block)
    change(block)
    assert not is_plain(block)


@pytest.mark.parametrize("change", [{"qk_norm": True}, {"qkv_bias": False}, {"scale_mlp_norm": True}])
def test_other_transformers_are_left_as_they_are(change):
    import timm

    assert not allow_half_blocks(timm.create_model("test_vit", **change))


def test_a_cast_transformer_trains_and_is_saved(model, tmp_path):
    images = noise(2, 3, 48, 48)
    expected, found = model(images), model.requires_grad_(True).bfloat16()(images)
    torch.testing.assert_close(found.float(), expected, atol=0.01, rtol=0)
    found.square().sum().backward()
    first = model.features.network.blocks[0].attn.qkv
    assert (first.weight.grad.dtype, first.bias.grad.dtype) == (torch.bfloat16, torch.float32)
    model.save(tmp_path)
    assert torch.equal(scenecov.load(tmp_path)(images), found)
