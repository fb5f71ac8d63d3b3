"""One browser and one two-node server for all the page's tests."""

import shutil
from collections.abc import Callable, Iterator

import pytest
from playwright.sync_api import Browser, BrowserContext, expect, sync_playwright

from support.programs import Process, Programs

from .proxy import Proxy
from .tab import DESKTOP, LAN_NAME, Tab, lan_url

DEADLINE_MS = 30_000


@pytest.fixture(scope="package")
def browser() -> Iterator[Browser]:
    chromium = shutil.which("chromium")
    assert chromium, "Chromium is not installed: run scripts/test --full"
    only_loopback = f"--host-resolver-rules=MAP {LAN_NAME} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    expect.set_options(timeout=DEADLINE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[only_loopback, "--no-proxy-server"])


@pytest.fixture(scope="package")
def server(tmp_path_factory, tiny_model) -> Iterator[Process]:
    with Programs(tmp_path_factory.mktemp("programs")) as programs:
        yield programs.serve("--model", tiny_model, "--nthreads", 1, "--workers", programs.worker().address)


@pytest.fixture
def visit(browser, server) -> Iterator[Callable[..., Tab]]:
    """visit(url, **context options) opens a tab; a test's tabs share one profile, which the first sets up.

    The test fails if a page throws, breaks its Content-Security-Policy or asks another site for anything.
    """
    contexts: list[BrowserContext] = []
    tabs: list[Tab] = []

    def open_tab(url: str = lan_url(server), **options) -> Tab:
        if not contexts:
            contexts.append(browser.new_context(**({"viewport": DESKTOP} | options)))
            contexts[0].set_default_timeout(DEADLINE_MS)
        tabs.append(Tab(contexts[0].new_page(), url))
        return tabs[-1]

    yield open_tab
    for context in contexts:
        context.close()
    assert [fault for tab in tabs for fault in tab.faults] == []


@pytest.fixture
def tab(visit) -> Tab:
    return visit()


@pytest.fixture
def proxy(server) -> Iterator[Proxy]:
    with Proxy(server) as started:
        yield started


@pytest.fixture
def scripted(visit, proxy) -> Tab:
    """A tab behind the proxy, whose replies the test writes."""
    return visit(proxy.url)
