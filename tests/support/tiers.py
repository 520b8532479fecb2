"""Which tier each test belongs to. docs/development.md says what each tier may use."""

from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]
# By file or folder. All others are live.
PLACES = {
    "fast": [
        "analysis/test_bill.py",
        "analysis/test_compare.py",
        "analysis/test_one_way_in.py",
        "cli/test_docs.py",
        "cli/test_help.py",
        "cli/test_outputs.py",
        "cli/test_schemas.py",
        "cli/test_secrets.py",
        "cluster/test_merging.py",
        "history",
        "importers",
        "store/test_formats.py",
        "tools",
    ],
    "accuracy": ["estimate", "tune/test_policy.py"],
    "frameworks": ["frameworks"],
    "system": [
        "serve/test_kubernetes.py",
        "cluster/test_launchers.py",
        "install",
        "papi",
        "python/test_tables.py",
        "report",
        "rust",
    ],
}


def tier_of_file(path):
    return next(
        (tier for tier, places in PLACES.items() if any(path.is_relative_to(TESTS / p) for p in places)), "live"
    )


def tier_of(item):
    tier = tier_of_file(item.path)
    return "live" if tier == "fast" and "standin" in item.fixturenames else tier


def pytest_addoption(parser):
    parser.addoption("--tier", choices=["live", *PLACES], help="run only the tests of this tier")


def pytest_ignore_collect(collection_path, config):
    """The fast tier goes without the packages that the others import."""
    is_test = collection_path.name.startswith("test_")
    return (config.getoption("tier") == "fast" and is_test and tier_of_file(collection_path) != "fast") or None


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items, config):
    items[:] = [item for item in items if config.getoption("tier") in (None, tier_of(item))]
