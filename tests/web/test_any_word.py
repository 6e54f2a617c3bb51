"""With the model `open`, any word is typed, painted, shown and refined."""

import shutil

import torch
import torch.nn.functional as F

from scenecov.web.word_masks import word_mask


def test_any_word_on_the_page(user, serve, fresh, real_data, tmp_path):
    (album := tmp_path / "album").mkdir()
    for name, stem in {"cow": "5_12_s", "dog": "16_12_s", "bicycle": "8_12_s"}.items():
        shutil.copy(real_data / f"msrc21/images/{stem}.jpg", album / f"{name}.jpg")
    fresh.index(album, "open")
    page, cow = user.page, fresh.photo(album / "cow.jpg")
    page.goto(serve(fresh))
    user.at(".tile").to_have_count(3)
    user.box.press_sequentially("bicy")
    user.at("#suggestions").to_contain_text("bicycle")
    user.ask("no bicycle")
    user.at("#reading .free").to_have_text('no "bicycle" ✕')
    for typed, refusal in (("no cow", 'is read as a search: no "cow"'), ("Cow", "")):
        page.get_by_label("Any word to paint with").fill(typed)
        page.keyboard.press("Enter")
        user.at("#layout-word-error").to_contain_text(refusal)
    user.at("#layout-brushes [aria-pressed=true]").to_have_text("cowcow")
    user.drag("#layout", 44, 45)
    user.sees([cow])

    page.locator(".tile .open").click()
    user.at("#names").to_contain_text("cow")
    user.at("#legend li").to_have_text([f"cowcow{fresh.word_map(cow, 'cow').mean():.0%}"])
    for typed, refusal in (("no cow", "is read as a search"), ("boat", "")):
        page.get_by_label("Any word to show").fill(typed)
        page.keyboard.press("Enter")
        user.at("#overlay-word-error").to_contain_text(refusal)
    user.at("#overlay-status").to_have_text("Not found in this photo: boat.")
    user.click("cow", "#overlays")
    user.click("Correct regions")
    user.at("#brush-hint").to_contain_text("Searches can use “cow” already, as a free word. Your labels refine it")
    user.drag("#regions", 44, 45)
    user.at("#saved").to_have_text("Saved.")
    assert fresh.teacher.labels(cow) == {(4, 4): "cow", (4, 5): "cow"}


def test_a_coarse_map_takes_the_photos_edges():
    rows, cols = torch.meshgrid(torch.arange(200), torch.arange(280), indexing="ij")
    disc = torch.hypot(rows - 90.0, cols - 150.0) < 45
    pixels = torch.where(disc, 200, 60).to(torch.uint8).expand(3, -1, -1)
    blot = F.adaptive_max_pool2d(disc[None].float(), 7)[0]  # every cell that it touches
    blocks = F.interpolate(blot[None, None], disc.shape)[0, 0] > 0
    mask = word_mask(0.3 * blot, pixels, torch.ones(1, *disc.shape))
    assert (mask & disc).sum() / (mask | disc).sum() > 0.97 > 0.6 > disc.sum() / blocks.sum()
