"""The HTML report in headless Chromium. Run by `make browser-deps test-browser`."""

import re
import shutil

import campaign
import pytest
from harness import REPOSITORY, wait_until
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

SAMPLE = REPOSITORY / "tests/samples/format-1"


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    for argument in "--headless=new", "--no-sandbox", "--disable-dev-shm-usage":
        options.add_argument(argument)
    options.add_argument("--window-size=1280,1000")
    driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
    yield driver
    driver.quit()


class Page:
    def __init__(self, browser, project):
        self.browser, self.project = browser, project

    def open(self, *sources, command="report"):
        path = self.project.path / "report.html"
        path.write_text(self.project.outlast(command, *sources, "--format", "html").stdout)
        self.browser.get(path.as_uri())

    def all(self, selector):
        return self.browser.find_elements(By.CSS_SELECTOR, selector)

    def one(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def click(self, selector):
        self.browser.execute_script(
            "arguments[0].scrollIntoView({block: 'center'})", self.one(selector)
        )
        self.one(selector).click()

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return self.browser.execute_script(script, selector)

    def expect_count(self, text):
        wait_until(lambda: self.one("#count").text == text, text, seconds=20)


@pytest.fixture
def page(browser, project):
    """Nothing may go wrong in it, nor be fetched for it."""
    yield Page(browser, project)
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_it_has_the_sections_of_the_markdown(page):
    page.open(SAMPLE)
    text = page.project.outlast("report", SAMPLE, "--format", "md").stdout
    ours = [title for title in page.texts("h2") if title not in ("Timeline", "Tests")]
    assert ours == re.findall("^### (.*)", text, re.M) and len(ours) > 10


def test_the_causes_and_the_tests_come_first_and_fit_a_laptop(page):
    def failure(n):
        node = f"test/{'deep/' * 9}test_{n % 7}.py::test_{'long' * 40}_{n}"
        return (
            node,
            "failed",
            1,
            dict(message=f"{'abcdefgh'[n % 8] * (n % 50 + 1)}Error: {'x' * 250}"),
        )

    page.open(page.project.write_results("a.jsonl", *map(failure, range(400))))
    page.browser.set_window_size(1366, 768)
    assert page.texts("h2")[:2] == ["Failures by cause", "Tests"]
    height = page.browser.execute_script("return innerHeight")
    assert page.one("#failures-by-cause tbody tr").rect["y"] < height
    assert page.one("#tests").rect["y"] < 2 * height
    too_wide = "return [...document.querySelectorAll('html, nav, .wide')]"
    too_wide += ".filter(e => e.scrollWidth > e.clientWidth).length"
    assert page.browser.execute_script(too_wide) == 0
    page.browser.set_window_size(1280, 1000)


def test_a_failures_output_is_a_click_away(page):
    page.open(SAMPLE)
    for where in "#rows", "#failures-by-cause", "#timeline":
        assert not page.one("#test").is_displayed()
        page.click(f"{where} [data-node$=test_attention_faults]")
        assert "Memory access fault by GPU" in page.one("#test-output").text
        page.one("#test button").send_keys(Keys.ESCAPE)
    page.click("#rows [data-node='test_broken.py']")
    assert "No HIP GPUs are available" in page.one("#test-output").text


def test_search_and_filters(page):
    page.open(SAMPLE)
    page.expect_count("12 of 12 tests")
    page.one("#search").send_keys("KERNELS sigabrt")
    assert page.texts("#rows code") == ["test_kernels.py::test_attention_faults"]
    page.click("[type=reset]")
    page.expect_count("12 of 12 tests")
    page.click("#states [value=flaky]")
    page.click("#states [value=timedout]")
    assert page.texts("#rows .state") == ["timedout", "passed"]
    page.click("#suites [data-suite='test_runtime.py']")
    page.expect_count("3 of 12 tests")
    page.click("#failures-by-cause [data-cause]")
    page.expect_count("1 of 12 tests")


def test_bars_and_the_timeline_of_a_campaign(page):
    page.open(*campaign.write_runs(page.project.path))
    assert len(page.all("#suites .bar")) == 141
    passed, skipped, *_ = (part.size["width"] for part in page.all("header .bar i"))
    assert passed / skipped == pytest.approx(17580 / 3258, rel=0.02)
    assert page.texts(".chart > span:not(:empty)") == ["GPU 0", "GPU 1"] * 4
    for lane in page.all(".lane"):
        (stop,) = lane.find_elements(By.CLASS_NAME, "stop")
        assert "5 adjacent tests aborted" in stop.get_attribute("title")
        assert stop.rect["x"] == pytest.approx(lane.rect["x"] + lane.rect["width"], abs=3)
    assert "SIGABRT: test/inductor/" in page.one(".lane .crash").get_attribute("title")


def test_with_100000_tests_all_are_found_and_few_are_drawn(page):
    nodes = (f"test_{n % 140}.py::T::test_{n}" for n in range(100_000))
    page.open(page.project.write_results("a.jsonl", *((node, "failed", 1) for node in nodes)))
    page.expect_count("100,000 of 100,000 tests")
    assert page.browser.execute_script("return document.querySelectorAll('*').length") < 5000
    page.click("#more")
    assert len(page.texts("#rows tr")) == 200
    page.one("#search").send_keys("test_99999")
    assert page.texts("#rows code") == ["test_39.py::T::test_99999"]


def test_names_and_output_stay_text(page):
    text = "</script></code>\"'><img src=x onerror=alert(1)><!--<script>{{data}}%1"
    fields = dict(message=text, known=text, link="javascript:alert(1)", signals=[text], gpu=text)
    page.project.write_results("<b>.jsonl", (f"{text}.py::{text}", "failed", 1, fields))
    escaped = text.replace("&", "&amp;").replace("<", "&lt;")
    page.project.write(
        "a.xml",
        f"<testsuite><testcase name='a.py::a'><error>{escaped}</error></testcase></testsuite>",
    )
    page.open("<b>.jsonl", "a.xml")
    assert page.texts("#rows code") == [f"{text}.py::{text}", "a.py::a"]
    page.click("#rows [data-node='a.py::a']")
    assert page.one("#test-output").text == text
    assert page.all("img, b, a[href]:not([href^='#'])") == [] and len(page.all("script")) == 2


def luminance(colour):
    channels = [int(value) / 255 for value in re.findall(r"\d+", colour)[:3]]
    return sum(weight * value**2.2 for weight, value in zip((0.2126, 0.7152, 0.0722), channels))


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_is_legible_in_light_and_dark(page, scheme):
    media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
    page.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", media)
    page.open(SAMPLE)
    paper = luminance(page.one("body").value_of_css_property("background-color"))
    assert (paper > 0.5) == (scheme == "light")
    for selector in "p", "th", "#rows a", "#rows small":
        ink = luminance(page.one(selector).value_of_css_property("color"))
        assert (max(ink, paper) + 0.05) / (min(ink, paper) + 0.05) >= 4.5, selector


def test_an_experiments_rates_are_plotted_to_scale_and_its_names_stay_text(page, project):
    project.write_cases("test_a.py", "assert os.environ['K'] == 'good'")
    project.experiment("test_a.py", "--vary", "K=good,<img src=x>", "--trials", "5", "--jobs", "2")
    page.browser.get((project.run_folder / "experiment.html").as_uri())
    assert page.texts("header .plot code") == ["K=good", "K=<img src=x>"] and not page.all("img")
    for arm in project.findings()["arms"]:
        track = page.one(f"header svg.{arm['verdict']}").rect
        dot = page.one(f"header svg.{arm['verdict']} circle").rect
        bar = page.one(f"header svg.{arm['verdict']} line:not(.grid)").rect
        at = (dot["x"] + dot["width"] / 2 - track["x"]) / track["width"]
        assert 100 * at == pytest.approx(arm["rate"], abs=1)
        assert 100 * bar["width"] / track["width"] == pytest.approx(arm["high"] - arm["low"], abs=1)


def test_a_history_has_a_grid_whose_cells_line_up_and_a_plot(page):
    rows = {"a.py::<b>broke</b>": ".....FFFFF", "a.py::C::flaky": ".F...F..s."}
    states = {".": "passed", "F": "failed", "s": "skipped"}
    for night in range(10):
        results = ((node, states[letters[night]], 1e9 + night) for node, letters in rows.items())
        page.project.write_results(f"n{night}", *results)
    page.open(*(f"n{night}" for night in range(10)), command="history")
    assert page.texts(".outcomes > code") == list(rows) and page.all("main b") == []
    broke, flaky = page.all(".cells .failed")[0], page.all(".cells .failed")[2]
    assert broke.get_attribute("title") == "n5 to n9: failed"
    assert broke.rect["x"] == pytest.approx(flaky.rect["x"], abs=1)
    assert broke.rect["width"] == pytest.approx(5 * flaky.rect["width"], abs=5)
    heights = [circle.rect["y"] for circle in page.all(".rates circle")]
    assert len(heights) == 10 and heights[0] < heights[1] < heights[5]
    assert page.browser.execute_script("return document.body.scrollWidth <= innerWidth")
