"""The browser of the page's own tests. Imported here, its fixtures end with this package."""

from page.conftest import browser, server, visit  # noqa: F401
