import base64
import copy
import os
import re
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from playwright.sync_api import sync_playwright

from fewlabels.report.page import render_report

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    found = filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
    executable = next(found, None)
    if executable is None:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("chromium is not on PATH")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=executable, args=OFFLINE)
        yield chromium
        chromium.close()


def render(fitted):
    model, summary = fitted
    return render_report(summary, model)


@pytest.mark.parametrize("case", ["two_classes", "many_classes", "all_labeled", "known_shares"])
def test_page_in_a_browser(case, browser, request, tmp_path):
    model, summary = request.getfixturevalue(case)
    path = tmp_path / "report.html"
    path.write_text(render_report(summary, model), encoding="utf-8")
    page, fetched, complaints = browser.new_page(), [], []
    page.on("request", lambda sent: fetched.append(sent.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(path.as_uri())
    for fold in page.locator("summary").all():
        fold.click()

    assert [url for url in fetched if not url.startswith("data:")] == [path.as_uri()]
    assert not complaints
    assert page.title() == "Predicting <b>outcome</b> · fewlabels"
    assert page.locator("script, i, h1 *, td img").count() == 0
    text = page.inner_text("main")
    assert all(finding.text in text for finding in summary.findings)
    assert all(" ".join(name.split()) in text for name in summary.classes)
    assert not re.search(r"\b(nan|inf|None)\b", text)
    assert page.evaluate("[...document.links].every(link => document.querySelector(link.hash))")
    drawn = page.evaluate("[...document.images].map(image => image.naturalWidth > 0)")
    assert drawn == [True] * (5 if summary.n_unlabeled else 4)
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.close()


def test_users_text_stays_text_in_the_plots(many_classes):
    image = re.search(r"base64,([^\"]+)", render(many_classes))[1]
    drawing = ElementTree.fromstring(base64.b64decode(image))
    lines = [element.text for element in drawing.iterfind(".//{*}text")]
    assert "$x$ and $\\frac{$" in lines
    assert any(line.startswith("<script>") for line in lines)
    assert drawing.find(".//{*}script") is None


@pytest.mark.filterwarnings("error::UserWarning")
def test_rendering_neither_reads_nor_changes_matplotlibs_state(two_classes):
    plain, figures = render(two_classes), pyplot.get_fignums()
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        before = dict(matplotlib.rcParams)
        assert render(two_classes) == plain
        assert dict(matplotlib.rcParams) == before
    assert pyplot.get_fignums() == figures


def test_page_stays_small_with_a_million_rows(two_classes):
    model, summary = copy.copy(two_classes[0]), two_classes[1]
    model.label_intervals_ = np.resize(model.label_intervals_, (10**6, 2, 2))
    summary = replace(summary, mechanism=replace(summary.mechanism, n_rows=10**6))
    assert len(render_report(summary, model)) < 100_000
