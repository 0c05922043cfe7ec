"""The report's script, on a desktop, in a frame like MLflow's and on a phone, in both themes."""

import html
import os
from pathlib import Path

import pytest

from dsdiff_ops import audit
from tests.helpers import browser_page
from tests.streams import changed, in_leipzig, past_and_today, sound_orders

pytestmark = pytest.mark.slow
HOSTILE = "</script><img src=x onerror=alert(1)>'\""


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """With the first two dimensions in place of PaCMAP, which takes longer than all the rest."""
    folder, table = tmp_path_factory.mktemp("report"), sound_orders(15, 400)
    past, today = past_and_today(table.replace({"channel": {"web": HOSTILE}}))
    today = changed(today, "weight_kg", in_leipzig(today), 1000 * today["weight_kg"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DSDIFF_HOME", str(folder))
        patch.setattr("dsdiff_ops.products.projection.flattened", lambda points, seed: points[:, :2])
        return audit(past, today, engines=["segments", "neighbourhoods", "map"], out=folder), today, folder


@pytest.fixture(scope="module")
def browser():
    with browser_page() as page:
        yield page.context.browser


@pytest.fixture
def opened(made, browser):
    """Any error of the script, any dialog and any request fails the test."""
    trouble, pages = [], []

    def open_at(width=900, **options):
        pages.append(page := browser.new_page(viewport={"width": width, "height": 800}, **options))
        page.on("pageerror", trouble.append)
        page.on("dialog", trouble.append)
        page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or trouble.append(request.url))
        page.goto((made[2] / "report.html").as_uri())
        return page

    yield open_at
    for page in pages:
        page.close()
    assert not trouble


@pytest.mark.parametrize(("width", "theme"), [(1280, "light"), (625, "dark"), (375, "light"), (375, "dark")])
def test_it_fits_and_follows_the_theme(opened, width, theme):
    page = opened(width, color_scheme=theme)
    assert page.locator("header").bounding_box()["height"] < 600 and "2026-03-04" in page.inner_text("h1")
    page.evaluate("document.querySelectorAll('details').forEach(one => { one.open = true })")
    page.wait_for_selector(".map canvas")
    assert page.locator(".chart:not(.drawn)").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    is_white = page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
    assert is_white == (theme == "light")
    if folder := os.environ.get("REPORT_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"report-{width}-{theme}.png"), full_page=True)


def test_it_reads_without_script_and_prints_whole(opened):
    for page in (opened(java_script_enabled=False), opened()):
        assert page.locator("article .bars").first.is_visible() and page.locator("article .histogram").is_visible()
        page.emulate_media(media="print")
        assert page.locator("article .chart > img").is_visible() and not page.locator("article canvas").is_visible()
        assert page.locator("#column-list").is_visible() and not page.locator("nav").is_visible()


def test_only_its_own_script_runs(made, browser):
    page = browser.new_page()
    page.set_content(made[0].page.replace("</body>", "<script>document.title = 'taken'</script></body>"))
    assert page.title() != "taken" and page.locator("article canvas").count() == 1
    page.close()


def test_in_a_sandboxed_frame_links_scroll_rows_sort_and_the_filter_is_selected(made, opened):
    page = opened()
    frame = f'<iframe sandbox="allow-scripts" width="625" height="700" srcdoc="{html.escape(made[0].page)}"></iframe>'
    page.goto("data:text/html,")
    page.set_content(frame)
    report = page.frame_locator("iframe")
    report.get_by_role("link", name="Look up a column").click()
    assert report.locator("#lookup .histogram").is_visible() and page.frames[1].url == "about:srcdoc"
    cells = report.locator("article table").first.locator("td.marked")
    for is_descending in (False, True):
        report.locator("article").get_by_role("button", name="weight_kg").first.press("Enter")
        weights = [*map(float, cells.all_inner_texts())]
        assert weights == sorted(weights, reverse=is_descending) and len({*weights}) > 3
    report.get_by_role("button", name="Copy").click()
    assert "'Leipzig'" in page.frames[1].evaluate("String(getSelection())")


def test_a_column_is_looked_up_and_a_trend_is_read(made, opened):
    page, today = opened(), made[1]
    plot = page.locator("article .u-over").first
    plot.hover(position={"x": plot.bounding_box()["width"] - 1, "y": 20})
    page.wait_for_selector("article .readout:has-text('2026-03-04: 1,')")
    page.get_by_role("button", name="Look up a column in these rows").click()
    page.get_by_label("Within").select_option("warehouse is Bremen")
    page.get_by_label("Find a column").fill("CHAN")
    (found,) = page.locator("#column-list tbody button:visible").all()
    found.click()
    own = today["channel"][today["warehouse"] == "Bremen"]
    assert f"current: {len(own)} rows" in page.inner_text("#lookup")
    shown = page.locator("#lookup .bars > div", has_text=HOSTILE).locator(".current").inner_text()
    assert float(shown.strip("%\n")) == pytest.approx(100 * (own == HOSTILE).mean(), abs=0.05)
    page.wait_for_selector("#lookup canvas")


def test_the_map_lights_a_finding_or_a_prototype_and_shows_a_row(made, opened):
    page, (report, today, _) = opened(375, has_touch=True), made
    page.get_by_role("button", name="Show on the map").click()
    figure = page.locator("figure:has(.map)")
    assert f"{round(report.deciding[0].current * len(today))} of {len(today)} current dots" in figure.inner_text()
    figure.locator(".u-over").last.tap()
    row = int(figure.locator(".preview b").inner_text().removeprefix("current row "))
    assert today["warehouse"][row] == "Leipzig" and today["order_id"][row] in figure.inner_text()
    figure.get_by_label("Light up").select_option("Prototype P1")
    figure.get_by_role("button", name="Show a row").press("Enter")
    assert "Prototype P1" in figure.locator(".preview").inner_text()
    bars = report.evidence["neighbourhoods"][0]
    assert f"{round(bars.series['current'][0] * len(today))} of {len(today)} current dots" in figure.inner_text()
