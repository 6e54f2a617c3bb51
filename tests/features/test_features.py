import pytest
import timm
import torch
from helpers import noise
from sklearn.cluster import KMeans

from scenecov import InputError, features, ops
from scenecov.features import (
    ColorMoments,
    DenseSIFT,
    Encoder,
    Join,
    KeypointSIFT,
    Vocabulary,
    WeightedColorMoments,
    WordHistogram,
)
from scenecov.features.kmeans import kmeans
from scenecov.features.points import CANVAS, on_canvas
from scenecov.ops.grid import cell_of


@pytest.mark.parametrize(
    ("module", "op"),
    [
        (features.HSIHistogram, ops.hsi_histogram),
        (features.HSVHistogram, ops.hsv_histogram),
        (features.EdgeHistogram, ops.edge_histogram),
        (features.HSIEdgeHistogram, ops.hsi_edge_histogram),
        (features.ColorMoments, ops.color_moments),
        (features.Wavelet, ops.wavelet_features),
    ],
)
def test_a_module_equals_its_op(module, op, photos):
    assert torch.equal(module(grid=(3, 2))(photos), op(photos, (3, 2)))


def test_join_scales_each_part_and_then_the_whole(photos):
    joined = Join([features.HSVHistogram(), features.Wavelet()], unit_length=True)(photos)
    for part in joined.split([84, 18], 1):
        torch.testing.assert_close(part.norm(dim=1), torch.full((12, 10, 10), 0.5**0.5))


def test_kmeans_is_seeded_and_as_good_as_scikit_learns(device):
    points = torch.randn(3000, 16)
    centres = kmeans(points.to(device), 20).cpu()
    assert torch.cdist(points, centres).amin(1).square().sum() < 1.02 * KMeans(20, random_state=0).fit(points).inertia_
    assert torch.equal(kmeans(points, 20), kmeans(points, 20))
    assert not torch.equal(kmeans(points, 20), kmeans(points, 20, seed=1))


def test_empty_clusters_stay_finite():
    centres = kmeans(torch.tensor([[0.0], [0], [1]]), 5)
    assert set(centres.flatten().tolist()) == {0, 1}


@pytest.mark.parametrize("length", [10, 37, 256, 1001, 4000])
def test_a_place_on_the_canvas_keeps_its_region(length):
    pixels = torch.arange(length)
    places = on_canvas(pixels[:, None].expand(-1, 2) + 0.5, torch.empty(0, 3, length, length))[:, 0].long()
    for cells in (2, 3, 4, 10):
        assert torch.equal(cell_of(places, CANVAS, cells), cell_of(pixels, length, cells))


def test_words_equal_the_ops_and_pyramid_levels_add_up(photos, device):
    photos = photos.to(device)
    module = WordHistogram(Vocabulary(DenseSIFT(), 30)).fit(photos)
    descriptors, centres = ops.dense_sift(photos)
    counts = ops.word_histogram(ops.quantize(descriptors, module.vocabulary.centres[0]), centres, 30, (96, 128))
    assert torch.equal(module(photos), counts)
    for level in WordHistogram(module.vocabulary, pyramid=2)(photos).split([30, 120, 480], 1):
        assert torch.equal(level.view(12, 30, -1).sum(2), counts.sum((2, 3)))


def test_integrated_and_half_vocabularies_learn_from_their_own_points():
    stripes = (torch.arange(64) // 2 % 2 * 255).byte().expand(64, 64)
    photos = torch.stack([stripes, stripes.T])[:, None].clone()
    words = Vocabulary(DenseSIFT(), 2, per_category=True).fit(photos, torch.tensor([0, 1]))(photos)[0]
    assert words[0].max() < 2 <= words[1].min()
    photos[:, :, :32], photos[:, :, 32:] = stripes[:32], stripes.T[32:]
    upper, lower = Vocabulary(DenseSIFT(), 1, halves=True).fit(photos).centres.view(2, 16, 8).sum(1)
    assert upper.argmax() in (0, 4) and lower.argmax() in (2, 6)
    with pytest.raises(InputError, match="needs photos with categories"):
        Vocabulary(DenseSIFT(), per_category=True).fit(photos)


@pytest.mark.parametrize(
    "points", [DenseSIFT(root=True), KeypointSIFT("opencv", 64), KeypointSIFT("kornia", 64)], ids=str
)
def test_blank_photos_give_finite_results(points, photos):
    batch = torch.cat([photos[4:6], torch.zeros_like(photos[:1])])
    module = Join(
        [
            WordHistogram(Vocabulary(points, 8, per_category=True), pyramid=1),
            WeightedColorMoments(ColorMoments(pyramid=2), points),
        ],
        True,
    )
    found = module.fit(batch, torch.tensor([0, 0, 1]))(batch)
    assert found.shape == (3, 16 * 5 + 126, 1, 1) and found.isfinite().all()
    assert points(batch)[0][0].any() and not points(batch)[0][2].any()


def test_colour_counts_for_more_where_points_are_few():
    photo = noise(1, 3, 128, 128)
    photo[:, :, :72] = 200
    moments = ColorMoments(grid=(2, 1))
    upper, lower = (WeightedColorMoments(moments, DenseSIFT())(photo) / moments(photo))[0, 4].flatten()
    assert upper > 1.9 and lower < 0.7


@pytest.mark.parametrize(
    ("name", "size"), [("test_vit", 96), ("test_resnet", 160), ("swin_tiny_patch4_window7_224", 224)]
)
def test_any_timm_encoder_gives_the_grid(name, size, photos):
    encoder = Encoder(name, size, pretrained=False).train()
    found = encoder(photos[:2])
    assert found.shape[::2] == (2, 10) and not found.requires_grad
    torch.testing.assert_close(encoder(photos[:1]), found[:1], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", ["test_vit", "test_vit2", "test_convnext", "test_efficientnet", "test_mambaout"])
def test_an_encoder_gives_timms_final_features(name):
    """Tokens, with or without a class token; a last norm; a last convolution; channels last, as in Swin."""
    encoder, images = Encoder(name, 160, pretrained=False), noise(2, 3, 160, 160)
    plain = timm.create_model(name, num_classes=0).eval()
    plain.load_state_dict(encoder.network.state_dict())
    mean, std = (torch.tensor(plain.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    expected = plain.forward_features((images / 255 - mean) / std)
    if expected.ndim == 3:
        expected = expected[:, plain.num_prefix_tokens :].unflatten(1, (10, 10))
    if "vit" in name or "mamba" in name:
        expected = expected.permute(0, 3, 1, 2)
    encoder.grid = expected.shape[2:]
    torch.testing.assert_close(encoder(images), expected, atol=1e-4, rtol=1e-4)
    assert not any(type(layer) is torch.nn.Linear for layer in encoder.modules())


def test_finetuning_frees_the_last_blocks():
    encoder = Encoder("test_vit", 96, finetune=1, pretrained=False)
    trained = {
        name.split(".")[1] if name.startswith("blocks") else name
        for name, p in encoder.network.named_parameters()
        if p.requires_grad
    }
    assert trained == {str(len(encoder.network.blocks) - 1), "norm.weight", "norm.bias"}
    with pytest.raises(InputError, match=r"no model 'resnett18'.*resnet"):
        Encoder("resnett18")


@pytest.mark.parametrize("name", ["test_vit", "test_convnext"])
def test_a_middle_map_follows_the_last_one(name):
    encoder, images, seen = Encoder(name, 160, pretrained=False, middle=1), noise(2, 3, 160, 160), []
    stages = encoder.network.blocks if name == "test_vit" else encoder.network.stages
    stages[1].register_forward_hook(lambda block, inputs, output: seen.append(output))
    found = encoder(images)
    cells = seen[0][:, 1:].unflatten(1, (10, 10)) if name == "test_vit" else seen[0].movedim(1, 3)
    standard = (cells - cells.mean(3, keepdim=True)) / (cells.var(3, correction=0, keepdim=True) + 1e-5).sqrt()
    encoder.middle = None
    expected = torch.cat([encoder(images), torch.nn.functional.adaptive_avg_pool2d(standard.movedim(3, 1), 10)], 1)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
    for wrong in (99, True):
        with pytest.raises(InputError, match="middle must be from 0 to"):
            Encoder(name, 160, pretrained=False, middle=wrong)
