"""What timm's own tests and scripts expect of a model."""

import math

import pytest
import timm
import timm.optim
import torch
import torch.nn.functional as F
from PIL import Image
from timm.data import create_dataset, create_loader, create_transform, resolve_model_data_config

import scenecov
import scenecov.timm_models
from scenecov import InputError, hub


def fast(pretrained=True, **options):
    return timm.create_model("scenecov_fast", pretrained=pretrained, **options).eval()


def without_gradients(model):
    return [name for name, parameter in model.named_parameters() if parameter.grad is None]


def test_it_fine_tunes_on_timms_transforms_and_loader(scenes):
    model = timm.create_model("scenecov_fast", pretrained=True, num_classes=8)
    config = resolve_model_data_config(model)
    common = {"batch_size": 12, "use_prefetcher": False, "num_workers": 0, "persistent_workers": False, **config}
    training = create_loader(create_dataset("", str(scenes / "images")), is_training=True, scale=(0.8, 1), **common)
    scoring = create_loader(create_dataset("", str(scenes / "images")), **common)
    optimizer = timm.optim.create_optimizer_v2(model, "adamw", lr=0.02, layer_decay=0.1)
    for group in optimizer.param_groups:  # timm's schedulers do this
        group["lr"] *= group["lr_scale"]
    before = {name: parameter.clone() for name, parameter in model.context.named_parameters()}
    for _ in range(4):
        for images, labels in training:
            optimizer.zero_grad()
            F.cross_entropy(model(images), labels).backward()
            optimizer.step()
    assert without_gradients(model) == []
    assert not torch.equal(model.context.head.weight, before["head.weight"])
    with torch.no_grad():
        right = torch.cat([model.eval()(images).argmax(1) == labels for images, labels in scoring])
    assert right.float().mean() > 0.6  # of six categories


@pytest.mark.parametrize("name", ["fast", "accurate"])
@torch.no_grad()
def test_it_is_the_shipped_model(name, photos):
    try:
        shipped = scenecov.load(name)
    except InputError as error:
        if "could not be fetched" not in str(error):
            raise
        pytest.skip("the model hub cannot be reached")
    assert f"scenecov_{name}" in timm.list_models("scenecov*", pretrained=True)
    model, pixels = timm.create_model(f"scenecov_{name}", pretrained=True).eval(), shipped.prepare(photos[:1])
    transform = create_transform(**resolve_model_data_config(model))
    found = model.forward_features(transform(Image.fromarray(pixels[0].permute(1, 2, 0).numpy()))[None])
    _, hidden, logits = shipped.forward_intermediates(pixels)
    torch.testing.assert_close(found, torch.cat([hidden, logits.softmax(1)], 1), atol=1e-4, rtol=0)
    assert found.shape[1:] == (model.num_features, *model.pretrained_cfg["pool_size"])
    assert not any("decoder" in key for key in model.state_dict())


@pytest.mark.parametrize("name", ["scenecov_fast", "scenecov_accurate"])
def test_untrained_it_downloads_nothing_and_every_parameter_learns(name, monkeypatch):
    monkeypatch.delattr(hub, "fetch")
    model = timm.create_model(name, num_classes=3, drop_path_rate=0.0)
    model.set_grad_checkpointing()
    model(torch.randn(1, 3, 64, 64)).square().sum().backward()
    assert model.training and without_gradients(model) == []
    depths = timm.models.group_parameters(model, model.group_matcher(), reverse=True)
    assert depths["context.embed.weight"] < depths["context.head.weight"] < depths["head.fc.weight"]
    assert all(depth < depths["context.embed.weight"] for key, depth in depths.items() if key.startswith("features"))


@torch.no_grad()
def test_heads_and_pooling():
    model, images = fast(num_classes=5), torch.randn(2, 3, 50, 70)
    found = model.forward_features(images)
    torch.testing.assert_close(model(images), model.get_classifier()(found.mean((2, 3))))
    assert model.get_submodule(model.pretrained_cfg["classifier"]) is model.get_classifier()
    model.reset_classifier(0)
    torch.testing.assert_close(model(images), found.mean((2, 3)))
    model.reset_classifier(0, "")
    assert torch.equal(model(images), found)
    torch.testing.assert_close(fast(global_pool="max")(images), found.amax((2, 3)))
    model.bfloat16().reset_classifier(3, "catavgmax")
    assert model.forward_head(found, pre_logits=True).shape == (2, model.head_hidden_size)
    assert (model.num_classes, model(images).shape, model(images.bfloat16()).dtype) == (3, (2, 3), torch.bfloat16)


def test_drop_rate_acts_only_in_training():
    model = fast(drop_rate=0.5)
    ones = torch.ones(8, model.num_features, 2, 2)
    assert model.forward_head(ones).all()
    assert 0.4 < (model.train().forward_head(ones) == 0).float().mean() < 0.6


@torch.no_grad()
def test_grey_input_and_a_normalisation_of_ones_own(photos):
    grey, config = photos[:2, 1:2] / 255, fast().pretrained_cfg
    mean, std = (sum(config[key]) / 3 for key in ("mean", "std"))
    plain = fast(pretrained_cfg_overlay={"mean": (0.0, 0.0, 0.0), "std": (1.0, 1.0, 1.0)})
    torch.testing.assert_close(fast(in_chans=1)((grey - mean) / std), plain(grey.expand(-1, 3, -1, -1)))


@pytest.mark.parametrize(
    ("options", "size"),
    [
        ({}, (224, 224)),
        ({"out_indices": (0, 1), "output_stride": 32}, (97, 300)),
        ({"out_indices": (0,)}, (32, 48)),
        ({"out_indices": (-1,), "output_stride": 8}, (64, 64)),
    ],
)
def test_feature_info_tells_the_truth(options, size):
    model = fast(features_only=True, **options)
    maps, info = model(torch.randn(2, 3, *size)), model.feature_info
    assert len(maps) == len(options.get("out_indices", range(3)))
    for found, channels, reduction in zip(maps, info.channels(), info.reduction(), strict=True):
        assert found.shape == (2, channels, *(math.ceil(side / reduction) for side in size))
    if maps[-1].requires_grad:
        maps[-1].sum().backward()
    assert without_gradients(model) == []


@torch.no_grad()
def test_intermediates_are_the_shipped_models_where_the_stride_meets_its_grid(photos):
    shipped = scenecov.load("fast")
    model = fast(pretrained_cfg_overlay={"mean": (0.0, 0.0, 0.0), "std": (1.0, 1.0, 1.0)})
    pixels = F.interpolate(photos[:2], [16 * cells for cells in shipped.grid])
    final, maps = model.forward_intermediates(pixels / 255)
    torch.testing.assert_close(maps, shipped.forward_intermediates(pixels), atol=1e-4, rtol=0)
    assert torch.equal(final, model.forward_features(pixels / 255))
    torch.testing.assert_close(model.forward_intermediates(pixels / 255, 2, intermediates_only=True), maps[1:])


@torch.no_grad()
def test_checkpoints_come_back(tmp_path):
    model, images, file = fast(num_classes=4), torch.randn(2, 3, 40, 40), str(tmp_path / "last.pth")
    model.context.position.normal_()
    torch.save(model.state_dict(), file)
    assert not torch.equal(fast(False).context.embed.weight, model.context.embed.weight)
    assert torch.equal(fast(False, num_classes=4, checkpoint_path=file)(images), model(images))
    restarted = fast(num_classes=2, pretrained_cfg_overlay={"file": file, "num_classes": -1})  # as timm's train.py
    assert torch.equal(restarted.context.position, model.context.position)


def test_bad_input_is_explained(photos):
    with pytest.raises(InputError, match="in_chans"):
        fast(in_chans=4)
    for images in (photos, torch.randn(1, 1, 32, 32), torch.randn(3, 32, 32)):
        with pytest.raises(InputError, match=r"floats \(B, 3, H, W\), normalised"):
            fast()(images)
