"""The address is the page's one state."""

import random
from urllib.parse import urlencode

from helpers import fill

from scenecov import InputError
from scenecov.web.address import Search


def test_controls_and_suggestions_keep_the_users_words(user, serve, library):
    page = user.page
    page.goto(serve(library) + "?" + urlencode({"q": "mountains, no rocks and qwrt"}))
    user.at("#message").to_contain_text("qwrt")
    user.click("No water")
    user.at("#query").to_have_value("mountains, no rocks and qwrt, no water")
    user.at("[aria-label='No water']").to_have_attribute("aria-pressed", "true")
    user.box.fill("Lots of SKY")  # and not submitted
    page.reload()
    user.click("No road")
    user.sees(library.search("lots of sky, no road", k=60, stack=True))
    user.at("#query").to_have_value("Lots of SKY, no road")
    user.box.fill("no , lots of sky")
    for key in ("Home", "ArrowRight", "ArrowRight", "ArrowRight", "s", "n", "ArrowDown", "Enter"):
        user.box.press(key)
    user.at("#query").to_have_value("no snow, lots of sky")
    user.ask("category coast, no cat")
    user.click("Use “other”")
    user.at("#query").to_have_value("category coast, no other")


def test_back_keeps_unsent_words_and_a_slow_or_failed_click_changes_no_other_search(user, serve, library):
    page, held = user.page, []
    page.goto(serve(library) + "?q=???")
    user.at("#notices").to_contain_text("has no words")
    user.ask("category inside city, category coast")
    user.at("#notices").to_contain_text("both category inside city and")
    user.ask("grass"), user.ask("sky")
    user.box.fill("sky and lots of water")
    user.click("Teach")
    page.go_back()
    user.at("#query").to_have_value("sky and lots of water")

    page.route("**/api/rewrite", lambda route: held.append(route), times=1)
    user.click("No water")
    user.until(lambda: held)
    page.go_back()
    user.at("#query").to_have_value("grass")
    with page.expect_response("**/api/rewrite"):
        held[0].continue_()
    user.click("No road")
    user.at("#query").to_have_value("grass, no road")
    user.cut("**/api/rewrite")
    user.click("No snow")
    user.at("#toast").to_contain_text("The search was not changed")
    user.at("[aria-label='No snow']").to_have_attribute("aria-pressed", "false")


def test_back_restores_the_fields_and_the_place(user, serve, fresh, tiny, tmp_path):
    fill(tmp_path / "album/a", range(130)), fill(tmp_path / "album/b", [200])
    fresh.index(tmp_path / "album", tiny)
    page = user.page
    page.goto(serve(fresh))
    for count in (60, 120):
        page.locator(".tile").nth(count - 1).scroll_into_view_if_needed()
    user.at(".tile").to_have_count(131)
    page.get_by_label("Taken on or after").focus()
    top, steps = page.evaluate("scrollY"), page.evaluate("history.length")
    user.until(lambda: page.evaluate("history.state?.top") == top)
    page.keyboard.type("01022020")
    user.at("#notices").to_have_text("131 photos have no date, and cannot match.")
    assert (user.address(), page.evaluate("history.length")) == ({"after": ["2020-01-02"]}, steps + 1)
    page.go_back()
    user.at("#after").to_have_value("")
    user.until(lambda: page.evaluate("scrollY") == top > 1000)
    user.click("b", "#folders")
    user.at("#count").to_have_text("1 photo")
    page.go_back()
    user.at("#folders [aria-pressed=true]").to_have_count(0)


def test_two_tabs_add_to_each_others_labels_and_correcting_ends_with_its_photo(user, second_user, serve, library):
    first, second = library.search(k=2, stack=True)
    one, other, address = user, second_user, f"{serve(library)}?photo={first.id}&edit=1"
    for user in (one, other):
        user.page.goto(address)
        user.at("#regions.editable").to_be_visible()
    other.cut("**/api/state")  # so that it paints without knowing of the first tab's stroke
    for user, row in ((one, 0), (other, 9)):
        user.drag("#regions", 10 * row, 10 * row + 2)
        user.at("#saved").to_have_text("Saved.")
    assert set(library.teacher.labels(first)) == {(row, col) for row in (0, 9) for col in range(3)}
    for user in (one, other):
        user.at("#regions .own").to_have_count(6)
    one.cut("**/api/state")
    other.page.locator("#label-brushes").get_by_role("button", name="water").click()
    other.drag("#regions", 1, 2)
    other.until(lambda: library.teacher.labels(first)[0, 2] == "water")
    one.click("Undo stroke")
    one.at("#toast").to_contain_text("Not undone: 2 regions")
    assert library.teacher.labels(first) == {(0, 1): "water", (0, 2): "water"} | {(9, col): "sky" for col in range(3)}
    one.mend()
    one.click("Next photo")
    one.at("#viewer-name").to_have_text(second.path.name)
    one.at("#edit").to_have_attribute("aria-pressed", "false")
    one.page.locator("#frame").click()
    assert one.page.evaluate("sessionStorage.strokes") == "[]" and list(library.teacher.labelled()) == [first.id]


SHOWN = """() => {
    const all = (selector, read) => [...document.querySelectorAll(selector)].map(read);
    return {
        box: query.value,
        chips: all("#reading button", (chip) => chip.textContent),
        none: all("#amounts [aria-pressed=true]", (button) => button.ariaLabel),
        least: all(".range :first-child", (slider) => slider.valueAsNumber),
        categories: all("#categories [aria-pressed=true]", (button) => button.value),
        painted: all("#layout .own", (cell) => cell.ariaLabel),
        folders: all("#folders [aria-pressed=true]", (button) => button.value),
        before: document.getElementById("before").value,
        photos: all(".tile", (tile) => tile.dataset.id),
        viewer: viewer.open ? document.getElementById("viewer-name").textContent : null,
    };
}"""
QUERIES = ["lots of sky", "no water and some foliage", "category coast or category forest", "sky > 10% with no road"]


def expected(library, address):
    """What the page should show for an address, worked out by the library."""
    asked = Search(**{key: values if key in ("paint", "like") else values[0] for key, values in address.items()})
    parts, layout, concepts = library.language().parts(asked.q), asked.layout().cells, library.concepts
    filters = {"folder": asked.folder or None, "before": asked.before, "like": asked.like}
    chips = [part.reading for part in parts] + ["painted layout"] * bool(layout)
    chips += [f"{word} {value}" for word, value in (("in", asked.folder), ("before", asked.before)) if value]
    lows = [max([0, *(part.low for part in parts if part.concept == name)]) for name in concepts]
    highs = [min([1, *(part.high for part in parts if part.concept == name)]) for name in concepts]
    try:
        photos = [match.id for match in library.search(asked.q, k=60, layout=layout, stack=True, **filters)]
    except InputError:
        photos = []
    chosen = {name for part in parts for name in part.categories}
    return {
        "box": address.get("typed", [asked.q])[0],
        "chips": [f"{chip} ✕" for chip in chips + ["like"] * len(asked.like)],
        "none": [
            f"No {name}" for name, low, high in zip(concepts, lows, highs, strict=True) if not low and high <= 0.02
        ],
        "least": [round(100 * low) for low in lows],
        "categories": [name for name in library.categories if name in chosen],
        "painted": [f"row {row + 1}, column {col + 1}: {name}" for (row, col), name in sorted(layout.items())],
        "folders": [asked.folder] * bool(asked.folder),
        "before": asked.before,
        "photos": photos,
        "viewer": library.photo(address["photo"][0]).path.name if "photo" in address else None,
    }


class RandomUser:
    def __init__(self, user, seed):
        self.user, self.page, self.draw = user, user.page, random.Random(seed)

    def pick(self, selector):
        """Clicks one of them, if there are any."""
        if count := self.page.locator(selector).count():
            self.page.locator(selector).nth(self.draw.randrange(count)).dispatch_event("click")

    def submit(self):
        self.user.ask(self.draw.choice(QUERIES))

    def type(self):
        self.user.box.fill(self.draw.choice(QUERIES))
        self.user.box.blur()

    def click(self):
        self.pick(self.draw.choice(["#amounts button", "#categories :nth-child(-n+2)", "#reading button", ".folder"]))

    def slide(self):
        self.page.locator(".range :first-child").nth(self.draw.randrange(3)).fill("1")

    def paint(self):
        self.user.drag("#layout", self.draw.randrange(20), self.draw.randrange(20))

    def date(self):
        self.page.locator("#before").fill(self.draw.choice(["", "", "2030-01-01"]))

    def look(self):
        self.pick(self.draw.choice([".tile .open", ".tile .actions :first-child"]))

    def back(self):
        if self.page.evaluate("navigation.canGoBack"):
            self.page.go_back()

    def reload(self):
        self.page.reload()

    def fail(self):
        self.user.cut()
        self.draw.choice([self.submit, self.click, self.paint, self.back])()
        self.user.at("main .trouble").to_be_visible()
        self.user.mend()
        self.user.at("main .trouble").to_be_hidden()


def test_after_any_action_everything_agrees_with_the_address(user, serve, library):
    user.page.goto(serve(library))
    actor, played = RandomUser(user, seed=3), []
    actions = ["submit", "type", "click", "click", "click", "slide", "paint", "date", "look", "back", "back"] * 3
    actions += ["reload", "fail"] * 2
    actor.draw.shuffle(actions)
    is_settled = "import('./words.js').then((words) => !words.isChangingWords())"
    for action in ["submit", *actions]:
        if "photo" in user.address() and action not in ("back", "reload"):
            user.page.keyboard.press("Escape")
        getattr(actor, action)()
        played.append(action)
        user.until(lambda: user.page.evaluate(is_settled))
        wanted = expected(library, user.address())
        try:
            user.until(lambda wanted=wanted: user.page.evaluate(SHOWN) == wanted)
        except AssertionError:
            assert user.page.evaluate(SHOWN) == wanted, played
