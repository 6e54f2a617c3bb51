import os
import shutil
import socket
import threading
import time
from urllib.parse import parse_qs, urlsplit

import pytest
import uvicorn

from scenecov.web import index_routes
from scenecov.web.server import create_app

# Chromium would otherwise spend seconds on its own address bar and on spare processes.
_SWITCHES = [
    "--disable-background-networking",
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,SpareRendererForSitePerProcess",
]


class Site:
    """One listener for all tests. Serving a library on it is, to a page, a server that was started anew."""

    def __init__(self):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address, self.app = f"http://127.0.0.1:{self.listener.getsockname()[1]}/", None

    async def __call__(self, scope, receive, send):
        await self.app(scope, receive, send)


@pytest.fixture(scope="package")
def site():
    site = Site()
    server = uvicorn.Server(uvicorn.Config(site, log_level="warning", ws="none", lifespan="off"))
    thread = threading.Thread(target=server.run, args=([site.listener],))
    thread.start()
    yield site
    server.should_exit = True
    thread.join()


@pytest.fixture
def serve(site, monkeypatch):
    """Serves a library on 127.0.0.1, and gives its address."""
    monkeypatch.setattr(index_routes, "POLL_SECONDS", 0.2)

    def start(library, *guarded):
        site.app = create_app(library, *guarded)
        return site.address

    return start


@pytest.fixture(scope="package")
def browser():
    program = os.environ.get("SCENECOV_CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("Chromium is not on PATH, and SCENECOV_CHROMIUM does not name it")
    api = pytest.importorskip("playwright.sync_api")
    api.expect.set_options(timeout=30_000)
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_SWITCHES)


class User:
    """Someone at one tab. Any console error, or any request to another host, fails the test."""

    def __init__(self, page):
        self.page, self.box, self.expects_failures = page, page.locator("#query"), False
        self.devtools, self.faults = page.context.new_cdp_session(page), (faults := [])
        page.on("console", lambda message: self._is_fault(message) and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url))
        page.on("dialog", lambda dialog: dialog.accept())

    def _is_fault(self, message):
        return message.type == "error" and not (self.expects_failures and "Failed to load resource" in message.text)

    def leave(self):
        """So that the next test finds the tab as new."""
        self.mend()
        self.page.evaluate("location.origin === 'null' || sessionStorage.clear()")
        self.page.goto("about:blank")
        self.devtools.send("Page.resetNavigationHistory")
        self.devtools.send("Emulation.setTouchEmulationEnabled", {"enabled": False})
        self.page.set_viewport_size({"width": 1280, "height": 720})
        faults, self.faults[:], self.expects_failures = list(self.faults), [], False
        assert not faults

    def at(self, selector):
        """What is expected there."""
        from playwright.sync_api import expect

        return expect(self.page.locator(selector))

    def until(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline
            self.page.wait_for_timeout(10)

    def address(self):
        return parse_qs(urlsplit(self.page.evaluate("location.href")).query)

    def click(self, name, within="body"):
        self.page.locator(within).get_by_role("button", name=name, exact=True).click()

    def ask(self, words):
        self.box.fill(words)
        self.box.press("Enter")

    def sees(self, matches):
        """The grid holds these photos, in this order."""
        shown = "ids => String([...document.querySelectorAll('.tile')].map(tile => tile.dataset.id)) === String(ids)"
        self.page.wait_for_function(shown, arg=[match.id for match in matches])
        self.at("#photos").to_have_attribute("aria-busy", "false")

    def drag(self, grid, start, end):
        cells = self.page.locator(f"{grid}.editable .cell")
        cells.nth(start).hover()
        self.page.mouse.down()
        cells.nth(end).hover()
        self.page.mouse.up()

    def cut(self, pattern="**/api/**"):
        """These requests fail until ``mend``."""
        self.expects_failures = True
        self.page.route(pattern, lambda route: route.abort())

    def mend(self):
        self.page.unroute_all(behavior="ignoreErrors")


@pytest.fixture(scope="package")
def first_tab(browser):
    """All tests share it, since a new window costs more than most of them do."""
    return User(browser.new_context(permissions=["clipboard-read", "clipboard-write"]).new_page())


@pytest.fixture
def user(first_tab, serve):
    yield first_tab
    first_tab.leave()


@pytest.fixture
def second_user(user):
    """At another tab of the same browser."""
    yield (other := User(user.page.context.new_page()))
    other.leave()
    other.page.close()
