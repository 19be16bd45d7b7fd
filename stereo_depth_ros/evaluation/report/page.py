"""Puts the report together. Whatever comes from the user passes through `escape`."""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Iterable
from html import escape
from pathlib import Path
from typing import Any

from stereo_depth_ros.evaluation.comparison import ALL, CLOUD, CONSISTENCY, OURS, PUBLISHED
from stereo_depth_ros.evaluation.consistency import TOLERANCE, WRONG_POINT_COST
from stereo_depth_ros.evaluation.report import gallery as pictures
from stereo_depth_ros.evaluation.report.fused_map import MapPreview
from stereo_depth_ros.evaluation.report.gallery import Exhibit, Gallery
from stereo_depth_ros.evaluation.report.plots import plots
from stereo_depth_ros.evaluation.tables import Table, facts, tables

PICTURE_BUDGET = 15_000_000
"""Bytes. With the map, the plots and the tables, the file stays under 20 MB."""
_HERE = Path(__file__).parent
_NO_FIGURE = "<figure></figure>"
_LEGENDS = {
    CLOUD: "Covered: true surface that is published within 5 % of its depth. Wrong: points over 10 % from every true "
    "depth nearby. Through: wrong points behind the surface. Veil: points at depth edges that hang between two "
    "surfaces. Phantom voxels: 5 cm cubes a frame with a point in free space.",
    CONSISTENCY: "Confirmed: the share of the image whose depth another frame gives too. Contradicted: points that "
    f"another frame or the right image disagrees with. Score: confirmed pixels, less {WRONG_POINT_COST:g} for each "
    "contradicted one, in per cent of the image. Flicker: points that the other frame lacks.",
    "truth": "Bad-n: off by more than n px. D1: by more than 3 px and 5 %. SEE: the error at depth edges, against the "
    "nearest surface. Flying: edge pixels in the empty space between two surfaces.",
    ALL: "Photometric error: grey levels between a pixel and its match. The best figure of a row is bold. Density, "
    "flicker and photometric error have none, since a worse cloud often has the better figure.",
}
_RANKINGS = {
    pictures.BY_TRUTH: "bad-2 over all pixels",
    pictures.BY_CONSISTENCY: "consistency",
    pictures.BY_DENSITY: "density",
}


def write_report(
    path: Path,
    summary: dict[str, Any],
    rows: Iterable[dict[str, Any]],
    gallery: Gallery | None = None,
    map_preview: MapPreview | None = None,
) -> None:
    names = {method: entry["name"] for method, entry in summary["methods"].items()}
    script = (_HERE / "cloud.js").read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    legend = "".join(f'<span class="key {method}">{escape(name)}</span>' for method, name in names.items())
    tiles = "".join(f"<div><dt>{name}</dt><dd>{escape(text)}</dd></div>" for name, text in facts(summary).items())
    notes = "".join(f"<li>{escape(note)}</li>" for note in summary["notes"])
    present = {**summary["methods"][OURS], "truth": summary["pairs_with_truth"]}
    legends = "".join(f'<p class="hint">{text}</p>' for group, text in _LEGENDS.items() if present.get(group))
    verdict = f'<p id="verdict" class="card">{escape(summary["verdict"])}</p>' if "verdict" in summary else ""
    inputs = {**summary.get("topics", {}), **summary["settings"]}
    page = f"""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">
<title>Stereo depth: {escape(Path(summary["source"]).name)}</title>
<style>{(_HERE / "report.css").read_text(encoding="utf-8")}</style></head><body>
<header><h1>Stereo depth report</h1><p id="source">{escape(summary["source"])}</p>
{verdict}<dl class="tiles">{tiles}</dl></header>
{f'<ul id="notes">{notes}</ul>' if notes else ""}
<section><h2>Scores</h2><div class="grid tables">{"".join(map(_table, tables(summary)))}</div>
{legends}</section>
{_fused_map(map_preview, names) if map_preview else ""}
{_frames(gallery, {**names, "truth": "Truth"}) if gallery else ""}
<section><h2>Frame by frame</h2><p>{legend}</p><div class="grid">{plots(rows, summary["pairs"], list(names))}</div>
</section>
<section><h2>Input and settings</h2><dl id="inputs" class="card">
{"".join(f"<div><dt>{escape(key)}</dt><dd>{escape(str(value))}</dd></div>" for key, value in inputs.items())}
</dl></section>
<script>{script}</script></body></html>
"""
    path.write_text(page, encoding="utf-8", errors="replace", newline="\n")


def _table(table: Table) -> str:
    head = "".join(f"<th>{escape(name)}</th>" for name in table.columns)
    body = "".join(
        f"<tr><th>{escape(label)}</th>"
        + "".join(f'<td class="{"best" * cell.best}">{cell.text}</td>' for cell in cells)
        + "</tr>"
        for label, cells in table.rows
    )
    caption = f"<figcaption>{table.title}<small>{table.explanation}</small></figcaption>"
    return f'<figure class="card">{caption}<table><tr><th></th>{head}</tr>{body}</table></figure>'


def _figure(url: str, caption: str) -> str:
    return f'<figure><img src="{url}" alt="{escape(caption)}"><figcaption>{escape(caption)}</figcaption></figure>'


def _fused_map(preview: MapPreview, names: dict[str, str]) -> str:
    rows = [
        "".join(_figure(pictures.data_url(picture), f"{names[method]}, {view}") for method, picture in drawn.items())
        for view, drawn in preview.pictures().items()
    ]
    if not rows:
        return ""
    poses = "the bag's poses" if preview.has_poses else "the motion found in the images"
    return f"""<section id="map"><h2>The fused map <small>of {preview.frames} frames, by {poses}</small></h2>
<div class="card">{"".join(f'<div class="maps">{row}</div>' for row in rows)}
<p class="hint">One point in each cube of {100 * preview.voxel_size:.3g} cm, from blue (low) to red (high). Wrong
depth shows as thick walls, and as streaks and specks in free space.</p></div></section>"""


def _frames(gallery: Gallery, names: dict[str, str]) -> str:
    exhibits = list(gallery.exhibits().items())
    while sum(exhibit.size for _, exhibit in exhibits) > PICTURE_BUDGET:
        exhibits.pop()
    if not exhibits:
        return ""
    buttons = "".join(
        f'<button type="button"><small>{role}</small>{escape(exhibit.row["name"])}</button>'
        for role, exhibit in exhibits
    )
    ranking = _RANKINGS[max(exhibit.rank[0] for _, exhibit in exhibits)]
    canvases = "".join(
        f'<figure><canvas data-method="{method}"></canvas><figcaption>{escape(name)}</figcaption></figure>'
        for method, name in names.items()
        if any(method in exhibit.disparities for _, exhibit in exhibits)
    )
    return f"""<section><h2>The worst frames <small>by {ranking}</small></h2><nav id="frames">{buttons}</nav>
<div class="card"><div id="clouds">{canvases}</div>
<p id="controls"><label><input type="checkbox" id="every-pixel"> all pixels</label>
<label><input type="checkbox" id="by-depth"> colour by depth</label>
<button type="button" data-view="0,0">Front</button><button type="button" data-view="1.35,0.1">Side</button>
<button type="button" data-view="0,1.35">Top</button>
<span class="hint">Drag to turn, scroll to zoom, Shift-drag to move. From the side, flying pixels show as streaks
behind the edges.</span></p></div>
{"".join(_maps(exhibit, names) for _, exhibit in exhibits)}</section>"""


def _maps(exhibit: Exhibit, names: dict[str, str]) -> str:
    def scale(title: str, colours: int, low: float, high: float, unit: str) -> str:
        bar = f'<i style="background:{pictures.css_gradient(colours)}"></i>'
        return f'<span class="scale">{title} {low:.0f} {bar} {high:.0f} {unit}</span>'

    upper, lower = [_figure(exhibit.left, "Left image")], [_NO_FIGURE]
    if exhibit.has_truth:
        lower = [_figure(exhibit.disparities["truth"], "True disparity")]
    for method in filter(exhibit.row.__contains__, names):
        name, scores = names[method], exhibit.row[method]
        density = scores[PUBLISHED]["density"]
        upper.append(_figure(exhibit.disparities[method], f"{name}: published disparity, {density:.1f} %"))
        if exhibit.has_truth:
            caption = f"{name}: error, bad-2 {scores[ALL].get('bad2', 0):.1f} %"
        else:
            caption = f"{name}: disagreement, {scores[CONSISTENCY].get('contradicted', 0):.1f} % contradicted"
        lower.append(_figure(exhibit.errors[method], caption) if method in exhibit.errors else _NO_FIGURE)
    scales = scale("Disparity", pictures.DISPARITY_COLOURS, *exhibit.span, "px")
    if exhibit.has_truth:
        scales += scale("Error", pictures.ERROR_COLOURS, 0, pictures.LARGEST_ERROR, "px")
    elif exhibit.errors:
        scales += scale("Disagreement", pictures.ERROR_COLOURS, 0, 100 * TOLERANCE * pictures.LARGEST_DISAGREEMENT, "%")
    return (
        f'<article class="card"><div class="maps">{"".join(upper)}</div><div class="maps">{"".join(lower)}</div>'
        f'<p class="hint">{scales}Grey: no value.</p>'
        f'<script type="application/json">{json.dumps(exhibit.cloud)}</script></article>'
    )
