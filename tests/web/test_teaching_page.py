"""Teaching on the page neither hides nor destroys work."""

import re


def test_teaching_a_concept_whose_name_is_markup(user, serve, library):
    page, name, photos = user.page, "<img src=x onerror=alert>", library.search(k=3, stack=True)
    page.goto(f"{serve(library)}?photo={photos[0].id}&edit=1")
    for typed in ("tree", name):
        page.get_by_label("Name of a new concept").fill(typed)
        page.keyboard.press("Enter")
        user.at("#name-error").to_contain_text("already a word for the concept foliage" if typed == "tree" else "")
    user.at("#label-brushes [aria-pressed=true]").to_contain_text(name)
    for match in photos:
        user.at("#viewer-name").to_have_text(match.path.name)
        user.drag("#regions", 90, 99)
        user.at("#saved").to_have_text("Saved.")
        user.click("Next photo")
        user.click("Correct regions")
    user.click("Go to training")
    user.at("#label-counts").to_have_text(f"{name} on 3 photos")
    user.at("#unapplied").to_have_text("Not applied yet: your labels on 3 photos.")
    user.click("Train and preview")
    user.at("#estimate").to_have_text(re.compile(r"About \d+ seconds? for 36 photos"))
    user.click("Apply to all photos")
    user.at("#toast").to_contain_text("Done")
    user.at("#lessons li").to_have_text([f"{name} on 3 photos"])
    user.at("#undo-text").to_contain_text(f"Searches will lose the concept {name}.")
    user.at("#unapplied").to_be_hidden()
    user.at("#nothing-new").to_be_visible()
    user.at("#train").to_be_disabled()
    assert "nothing new" in page.request.post(page.url.partition("?")[0] + "api/train").text()  # as a stale tab would
    with page.expect_download() as download:
        page.get_by_role("link", name="Export labels").click()
    assert download.value.path().read_text().count(name) == 30
    page.keyboard.press("Escape")
    user.ask(name)
    user.sees(library.search(name, k=60, stack=True))
    assert not page.locator("img[src=x]").count() and library.search(name).total >= 3
    user.click("Teach")
    user.click("Undo the last lesson")
    user.at("#lessons li").to_have_count(0)
    user.at("#message").to_contain_text("That search did not work")


def test_after_a_correction_the_legend_and_reasons_say_what_is_drawn(user, serve, library):
    photo = library.search("lots of sky, category coast")[0]
    library.teacher.label(photo, {(row, col): "lava" for row in range(9) for col in range(10)})
    user.page.goto(f"{serve(library)}?q=lots+of+sky&photo={photo.id}")
    user.at("#names").to_contain_text("lava")
    sky = library.concept_map(photo)[0][0, 9].sum() / 100  # what the last row leaves of it
    user.at("#legend li >> nth=0").to_have_text(re.compile("lava90%$"))
    user.at("#reasons").to_have_text(f"✗lots of sky (30% or more){sky:.1%}")
    named, listed = (user.page.locator(part).all_inner_texts() for part in ("#names span", "#legend :nth-child(2)"))
    assert set(named) <= set(listed)
    user.at("#corrected").to_be_visible()
    user.click("Correct regions")
    user.click("Clear my labels")
    user.at("#reasons").to_contain_text("✓lots of sky")
    user.drag("#regions", 0, 1)
    user.click("Go to training")
    user.click(f"Restore 90 labels on {photo.path.name}")
    user.at("#label-counts").to_have_text("lava on 1 photo")
    user.at("#removals span").to_have_text([f"2 labels on {photo.path.name}"])


def test_a_category_is_seen_added_to_renamed_removed_and_restored(user, serve, library, scenes):
    page, teacher = user.page, library.teacher
    for name, kind in (("our coast", "coasts"), ("w" * 60, "forests")):
        teacher.define_category(name, sorted(scenes.glob(f"images/{kind}/*"))[:3])
    page.goto(serve(library))
    shown = library.search(k=60, stack=True)
    added = next(match for match in shown if not any(match.id in ids for ids in teacher.categories().values()))
    user.at("#categories button").to_have_count(10)
    assert page.evaluate("side.scrollWidth <= side.clientWidth")
    page.get_by_label(f"Select {added.path.name}").check()
    page.get_by_label("Name of a category").fill("Our coast")
    user.click("Add to it")
    user.at("#categories [aria-pressed=true]").to_have_text("our coast")
    user.sees(library.search("category our coast", k=60, stack=True))
    user.ask("category our coast, no road")
    user.box.fill("not our coast")
    user.click("Teach")
    user.at(".category >> nth=0 >> .strip li").to_have_count(4)
    user.click("Remove coasts_000.jpg from our coast")
    user.at(".category >> nth=0 >> .strip li").to_have_count(3)
    page.get_by_label("Name of our coast").fill("Holiday")
    page.keyboard.press("Enter")
    user.at("#query").to_have_value("not holiday")
    assert user.address()["q"] == ["category holiday, no road"]
    kept = teacher.categories()

    page.get_by_label("Remove holiday").click()
    user.at(".category").to_have_count(1)
    page.mouse.down(click_count=2)  # the second half of a double click, which now lies on the next category's button
    page.mouse.up(click_count=2)
    user.click("Undo", "#toast")
    user.at(".category").to_have_count(2)
    assert teacher.categories() == kept and added.id in kept["holiday"]
