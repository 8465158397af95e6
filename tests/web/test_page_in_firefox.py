"""Labelling in a stock Firefox, which Playwright cannot drive."""

import shutil
from importlib.util import find_spec

import polars as pl
import pytest
from browsers import needed
from PIL import Image
from workbench import labels_of, saved, sensors, serving

from rarefind.project.opening import load_project

PATIENCE_SECONDS = 120  # the first question may have to compile
OFFLINE = {  # beyond geckodriver's own settings, which turn off updates and telemetry
    "network.proxy.type": 0,
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}


@pytest.fixture
def firefox(tmp_path, monkeypatch):
    """With both paths given, Selenium starts no program of its own to find or download a driver."""
    binary = needed(shutil.which("firefox-esr") or shutil.which("firefox"), "Firefox on PATH")
    driver = needed(shutil.which("geckodriver"), "geckodriver on PATH")
    needed(find_spec("selenium"), "Selenium")
    from selenium import webdriver

    monkeypatch.setenv("SE_OFFLINE", "true")
    monkeypatch.setenv("SE_AVOID_STATS", "true")
    options = webdriver.FirefoxOptions()
    options.binary_location = binary
    options.add_argument("-headless")
    downloads = {"browser.download.folderList": 2, "browser.download.dir": str(tmp_path / "downloads")}
    for name, value in (OFFLINE | downloads).items():
        options.set_preference(name, value)
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as browser:
        yield browser


def test_labelling_in_firefox(firefox, tmp_path):
    from selenium.webdriver import ActionChains, Keys
    from selenium.webdriver.support.wait import WebDriverWait

    wait_until = WebDriverWait(firefox, PATIENCE_SECONDS, poll_frequency=0.05).until

    def find(selector):
        return firefox.find_element("css selector", selector)

    def press(*keys):
        """Returns the row that is on screen afterwards."""
        ActionChains(firefox).send_keys(*keys).perform()
        wait_until(lambda _: find("body[aria-busy=false]"))
        return int(find("#row-title").text.removeprefix("Row ")) - 1

    Image.new("RGB", (30, 20), "teal").save(tmp_path / "unit.png")
    project = load_project(saved(sensors().with_columns(photo=pl.lit("unit.png")), tmp_path))
    with serving(project) as server:
        firefox.get(server.url)
        first = press()
        assert find("#columns canvas").get_attribute("width") == "30"
        second = press("n", "usual", Keys.ENTER)
        press("t", "it's /worn/", Keys.ENTER)  # Firefox has a quick find on both signs
        third = press("1")
        press("s")
        assert press("u") == third
        press("n", "odd", Keys.ENTER)
        firefox.refresh()
        press()
        find("#export").click()
        export = tmp_path / "downloads" / "sensors-labels.csv"
        wait_until(lambda _: export.exists() and export.stat().st_size)
    assert labels_of(project) == {first: "usual", second: "usual", third: "odd"}
    assert pl.read_csv(export)["note"].drop_nulls().to_list() == ["it's /worn/"]
