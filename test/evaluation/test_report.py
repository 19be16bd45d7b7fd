import os
import shutil

import numpy as np
import pytest

from stereo_depth_ros.evaluation.comparison import Comparison, Estimate
from stereo_depth_ros.evaluation.report.plots import MOST_POINTS, plots
from stereo_depth_ros.evaluation.results import write_results
from stereo_depth_ros.evaluation.scoreboard import Scoreboard
from stereo_depth_ros.evaluation.tables import tables
from test.evaluation.browser import chromium
from test.evaluation.recordings import record, replay, stereo
from test.replay.test_truth import image

MARKUP = '<img src=x onerror="window.hit=1">&amp;\'<!--'
PICTURE = "document.querySelector('canvas').toDataURL()"


@pytest.fixture
def browser(tmp_path):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    with chromium(program, tmp_path / "profile") as browser:
        yield browser


def test_the_report_works_offline_in_a_browser_and_names_stay_text(tmp_path, model, browser):
    left, right = (f"/</script>{MARKUP}/{side}/image_rect" for side in ("left", "right"))
    rows = [*stereo(7, left, right), image(f"/gt{MARKUP}", 2.5, "f4", "32FC1")]
    second = shutil.copy(model, tmp_path / f"{MARKUP}.onnx")
    replay(record(tmp_path / MARKUP, rows), tmp_path / "out", model, "--compare", second)
    browser.open(tmp_path / "out/report.html")
    browser.wait_for("document.querySelector('canvas').dataset.points > 5000")

    def texts(selector):
        return browser.value(f"[...document.querySelectorAll({selector!r})].map(each => each.textContent)")

    assert texts("#source") == [str(tmp_path / MARKUP)]
    assert texts("#inputs dd")[:2] == [left, right]
    assert f"/gt{MARKUP}" in texts("#notes li")[0]
    assert texts("#clouds figcaption") == ["flat", MARKUP, "SGBM", "Truth"]
    assert texts("table tr")[2].startswith("Wrong %100.00100.00")
    assert any(row.startswith("EPE px5.005.00") for row in texts("table tr"))
    assert browser.value("[...document.images].every(each => each.naturalWidth == 192) && !window.hit")
    assert len(texts("svg")) >= 5

    for selector, pixels in (("canvas", 120), ("#every-pixel", 0), ("#frames button:last-child", 0)):
        browser.value(f"window.before = {PICTURE}")
        browser.drag(selector, pixels)
        browser.wait_for(f"{PICTURE} != before")
    assert browser.value("[...document.querySelectorAll('article')].map(each => each.hidden)") == [True] * 4 + [False]

    events = [(event["method"], event["params"]) for event in browser.events]
    fetched = {details["request"]["url"] for name, details in events if name == "Network.requestWillBeSent"}
    assert {url for url in fetched if not url.startswith(("data:", "blob:"))} == {
        (tmp_path / "out/report.html").as_uri()
    }
    assert [details for name, details in events if name in ("Runtime.exceptionThrown", "Log.entryAdded")] == []


def test_the_report_stays_under_20_mb_with_frames_that_do_not_compress(tmp_path):
    rng = np.random.default_rng(0)
    noise = rng.integers(256, size=(500, 500, 3), dtype=np.uint8)
    disparity, truth = rng.uniform(1, 9, (2, 500, 500)).astype(np.float32)
    truth[:, ::2] = np.nan
    estimates = dict.fromkeys(("ours", "second", "sgbm"), Estimate(disparity, noise[..., 0] > 50, 0.1))
    with Scoreboard({method: method for method in estimates}) as board:
        for index in range(6):
            board.add(Comparison(str(index), noise, noise, estimates, truth=truth + index / 2))
        write_results(tmp_path, {"source": "noise", "notes": [], "settings": {}, **board.summary()}, board)
        assert [exhibit.row["name"] for exhibit in board.gallery.exhibits().values()] == list("054321")
    assert 10e6 < (tmp_path / "report.html").stat().st_size < 20e6


def test_no_winner_is_marked_in_a_measure_that_does_not_rank_as_the_truth():
    """`stored` has only the keys that every file of format version 1 has."""
    stored = {
        method: {"name": method, "milliseconds": 1, "all": {}, "published": scores, "depth_error": []}
        for method, scores in (
            ("ours", {"density": 80, "photometric": 5, "epe": 1}),
            ("sgbm", {"density": 90, "photometric": 4, "epe": 2}),
        )
    }

    def winners():
        rows = [row for table in tables({"methods": stored}) for row in table.rows]
        return {label: [cell.best for cell in cells].index(True) for label, cells in rows if any(c.best for c in cells)}

    assert winners() == {"EPE px": 0}
    stored["ours"]["consistency"] = {"score": 60, "confirmed": 70, "contradicted": 4, "flicker": 3}
    stored["sgbm"]["consistency"] = {"score": 50, "confirmed": 75, "contradicted": 9, "flicker": 2}
    assert winners() == {"Score": 0, "Confirmed %": 1, "Contradicted %": 0, "EPE px": 0}


def test_a_long_runs_plot_is_bounded_and_keeps_the_one_bad_frame():
    rows = [
        {
            "name": f"frame {index}",
            "time": index / 10,
            "ours": {"all": {}, "published": {"density": 90 * (index != 777)}},
        }
        for index in range(5000)
    ]
    svg = plots(rows, len(rows), ["ours"])
    assert svg.count("<circle") <= MOST_POINTS
    assert "frame 777: 0.00" in svg
