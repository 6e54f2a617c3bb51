"""The page follows the index and the server."""

import shutil
import threading

from helpers import fill

from scenecov import InputError, Library
from scenecov.web import index_routes

TENT = {(0, 0): "tent", (0, 1): "tent"}


def test_photos_keep_arriving_and_none_is_skipped(user, serve, fresh, tiny, tmp_path, monkeypatch):
    page, album = user.page, tmp_path / "album"
    page.goto(serve(fresh) + "?q=up+or+down")
    user.at("#message").to_contain_text("scenecov index FOLDER")
    for count in (5, 70):
        fill(album, range(count))
        fresh.index(album, tiny)
        user.at("#count").to_have_text(f"{count} photos")
    user.at(".tile").to_have_count(60)

    with page.expect_response(lambda response: "/state" in response.url and response.json()["pollSeconds"] == 99):
        monkeypatch.setattr(index_routes, "POLL_SECONDS", 99)  # so that only the next page tells of the change
    user.sees(first := fresh.search("up or down", k=60, stack=True))
    fill(album, range(70, 100))
    fresh.index()
    page.locator(".tile").last.scroll_into_view_if_needed()
    user.sees(every := fresh.search("up or down", k=100, stack=True))
    assert every[:60] != first

    page.goto(f"{serve(fresh)}?q=up+or+down&photo={every[59].id}")
    user.at("#next").to_have_attribute("aria-disabled", "false")
    user.click("Next photo")
    user.at("#viewer-name").to_have_text(every[60].path.name)


def test_slow_and_failed_searches_show_and_can_be_tried_again(user, serve, fresh, tiny, tmp_path):
    fill(tmp_path / "album", range(70))
    fresh.index(tmp_path / "album", tiny)
    page, held = user.page, []
    page.route("**/api/search?*", lambda route: held.append(route))
    page.goto(serve(fresh))
    user.at("#count").to_have_text("Searching…")
    user.until(lambda: held)
    user.expects_failures = True
    held[0].fulfill(status=500)
    user.at("#message").to_contain_text("The server failed")
    user.mend()
    user.cut("**/api/search?*offset=60*")
    user.click("Try again", "#message")
    page.locator(".tile").nth(59).scroll_into_view_if_needed()
    user.at("#end").to_contain_text("These may not be all of the photos")
    user.mend()
    user.click("Try again", "#end")
    user.at(".tile").to_have_count(70)


def test_a_failed_stroke_is_saved_later(user, serve, library):
    photo = library.search()[0]
    user.page.goto(f"{serve(library)}?photo={photo.id}&edit=1")
    user.cut("**/labels")
    user.page.locator("#label-brushes").get_by_role("button", name="water").click()
    user.drag("#regions", 0, 3)
    user.at("#saved").to_have_text("Not saved yet.")
    user.page.reload()
    user.at("#viewer .unsaved").to_contain_text("Not saved yet: 1 stroke")
    user.at("#regions .own").to_have_count(4)
    user.at("#label-brushes [aria-pressed=true]").to_contain_text("water")
    user.at("#undo-stroke").to_be_enabled()
    assert not library.teacher.labels(photo)
    user.mend()
    user.at("#saved").to_have_text("Saved.")
    assert len(library.teacher.labels(photo)) == 4


def test_a_lesson_that_a_stopped_server_left_is_not_applied(user, serve, fresh, tiny, tmp_path, monkeypatch):
    photos = fill(tmp_path / "album", range(4))
    fresh.index(tmp_path / "album", tiny)
    fresh.teacher.label(photos[0], TENT)
    has_begun, is_over = threading.Event(), threading.Event()

    def never_finish(writer, progress):
        has_begun.set()
        is_over.wait(60)
        raise InputError("Stopped.")

    monkeypatch.setattr("scenecov.library.vectors.VectorWriter.switch", never_finish)
    user.page.goto(serve(fresh) + "?teach=1")
    user.click("Train and preview")
    user.click("Apply to all photos")
    user.until(has_begun.is_set)
    user.at("#job").to_be_visible()
    serve(Library(fresh.folder, "cpu"))
    try:
        user.at("#job-outcome").to_contain_text("The lesson was not applied")
        user.at("#unapplied").to_contain_text("stopped before it was applied")
        user.at("#lessons li").to_have_count(0)
    finally:
        is_over.set()


def test_a_deleted_photo_keeps_its_own_name_and_its_labels(user, serve, fresh, tiny, tmp_path):
    page, (deleted, other, example) = user.page, fill(tmp_path / "album", range(3))
    fresh.index(tmp_path / "album", tiny)
    fresh.teacher.label(deleted, TENT)
    ids = {path: fresh.photo(path).id for path in (deleted, other, example)}
    deleted.unlink(), example.unlink()
    fresh.index()
    page.goto(f"{serve(fresh)}?like={ids[example]}&like={ids[other]}&photo={ids[other]}")
    user.at("#viewer-name").to_have_text("1.jpg")
    page.keyboard.press("Escape")
    user.at("#notices").to_have_text("This search leaves out 1 example that the index no longer has.")
    user.at("#reading").to_contain_text("like a photo that has left the index")
    user.click("Teach")
    user.click("Label 0.jpg")
    user.at("#viewer-name").to_have_text("0.jpg")
    user.at("#legend li").to_have_count(0)
    user.click("Clear my labels")
    user.until(lambda: not fresh.teacher.labelled())
    fresh.index()
    user.click("Undo stroke")
    user.at("#saved").to_have_text("Saved.")
    assert fresh.teacher.labels(ids[deleted]) == TENT and not fresh.teacher.removals()
    user.expects_failures = True
    page.goto(f"{serve(fresh)}?photo={ids[example]}")
    user.at("#viewer-error").to_have_text("This photo is no longer in the index.")


def test_an_unplugged_drive_is_told_of(user, serve, fresh, tiny, tmp_path):
    fill(tmp_path / "drive", range(2))[0].rename(tmp_path / "drive/<b>x.jpg")
    fresh.index(tmp_path / "drive", tiny)
    photo = fresh.photo(tmp_path / "drive/<b>x.jpg")
    user.page.goto(serve(fresh))
    user.at(".tile").to_have_count(2)
    shutil.rmtree(tmp_path / "drive")
    user.at("#offline").to_contain_text("Plug the drive in")
    user.page.locator(f"[data-id='{photo.id}'] .open").click()
    user.at("#viewer-name").to_have_text("<b>x.jpg")
    user.at("#facts").to_contain_text("this is the thumbnail")
    user.click("Correct regions")
    user.click("Go to training")
    user.at("#away").to_contain_text("2 photos are not there now, so a lesson will use their thumbnails")
