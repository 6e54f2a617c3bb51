import re
import shutil

import pytest
from helpers import fill, tiny_model

from scenecov import Library
from scenecov.data.demo import write_demo

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=30_000)


def shows(page, matches):
    """The grid holds these photos, in this order."""
    expect(page.locator(".tile")).to_have_count(len(matches))
    for place, match in enumerate(matches[:4]):
        expect(page.locator(".tile").nth(place)).to_have_attribute("data-id", match.id)


def ask(page, words):
    page.get_by_role("combobox", name="Search").fill(words)
    page.keyboard.press("Enter")


def drag(page, grid, start, end):
    cells = page.locator(f"{grid} .cell")
    cells.nth(start).hover()
    page.mouse.down()
    cells.nth(end).hover()
    page.mouse.up()


def test_words_sliders_and_categories_stay_in_step(page, serve, library):
    page.goto(serve(library))
    box = page.get_by_role("combobox", name="Search")
    shows(page, library.search(k=60))
    box.press_sequentially("lots of sk")
    for key in ("ArrowDown", "Enter", "Enter"):
        box.press(key)
    shows(page, library.search("lots of sky", k=60))
    expect(page.locator("#reading")).to_contain_text("lots of sky (30% or more)")
    expect(page.get_by_label("sky, at least percent")).to_have_value("30")
    page.get_by_label("No road").click()
    expect(box).to_have_value("lots of sky, no road")
    page.get_by_label("sky, at most percent").fill("60")
    expect(box).to_have_value("no road, sky = 30-60%")
    page.locator("#categories").get_by_role("button", name="coast").click()
    shows(page, library.search("no road, 30-60% sky, coast", k=60))
    page.reload()
    expect(page.locator("#categories [aria-pressed=true]")).to_have_text("coast")
    page.go_back()
    expect(box).to_have_value("no road, sky = 30-60%")


def test_filters_selection_and_a_dropped_photo(page, serve, library, scenes):
    page.goto(serve(library))
    page.get_by_label("Folder").fill(str(scenes / "images/forests"))
    page.keyboard.press("Enter")
    forests = library.search(folder=scenes / "images/forests")
    shows(page, forests)
    for match in forests[:2]:
        page.get_by_label(f"Select {match.path.name}").check()
    page.get_by_role("button", name="Copy paths").click()
    expect(page.locator("#toast")).to_have_text("Copied 2 paths.")
    assert page.evaluate("navigator.clipboard.readText()").split("\n") == [str(match.path) for match in forests[:2]]
    drop = """bytes => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], "mine.jpg"));
        dispatchEvent(new DragEvent("drop", {dataTransfer}));
    }"""
    page.evaluate(drop, list(forests[4].path.read_bytes()))
    expect(page.locator("#reading")).to_contain_text("like mine.jpg")
    page.reload()
    expect(page.locator(".tile").first).to_have_attribute("data-id", forests[4].id)
    page.get_by_label("Taken on or after").fill("2020-01-01")
    expect(page.locator("#message")).to_contain_text("No photo meets these conditions")
    expect(page.locator("#notices")).to_have_text("6 photos have no date, and cannot match.")


def test_the_grid_is_endless(page, serve, library, tmp_path):
    write_demo(tmp_path / "more", 25, seed=1)
    library.index(tmp_path / "more/images")
    page.goto(serve(library))
    for count in (60, 120, 180):
        page.locator(".tile").nth(count - 1).scroll_into_view_if_needed()
    expect(page.locator(".tile")).to_have_count(186)


def test_painting_a_layout_by_pointer_and_keyboard(page, serve, library):
    page.goto(serve(library))
    shows(page, library.search(k=60))
    drag(page, "#layout", 0, 4)
    layout = {(0, col): "sky" for col in range(5)}
    shows(page, library.search(layout=layout, k=60))
    page.locator("#layout-brushes").get_by_role("button", name="water").press("Enter")
    page.locator("#layout .cell").first.focus()
    for key in ["ArrowDown"] * 7 + ["Space", "Shift+ArrowRight"]:
        page.keyboard.press(key)
    page.reload()
    shows(page, library.search(layout=layout | {(7, 0): "water", (7, 1): "water"}, k=60))
    expect(page.locator("#layout .cell").nth(71)).to_have_text("wat")


def test_why_and_feedback(page, serve, library):
    page.goto(serve(library) + "?q=lots+of+sky")
    first, second, *_ = found = library.search("lots of sky", k=60)
    shows(page, found)
    page.keyboard.press("Tab")
    for key in ("Enter", "ArrowRight", "Enter"):  # skip to the photos, and open the second
        page.keyboard.press(key)
    expect(page.locator("#viewer-name")).to_have_text(second.path.name)
    expect(page.locator("#reasons")).to_have_text(f"✓lots of sky (30% or more){second.concepts['sky']:.1%}")
    expect(page.locator("#overlay .cell").first).to_have_text("sky")
    expect(page.locator(".area")).to_have_count(3)
    page.locator("#viewer").get_by_role("button", name="More like this").click()
    shows(page, library.search("lots of sky", like=second, k=60))
    page.locator(f"[data-id='{first.id}']").get_by_role("button", name="Less like this").press("Enter")
    shows(page, library.search("lots of sky", like=second, unlike=first, k=60))


def test_teaching_a_concept_whose_name_is_markup(page, serve, library):
    name = "<img src=x onerror=alert(1)>"
    page.goto(serve(library))
    page.locator(".tile .open").first.click()
    page.get_by_role("button", name="Correct regions").click()
    page.get_by_label("Name of a new concept").fill(name)
    page.keyboard.press("Enter")
    expect(page.locator("#label-brushes [aria-pressed=true]")).to_contain_text(name)
    for match in library.search(k=3):
        expect(page.locator("#viewer-name")).to_have_text(match.path.name)
        drag(page, "#overlay", 90, 99)
        expect(page.locator("#saved")).to_have_text("Saved.")
        page.get_by_label("Next photo").click()
    page.get_by_role("button", name="Go to training").click()
    expect(page.locator("#label-counts")).to_have_text(f"{name} on 3 photos")
    page.get_by_role("button", name="Train and preview").click()
    expect(page.locator("#estimate")).to_have_text(re.compile(r"About \d+ seconds? for 36 photos"))
    page.get_by_role("button", name="Apply to all photos").click()
    expect(page.locator("#toast")).to_contain_text("Done")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export labels").click()
    assert download.value.path().read_text().count(name) == 30
    page.keyboard.press("Escape")
    ask(page, name)
    shows(page, library.search(name, k=60))
    assert not page.locator("img[src=x]").count() and library.search(name).total >= 3
    page.locator("#open-teach").click()
    page.get_by_role("button", name="Undo the last lesson").click()
    expect(page.locator("#message")).to_contain_text("Unknown word")


def test_a_category_from_selected_photos(page, serve, library):
    page.goto(serve(library))
    for number in range(4):
        page.get_by_label(f"Select forests_00{number}.jpg").check()
    page.get_by_label("Name of a new category").fill("Our woods")
    page.keyboard.press("Enter")
    expect(page.locator("#categories [aria-pressed=true]")).to_have_text("our woods")
    shows(page, library.search("our woods"))


def test_each_dead_end_says_what_to_do(page, serve, scenes, tmp_path):
    library = Library(tmp_path / "index", "cpu")
    page.goto(serve(library))
    expect(page.locator("#message")).to_contain_text("scenecov index FOLDER")
    (tmp_path / "drive").mkdir()
    shutil.copy(scenes / "images/coasts/coasts_000.jpg", tmp_path / "drive" / "<b>x.jpg")
    library.index(tmp_path / "drive", "fast")
    expect(page.locator(".tile")).to_have_count(1)
    ask(page, "some skyy")
    page.get_by_role("button", name="Use “sky”").click()
    expect(page.locator(".tile")).to_have_count(1)
    shutil.rmtree(tmp_path / "drive")
    page.reload()
    expect(page.locator("#offline")).to_contain_text("Plug the drive in")
    page.locator(".tile .open").click()
    expect(page.locator("#viewer-name")).to_have_text("<b>x.jpg")
    expect(page.locator("#facts")).to_contain_text("this is the thumbnail")


@pytest.mark.parametrize("grid", [(8, 8), (20, 20), (6, 12)])
def test_the_page_takes_the_models_grid(page, serve, fresh, tmp_path, grid):
    tiny_model(grid).save(tmp_path / "model")
    fill(tmp_path / "album", range(6))
    fresh.index(tmp_path / "album", tmp_path / "model")
    (rows, cols), address = grid, serve(fresh, "secret")
    page.goto(address + "?token=secret")
    expect(page.locator("#layout .cell")).to_have_count(rows * cols)
    drag(page, "#layout", cols, 2 * cols - 1)
    page.reload()
    expect(page.locator("#layout .cell.own")).to_have_count(cols)
    shows(page, fresh.search(layout={(1, col): "up" for col in range(cols)}))
    page.goto(address + "?paint=down:3ff")  # a bookmark from a 10×10 model
    shows(page, fresh.search(layout={(0, col): "down" for col in range(10)}, layout_grid=(10, 10)))
    page.goto(address)
    page.locator(".tile .open").first.click()
    page.get_by_role("button", name="Correct regions").click()
    expect(page.locator("#overlay.editable .cell")).to_have_count(rows * cols)
    drag(page, "#overlay", (rows - 1) * cols, rows * cols - 1)
    expect(page.locator("#saved")).to_have_text("Saved.")
    assert fresh.teacher.labels(fresh.search()[0]) == {(rows - 1, col): "up" for col in range(cols)}
    page.get_by_role("button", name="Go to training").click()
    page.get_by_role("button", name="Train and preview").click()
    page.get_by_role("button", name="Apply to all photos").click()
    expect(page.locator("#toast")).to_contain_text("Done")
