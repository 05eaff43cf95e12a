"""The demo's reports in headless Chromium."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from whenwise import JOBS

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
LAPTOP, PHONE = 1280, 390


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if program is None:
        required = os.environ.get("WHENWISE_REQUIRE_BROWSER")
        (pytest.fail if required else pytest.skip)("chromium is not on the path")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


@pytest.fixture
def open_report(browser, demo):
    """Opens a report; the test fails on any console error, or any request but for the file."""
    page, faults = browser.new_page(), []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda r: r.url.endswith("/report.html") or faults.append(r.url))

    def open_(job, stage, width=LAPTOP):
        page.set_viewport_size({"width": width, "height": 800})
        page.goto((demo / job / stage / "report.html").as_uri())
        return page

    yield open_
    page.close()
    assert faults == []


@pytest.mark.parametrize("width", [LAPTOP, PHONE])
@pytest.mark.parametrize("stage", ["trained", "predicted", "evaluated"])
@pytest.mark.parametrize("job", JOBS)
def test_a_report_fits_the_screen_and_shows_its_plots(open_report, job, stage, width):
    page = open_report(job, stage, width)
    expect(page.locator(".conclusion")).to_be_in_viewport()
    page.evaluate("dispatchEvent(new Event('beforeprint'))")  # opens the folded sections
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    expect(page.locator("main img, main svg").first).to_be_visible()
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")


def test_tables_sort_and_search(open_report):
    table = open_report("survival", "predicted").locator("figure.table")
    table.locator("th").first.click()
    table.locator("th").first.click()
    names = table.locator("td:first-child").all_inner_texts()
    assert names == sorted(names, reverse=True)
    table.locator("input").fill(names[0])
    assert set(table.locator("td:first-child:visible").all_inner_texts()) == {names[0]}


def test_the_player_plays_steps_and_changes_clip(open_report):
    page = open_report("behavior", "evaluated")
    skeleton, slider = page.locator("#player-stage .agent .points"), page.locator("#player-frame")
    pose = skeleton.get_attribute("d")
    page.click("#player-play")
    expect(skeleton).not_to_have_attribute("d", pose)
    page.click("#player-play")
    expect(page.locator("#player-play")).to_have_text("Play")
    slider.fill("3")
    page.locator("#player-stage").press("ArrowRight")
    expect(slider).to_have_value("4")
    caption = page.inner_text("#player-caption")
    page.click("#player-next")
    expect(page.locator("#player-caption")).not_to_have_text(caption)
