"""Everything can be reached: on a phone, by keyboard, and in deep folders."""

import os

from helpers import blots, fill


def swipe(user, start, end):
    """With a finger, as the browser gets it from the screen."""
    for step in range(6):
        x, y = (one + (other - one) * step / 5 for one, other in zip(start, end, strict=True))
        kind = "touchMove" if step else "touchStart"
        user.devtools.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
    user.devtools.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def test_on_a_phone_the_grid_is_whole_and_a_swipe_scrolls(user, serve, library, tmp_path):
    (tmp_path / "wide").mkdir()
    blots(0, (2400, 120)).save(tmp_path / "wide/panorama.jpg")
    library.index(tmp_path / "wide")
    user.page.set_viewport_size({"width": 390, "height": 844})
    user.devtools.send("Emulation.setTouchEmulationEnabled", {"enabled": True})
    page, address = user.page, serve(library)
    page.goto(f"{address}?photo={library.photo(tmp_path / 'wide/panorama.jpg').id}")
    user.at("#overlay").to_be_visible()
    user.at("#names span").to_have_count(0)  # they would cover the picture
    user.click("Close", "#viewer")
    user.click("Filters")
    user.at("#layout").to_be_in_viewport(ratio=1)
    box = page.locator("#layout").bounding_box()
    swipe(user, (box["x"] + 5, box["y"] + 5), (box["x"] + box["width"] - 5, box["y"] + 5))
    user.at("#layout .own").to_have_count(10)
    painted = user.address()
    swipe(user, (200, box["y"] + box["height"] - 10), (200, box["y"] + 40))
    user.until(lambda: page.evaluate("side.scrollTop") > 50)
    user.at("#layout .own").to_have_count(10)
    assert user.address() == painted and page.evaluate("document.documentElement.scrollWidth") == 390


def test_the_tree_reaches_every_folder(user, serve, fresh, tiny, tmp_path):
    album, page = tmp_path / "album", user.page
    fill(album, [0]), fill(album / "2020/alps/day 1", [1, 2]), fill(album / "2020" / os.fsdecode(b"caf\xe9"), [3])
    (album / "empty").mkdir()
    fresh.index(album, tiny)
    page.goto(address := serve(fresh))
    for button in ("Folders in 2020", "Folders in alps", "day 1"):
        user.click(button)
    user.at("#count").to_have_text("2 photos")
    page.reload()
    user.at(".folder").to_have_text(["album", "2020", "alps", "day 1", r"caf\xe9"])
    user.click(r"caf\xe9")
    user.at("#count").to_have_text("1 photo")
    page.goto(f"{address}?folder=~nobody/a")
    user.at("#message").to_contain_text("is not in the index. Its folders are")


def test_selecting_by_keyboard_range_and_all(user, serve, fresh, tiny, tmp_path):
    fill(tmp_path / "album", range(130))
    fresh.index(tmp_path / "album", tiny)
    page, photos = user.page, fresh.search(k=200, stack=True)
    page.goto(serve(fresh))
    page.get_by_label(f"Select {photos[1].path.name}").check()
    page.get_by_label(f"Select {photos[4].path.name}").click(modifiers=["Shift"])
    for key in ("Tab", "Tab", "Tab", "Enter"):  # past More and Less, to Copy paths
        page.keyboard.press(key)
    user.at("#toast").to_have_text("Copied 4 paths.")
    assert page.evaluate("navigator.clipboard.readText()").split("\n") == [str(match.path) for match in photos[1:5]]
    is_taken = """(tile, altKey) => !tile.dispatchEvent(
        new KeyboardEvent("keydown", {key: "ArrowLeft", altKey, bubbles: true, cancelable: true}))"""
    assert [page.locator(".tile .open").nth(2).evaluate(is_taken, alt) for alt in (False, True)] == [True, False]
    user.click("Select all")
    user.at("#selected").to_have_text("130 selected")
    user.click("Untick")
    user.click("Undo")
    user.at("#selected").to_have_text("130 selected")
