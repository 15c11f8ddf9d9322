"""Labels that matplotlib's own font cannot show. The tests bring a font, so they need none installed."""

import io
import warnings

import matplotlib as mpl
import matplotlib.pyplot as plt
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager

import pyimpl as rp
from pyimpl.plots import fonts
from pyimpl.reports.parts import collected_notes, draw

LABEL = "风险"


def write_font(path, family, characters):
    pen, builder = TTGlyphPen(None), FontBuilder(1000)
    pen.moveTo((0, 0))
    pen.lineTo((400, 800))
    pen.lineTo((800, 0))
    pen.closePath()
    builder.setupGlyphOrder([".notdef", "triangle"])
    builder.setupCharacterMap(dict.fromkeys(map(ord, characters), "triangle"))
    builder.setupGlyf(dict.fromkeys([".notdef", "triangle"], pen.glyph()))
    builder.setupHorizontalMetrics(dict.fromkeys([".notdef", "triangle"], (900, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": family, "styleName": "Regular"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """The system's folder of fonts, which starts empty."""
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: list(map(str, tmp_path.iterdir())))
    monkeypatch.setattr(font_manager.fontManager, "ttflist", list(font_manager.fontManager.ttflist))
    fonts._families.cache_clear()
    yield tmp_path
    fonts._families.cache_clear()
    plt.close("all")


PLOTS = {
    "legend": lambda d: rp.roc(d.death, d.bili).plot(label=LABEL),
    "survival": lambda d: rp.kaplan_meier(rp.Surv(d.time, d.death)).plot(label=LABEL),
    "horizons": lambda d: rp.time_roc(rp.Surv(d.time, d.death), d.bili, [1000, 2000]).plot(label=LABEL),
    "ticks": lambda d: rp.pool([0.1, 0.5, 0.2], [0.1, 0.2, 0.1], labels=[LABEL, "b", "c"]).plot(),
    "panels": lambda d: rp.evaluate(d.death, {LABEL: d.age / 100, "b": d.bili / 30}, n_boot=0).figure(),
}


@pytest.mark.parametrize("plot", PLOTS.values(), ids=PLOTS)
def test_a_plot_takes_an_installed_font_and_changes_no_setting(installed, pbc, plot):
    write_font(installed / "triangles.ttf", "Triangles", LABEL)
    families, drawn = list(mpl.rcParams["font.family"]), plot(pbc)
    with warnings.catch_warnings(action="error", category=UserWarning):
        drawn.figure.savefig(io.BytesIO(), dpi=20)
    assert mpl.rcParams["font.family"] == families


def test_a_usual_font_comes_first_and_others_fill_its_gaps(installed):
    (installed / "a-damaged.ttf").write_text("not a font")
    write_font(installed / "any.ttf", "Any", f"{LABEL}한")
    write_font(installed / "msyh.ttf", "Usual", LABEL)
    with collected_notes() as notes:
        picture = draw("figure", "", lambda ax: ax.set_title(f"{LABEL} 한 é"), (1, 1))
    assert notes == [] and b"sans-serif, 'Usual', 'Any'" in picture.svg


def test_without_a_font_a_report_says_so_once(installed):
    with warnings.catch_warnings(action="error", category=UserWarning), collected_notes() as notes:
        picture = draw("figure", "", lambda ax: ax.set_title(LABEL), (1, 1))
    assert len(notes) == 1 and "No installed font" in notes[0]
    assert LABEL.encode() in picture.svg
