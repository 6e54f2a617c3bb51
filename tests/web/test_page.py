"""The tour in the manual."""

import re

import numpy as np
from helpers import blots, fill, tiny_model
from PIL import Image, ImageEnhance


def found(library, *words, **search):
    return library.search(*words, k=60, stack=True, **search)


def test_words_sliders_and_categories_stay_in_step(user, serve, library):
    page = user.page
    page.goto(serve(library))
    user.sees(found(library))
    user.box.press_sequentially("lots of sk")
    for key in ("ArrowDown", "Enter", "Enter"):
        user.box.press(key)
    user.sees(found(library, "lots of sky"))
    user.at("#reading").to_contain_text("lots of sky (30% or more)")
    user.at("[aria-label='sky, at least percent']").to_have_value("30")
    user.click("No road")
    user.at("#query").to_have_value("lots of sky, no road")
    page.get_by_label("sky, at most percent").fill("60")
    user.at("#query").to_have_value("sky = 30-60%, no road")
    user.click("coast")
    user.sees(found(library, "no road, 30-60% sky, category coast"))
    page.reload()
    user.at("#categories [aria-pressed=true]").to_have_text("coast")
    page.go_back()
    user.at("#query").to_have_value("sky = 30-60%, no road")
    user.at("#categories button").to_contain_text(["inside city", "open country", "tall building"])
    user.click("inside city")
    user.at("#reading").to_contain_text("category inside city")


def test_a_layout_and_a_dropped_photo(user, serve, library):
    page = user.page
    page.goto(serve(library))
    user.drag("#layout", 0, 4)
    layout = {(0, col): "sky" for col in range(5)}
    user.sees(found(library, layout=layout))
    page.locator("#layout-brushes").get_by_role("button", name="water").press("Enter")
    page.locator("#layout .cell").first.focus()
    for key in ["ArrowDown"] * 7 + ["Space", "Shift+ArrowRight"]:
        page.keyboard.press(key)
    matches = found(library, layout=layout | {(7, 0): "water", (7, 1): "water"})
    user.sees(matches)
    drop = """bytes => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], "mine.jpg"));
        dispatchEvent(new DragEvent("drop", {dataTransfer}));
    }"""
    page.evaluate(drop, list(matches[-1].path.read_bytes()))
    user.at("#reading").to_contain_text("like mine.jpg")
    page.reload()
    user.at(".tile >> nth=0").to_have_attribute("data-id", matches[-1].id)
    user.at("#layout .cell >> nth=71").to_have_text("wat")


def test_why_and_feedback(user, serve, library):
    page = user.page
    page.goto(serve(library) + "?q=lots+of+sky")
    first, second, *_ = matches = found(library, "lots of sky")
    user.sees(matches)
    for key in ("Tab", "Enter", "ArrowRight", "Enter"):  # skip to the photos, and open the second
        page.keyboard.press(key)
    user.at("#viewer-name").to_have_text(second.path.name)
    user.at("#reasons").to_have_text(f"✓lots of sky (30% or more){second.concepts['sky']:.1%}")
    user.at("#names").to_contain_text("sky")
    user.at(".area").to_have_count(3)
    user.click("More like this", "#viewer")
    user.sees(found(library, "lots of sky", like=second))
    page.locator(f"[data-id='{first.id}']").get_by_role("button", name="Less like this").press("Enter")
    user.sees(found(library, "lots of sky", like=second, unlike=first))


def test_near_copies_fill_one_place_and_open_out(user, serve, fresh, tiny, tmp_path):
    fill(tmp_path / "album", range(3))
    noise = np.random.default_rng(0).integers(256, size=(20, 30, 3), dtype=np.uint8)
    shot = blots(9, (240, 160))
    shot.paste(Image.fromarray(noise).resize((200, 120)), (20, 20))
    shot.save(tmp_path / "album/shot.jpg")
    shot.resize((150, 100)).save(tmp_path / "album/small.jpg")
    ImageEnhance.Brightness(shot).enhance(0.7).save(tmp_path / "album/dark.jpg")
    fresh.index(tmp_path / "album", tiny)
    user.page.goto(serve(fresh))
    user.sees(tops := found(fresh))
    user.at("#count").to_have_text("6 photos")
    user.at(".stack").to_have_text("+2")
    user.page.locator(".tile:has(.stack) input").check()
    user.at("#selected").to_have_text("3 selected")
    user.page.locator(".stack").click()
    user.sees([match for top in tops for match in (top, *top.stacked)])
    user.page.locator(".tile:has(.stack) input").uncheck()
    user.at("#selected").to_have_text("2 selected")
    assert len(tops) == 4


def test_the_page_takes_the_models_grid(user, serve, fresh, tmp_path):
    tiny_model(grid := (6, 12)).save(tmp_path / "model")
    fill(tmp_path / "album", range(6))
    fresh.index(tmp_path / "album", tmp_path / "model")
    page, (rows, cols), address = user.page, grid, serve(fresh, "secret")
    page.goto(address + "?token=secret")
    user.at("#layout .cell").to_have_count(rows * cols)
    user.drag("#layout", cols, 2 * cols - 1)
    user.at("#layout .cell.own").to_have_count(cols)
    user.sees(found(fresh, layout={(1, col): "up" for col in range(cols)}))
    page.goto(address + "?paint=down:3ff")  # a bookmark from a 10×10 model
    user.sees(found(fresh, layout={(0, col): "down" for col in range(10)}, layout_grid=(10, 10)))
    photo = fresh.search()[0]
    page.goto(f"{address}?photo={photo.id}&edit=1")
    user.drag("#regions", (rows - 1) * cols, rows * cols - 1)
    user.at("#saved").to_have_text("Saved.")
    assert fresh.teacher.labels(photo) == {(rows - 1, col): "up" for col in range(cols)}
    for button in ("Go to training", "Train and preview", "Apply to all photos"):
        user.click(button)
    user.at("#job-outcome").to_have_text(re.compile("^Done"))
