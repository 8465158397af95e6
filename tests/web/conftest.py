"""A browser for the tests of the page."""

import contextlib
import shutil

import pytest
from browsers import needed
from playwright.sync_api import expect, sync_playwright
from tabs import Tab
from workbench import saved, sensors, serving

PATIENCE = 120_000  # milliseconds; the first question may have to compile


@pytest.fixture(scope="module")
def browser():
    path = needed(shutil.which("chromium") or shutil.which("chromium-browser"), "chromium on PATH")
    expect.set_options(timeout=PATIENCE / 4)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def table(tmp_path):
    return saved(sensors(), tmp_path)


@pytest.fixture
def open_page(browser):
    """Opens tabs on a project, and checks that none had a script error, broke its policy or left the server."""
    faults = []
    with contextlib.ExitStack() as stack:
        servers = {}

        def open_page(project, script="", **options):
            if project not in servers:
                servers[project] = stack.enter_context(serving(project))
            url = servers[project].url
            page = stack.enter_context(browser.new_context(**options)).new_page()
            page.set_default_timeout(PATIENCE)
            page.on("pageerror", faults.append)
            page.on("dialog", faults.append)
            page.on("console", lambda line: "Failed to load" in line.text or faults.append(line.text))
            page.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
            page.add_init_script(script)
            page.goto(url)
            tab = Tab(page)
            tab.settle()
            return tab

        yield open_page
    assert faults == []
