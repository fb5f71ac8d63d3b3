"""A pytest plugin that says which tests run, and which of them may be skipped."""

from collections.abc import Generator

import pytest

from support.paths import SHARED_DATA

# marker: (the option that runs its tests, why they are skipped without it)
TIERS = {
    "full": ("--full", "runs with scripts/test --full"),
    "long": ("--long", "runs with scripts/test long"),
    "large_model": ("--large-models", "runs with scripts/test models"),
    "large_client": ("--large-clients", "runs with scripts/test clients"),
}
NO_SHARED_DATA = f"{SHARED_DATA} is not there; BRAMBLE_TEST_DATA names another folder"
# No script can install the third-party data, so a checkout may lack it.
ALLOWED_SKIPS = (NO_SHARED_DATA, *(reason for _, reason in TIERS.values()))


def pytest_addoption(parser: pytest.Parser) -> None:
    for marker, (option, _) in TIERS.items():
        parser.addoption(option, action="store_true", help=f"also run the tests marked {marker}")
    parser.addoption("--no-skips", action="store_true", help="fail a test that lacks what it needs")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    for item in items:
        for marker, (option, reason) in TIERS.items():
            if item.get_closest_marker(marker) and not config.getoption(option):
                item.add_marker(pytest.mark.skip(reason=reason))


def fail_if_skipped(config: pytest.Config, report: pytest.TestReport | pytest.CollectReport) -> None:
    if config.getoption("--no-skips") and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if reason not in ALLOWED_SKIPS:
            report.outcome, report.longrepr = "failed", f"--no-skips forbids this skip: {reason}"


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator:
    report = yield
    fail_if_skipped(item.config, report)
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report(collector: pytest.Collector) -> Generator:
    report = yield
    fail_if_skipped(collector.config, report)
    return report
