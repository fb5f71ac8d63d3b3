"""How the chat page's files are embedded and served. page/ drives them in a browser."""

import re
import shutil
from pathlib import Path

import pytest

from support.api_client import call
from support.paths import ROOT

WEB = ROOT / "web"
BROWSER = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8"}
TYPES = {".css": "text/css", ".html": "text/html", ".js": "text/javascript", ".svg": "image/svg+xml"}


@pytest.fixture(scope="module")
def server(module_programs, tiny_model):
    return module_programs.serve("--model", tiny_model, "--nthreads", 1)


def test_a_browser_gets_the_page_and_curl_a_hint(server):
    page = call(server, "GET", "/", headers=BROWSER)
    hint = call(server, "GET", "/", headers={"Accept": "*/*"})
    assert page.body == (WEB / "index.html").read_bytes()
    assert hint.headers.get_content_type() == "text/plain"
    assert b"/v1/chat/completions" in hint.body
    assert page.headers["Vary"] == hint.headers["Vary"] == "Accept"


def test_every_file_is_served_as_it_is(server):
    files = [path for path in WEB.rglob("*") if path.suffix in TYPES]
    tags = set()
    for path in files:
        answer = call(server, "GET", f"/page/{path.relative_to(WEB)}")
        assert answer.body == path.read_bytes()
        assert answer.headers.get_content_type() == TYPES[path.suffix]
        assert answer.headers["X-Content-Type-Options"] == "nosniff"
        tags.add(answer.headers["ETag"])
    assert len(tags) == len(files) > 1


@pytest.mark.parametrize(
    ("name", "holder"),
    [("marked", b"Jeffrey"), ("dompurify", b"Heiderich"), ("highlight", b"Sagalaev"), ("katex", b"Khan")],
)
def test_each_library_comes_with_its_licence(server, name, holder):
    assert call(server, "GET", f"/page/vendor/{name}.js").status == 200
    assert holder in call(server, "GET", f"/page/vendor/{name}.txt").body


def test_every_font_that_katex_asks_for_is_served(server):
    fonts = re.findall(
        r"url\((fonts/[\w-]+\.woff2)\)", call(server, "GET", "/page/vendor/katex.css").body.decode()
    )
    assert fonts
    for font in fonts:
        answer = call(server, "GET", f"/page/vendor/{font}")
        assert (answer.headers.get_content_type(), answer.body[:4]) == ("font/woff2", b"wOF2")


def test_the_policy_allows_only_the_pages_own_files(server):
    header = call(server, "GET", "/", headers=BROWSER).headers["Content-Security-Policy"]
    policy = dict(directive.split(" ", 1) for directive in header.split("; "))
    assert policy["default-src"] == policy["frame-ancestors"] == policy["base-uri"] == "'none'"
    assert {value for name, value in policy.items() if name.endswith("-src")} == {"'none'", "'self'"}


@pytest.mark.parametrize(("form", "status"), [("{}", 304), ("W/{}", 304), ('"old", {}', 304), ('"old"', 200)])
def test_an_unchanged_file_is_not_sent_again(server, form, status):
    tag = call(server, "GET", "/page/main.js").headers["ETag"]
    answer = call(server, "GET", "/page/main.js", headers={"If-None-Match": form.format(tag)})
    assert (answer.status, answer.headers["ETag"], bool(answer.body)) == (status, tag, status == 200)


@pytest.mark.parametrize("path", ["/page/", "/page/chat", "/page/tsconfig.json", "/page/../CMakeLists.txt"])
def test_nothing_else_is_served(server, path):
    answer = call(server, "GET", path)
    assert (answer.status, answer.error["code"]) == (404, "unknown_route")


def test_a_missing_library_is_named_when_configuring(programs, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(page NONE)\n"
        f'include("{ROOT}/cmake/web.cmake")\nbramble_embed_web(page)\n'
    )
    cmake = Path(shutil.which("cmake"))
    process = programs.run("-DBRAMBLE_MARKED_JS=/no/marked.js", ".", program=cmake, cwd=tmp_path, check=False)
    assert process.returncode == 1
    for part in ("/no/marked.js", "libjs-marked", "-DBRAMBLE_MARKED_JS=FILE"):
        assert part in process.stderr


def test_a_changed_file_changes_the_source_that_ccache_sees(programs, tmp_path):
    (tmp_path / "cmake").symlink_to(ROOT / "cmake")
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(page NONE)\n"
        "include(cmake/web.cmake)\nadd_custom_target(page)\nbramble_embed_web(page)\n"
    )
    cmake, library = Path(shutil.which("cmake")), tmp_path / "marked.js"
    sources = set()
    for text in ("one", "two"):
        library.write_text(text)
        programs.run("-GNinja", f"-DBRAMBLE_MARKED_JS={library}", "-Bbuild", program=cmake, cwd=tmp_path)
        sources.add((tmp_path / "build/web_files.cpp").read_text())
    assert len(sources) == 2
