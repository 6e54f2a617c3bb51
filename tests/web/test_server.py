import http.client
import json
import mimetypes
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import psutil
import pytest

from scenecov.data.demo import write_demo
from scenecov.web.tokens import lasting_token


def fetch(address, path, method="GET", body=None, **headers):
    connection = http.client.HTTPConnection(urlsplit(address).netloc, timeout=60)
    connection.request(method, path, body, {key.replace("_", "-"): value for key, value in headers.items()})
    response = connection.getresponse()
    return response.status, response.read(), response.headers


def test_foreign_hosts_and_origins_are_refused(serve, library):
    address = serve(library)
    assert (
        fetch(address, "/api/state")[0]
        == fetch(address, "/api/state", Host="localhost:1", Origin="http://localhost:1")[0]
        == 200
    )
    for headers in (
        {"Host": "photos.example"},
        {"Host": "127.0.0.1.example"},
        {"Origin": "http://photos.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
    ):
        assert fetch(address, "/api/state", **headers)[0] == fetch(address, "/api/undo/1", "POST", **headers)[0] == 403


def test_only_indexed_photos_are_served(serve, library, scenes, tmp_path):
    address, outside = serve(library), scenes / "masks/coasts/coasts_000.png"
    paths = [
        "/../server.py",
        "/%2e%2e/server.py",
        f"/api/photos/{outside}/picture",
        f"/api/photos/{'0' * 32}/picture",
        f"/api/search?like={outside}",
    ]
    assert all(fetch(address, path)[0] in (400, 404) for path in paths)
    (tmp_path / "album").mkdir()
    (tmp_path / "album/a.png").write_bytes(outside.read_bytes())
    library.index(tmp_path / "album")
    photo = library.photo(tmp_path / "album/a.png")
    (tmp_path / "album/a.png").write_bytes(
        (scenes / "images/coasts/coasts_000.jpg").read_bytes()
    )  # another photo, under its name
    assert fetch(address, f"/api/photos/{photo.id}/picture")[1] == library.thumbnail(photo)


def test_uploads_are_limited_and_checked(serve, library):
    address = serve(library)
    assert fetch(address, "/api/example", "POST", Content_Length="300000000")[0] == 413
    assert fetch(address, "/api/categories/add", "POST", Content_Length="2000000")[0] == 413
    assert fetch(address, "/api/example", "POST", iter([b"x"]))[0] == 411
    status, body, _ = fetch(address, "/api/example?name=a.jpg", "POST", b"text")
    assert status == 400 and "a.jpg: not an image" in json.loads(body)["error"]
    assert (
        "finite numbers"
        in json.loads(fetch(address, f"/api/search?like={library.model_info().source[:8]}.AAAAAA==")[1])["error"]
    )


def test_a_token_is_needed_where_one_is_set(serve, library):
    address = serve(library, "secret", None, False)
    assert fetch(address, "/")[0] == fetch(address, "/api/state?token=wrong")[0] == 401
    status, _, headers = fetch(address, "/?token=secret")
    assert (
        status == 303
        and fetch(address, "/api/state", Cookie=headers["set-cookie"].partition(";")[0], Host="nas:80")[0] == 200
    )


def test_a_link_keeps_its_search_and_a_ticket_serves_once(serve, library):
    address = serve(library, "secret", "ticket")
    status, _, headers = fetch(address, "/?q=sky&token=ticket")
    assert (status, headers["location"]) == (303, "/?q=sky") and "Max-Age" in headers["set-cookie"]
    assert fetch(address, "/?token=ticket")[0] == 401
    assert fetch(address, "/?token=secret", Host="photos.example")[0] == 403


def test_scripts_are_scripts_whatever_the_system_says(serve, library):
    mimetypes.add_type("text/plain", ".js")
    assert fetch(serve(library), "/app.js")[2]["content-type"].startswith("text/javascript")


@pytest.mark.parametrize(("options", "host"), [([], "127.0.0.1"), (["--host", "127.0.0.2"], "127.0.0.2")])
@pytest.mark.skipif(sys.platform != "linux", reason="127.0.0.2 is this machine's only on Linux")
def test_the_command_listens_on_this_machine_unless_told(library, options, host):
    arguments = [sys.executable, "-m", "scenecov.cli", "serve", "--index", library.folder, "--port", "0", *options]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip()
            token = address.partition("?token=")[2]
            assert (fetch(address, "/")[0], fetch(address, f"/?token={token}")[0]) == (401, 303)
            assert (token == lasting_token(library.folder)) == (host == "127.0.0.1")
            assert (library.folder / "token").stat().st_mode & 0o077 == 0
            assert {c.laddr.ip for c in psutil.Process(server.pid).net_connections() if c.status == "LISTEN"} == {host}
        finally:
            server.terminate()


def test_several_tabs_search_during_indexing(serve, library, tmp_path):
    address = serve(library)
    write_demo(tmp_path / "more", 12, seed=2)

    def tab(indexing):
        totals = []
        while not indexing.done() and len(totals) < 2000:
            status, body, _ = fetch(address, "/api/search?q=sky+or+no+sky")
            assert status == 200
            totals.append(json.loads(body)["total"])
        return totals

    with ThreadPoolExecutor(5) as pool:
        indexing = pool.submit(type(library)(library.folder, "cpu").index, tmp_path / "more/images")
        tabs = list(pool.map(tab, [indexing] * 4))
    assert indexing.result().added == 72 and all(totals and totals == sorted(totals) for totals in tabs)
