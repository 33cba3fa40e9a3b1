"""One Chromium for all tests. A page that throws, breaks its own policy or requests anything fails its test."""

import example
import pytest
from playwright.sync_api import expect, sync_playwright
from project import Project, chromium

# Only a failing test waits this long.
expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        yield chromium(playwright)


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    return example.make(tmp_path_factory.mktemp("shop"))


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def visit(browser):
    pages, errors = [], []

    def visit(file, id="", **options):
        page = browser.new_page(**options)
        pages.append(page)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("request", lambda it: it.url.startswith((file.as_uri(), "data:")) or errors.append(it.url))
        page.goto(f"{file.as_uri()}#{id}" if id else file.as_uri())
        expect(page.locator("#app")).to_be_visible()
        return page

    yield visit
    for page in pages:
        page.close()
    assert errors == []
