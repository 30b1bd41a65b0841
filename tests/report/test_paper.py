"""The ranked table and its plot, in the formats of a paper."""

import csv
import html
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from kit import FIXTURES, SECRET, bmt_table, notes_folder, write_csv
from markdown_it import MarkdownIt

import minimed

NAMES = ["=1+1", r"\input{x} 50% & $5 #1 ~^", "<b>a|b<b> *c* [d](e) `f`", "_Müller_ 模型 --", "w" * 60]
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture
def runs(answered):
    bmt_table(30)
    return [answered(name, 30 - 5 * at, out=f"r{at}") for at, name in enumerate(NAMES)]


def written(cli, runs, name):
    cli("report", *runs, "--out", name)
    text = Path(name).read_text("utf-8-sig")
    assert SECRET not in text
    return text


def test_the_csv_has_the_figures_of_compare_and_no_formula(cli, runs):
    rows = list(csv.DictReader(written(cli, runs, "table.csv").splitlines()))
    assert [row["model"] for row in rows] == ["'=1+1", *NAMES[1:]]
    compared = cli("compare", *runs, "--json").json
    for row, standing in zip(rows, compared["leaderboard"], strict=True):
        assert [float(row[name]) for name in ("mean", "ci_low", "ci_high")] == [standing["mean"], *standing["ci"]]
    for row, pair in zip(rows[1:], compared["comparisons"][:4], strict=True):
        assert (float(row["gap"]), float(row["p_holm"])) == (pair["difference"], pair["p_holm"])
    assert rows[0]["gap"] == rows[0]["cost_per_1000"] == ""


def test_markdown_renders_as_a_table_with_names_as_text(cli, runs):
    rendered = MarkdownIt("commonmark").enable("table").render(written(cli, runs, "table.md"))
    rows = [re.findall(r"<td[^>]*>(.*)</td>", row) for row in rendered.partition("</table>")[0].split("<tr>")[3:]]
    assert [row[1] for row in rows] == [html.escape(name) for name in NAMES]
    assert [row[2] for row in rows] == ["1.000", "0.833", "0.667", "0.500", "0.333"]


def test_a_paper_starts_with_one_table_of_benchmarks_by_models_and_marks_its_caveats(cli):
    models = {"ann": lambda _: "A", "mute": lambda _: "Perhaps."}
    names = ["shc_bmt_med", "shc_gip_med"]
    runs = [minimed.evaluate(names, model, name=name, data=FIXTURES) for name, model in models.items()]
    _, grid, caveats = written(cli, [run.folder for run in runs], "table.md").replace("\\", "").split("\n\n", 2)
    header, _, *rows = grid.splitlines()
    assert header == "| Benchmark | ann | mute |" and len(rows) == 2
    for row, result in zip(rows, runs[0].results, strict=True):
        assert f"| {result.metrics[result.main.name].mean:.3f} (" in row
        marks = re.findall(r"\[\d+\]", row)
        assert any(re.search(rf"^{re.escape(mark)} mute: .*no answer", caveats, re.MULTILINE) for mark in marks)


def test_the_svg_places_each_mean_on_its_axis_and_keeps_names_as_text(cli, runs):
    figure = ElementTree.fromstring(written(cli, runs, "plot.svg"))
    panel = figure.find(f"{SVG}g")
    texts = {text.text: text.get("x") for text in panel.iter(f"{SVG}text")}
    assert set(NAMES) <= texts.keys()
    start, end = float(texts["0.4"]), float(texts["1"])
    places = [0.4 + 0.6 * (float(mark.get("cx")) - start) / (end - start) for mark in panel.iter(f"{SVG}circle")]
    assert places == pytest.approx([right / 30 for right in (30, 25, 20, 15, 10)], abs=1e-3)


def test_the_latex_compiles_without_a_package_and_fits_the_page(cli, runs, planned, program):
    notes_folder(3)
    more = [planned(f"model-{number}", lambda day: (2 + day, 3)) for number in range(20)]
    written(cli, [*runs, *more], "table.tex")
    Path("paper.tex").write_text(r"\documentclass{article}\begin{document}\input{table.tex}\end{document}")
    log = program("pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex")
    assert "Overfull" not in log and "Float too large" not in log
    text = "".join(program("pdftotext", "-raw", "paper.pdf", "-").split())
    for words in ("=1+1", "input{x}50%&", "<b>a|b<b>", "[U+6A21]", "0.833", "model-19", "(continued)"):
        assert words in text


@pytest.mark.parametrize("name", ["table.md", "table.tex", "bmt.csv", "plot.svg"])
def test_an_earlier_report_is_replaced_but_no_other_file(cli, answered, name):
    bmt_table()
    runs = [answered("ann", 6), answered("bea", 9)]
    Path(name).write_text("Years of work.")
    assert "Choose another name" in cli("report", *runs, "--out", name, code=2).err
    assert Path(name).read_text() == "Years of work."
    Path(name).unlink()
    assert "bea" not in written(cli, runs[:1], name) and "bea" in written(cli, runs, name)


def test_what_a_figure_has_no_room_for_is_said_in_the_terminal(cli, answered):
    bmt_table()
    runs = [answered("ann", 6), answered("bea", 9, limit=6)]
    assert "Only the 6 instances" in cli("report", *runs, "--out", "plot.svg").err
    assert ".html, .md, .tex, .csv or .svg" in cli("report", *runs, "--out", "plot.png", code=2).err


def test_the_svgs_axis_is_fitted_so_that_an_interval_is_much_wider_than_its_dot(cli, planned):
    notes_folder(100)
    figure = ElementTree.fromstring(written(cli, [planned("ann", lambda day: (4, 4 + day % 2))], "plot.svg"))
    (interval,) = (line for line in figure.iter(f"{SVG}line") if line.get("stroke") == "currentColor")
    assert float(interval.get("x2")) - float(interval.get("x1")) > 150


@pytest.fixture
def by_sex(answered):
    """Two runs by sex, and by a column that is withheld. Ann's errors are all on men."""
    rows = [["Relapsed?", f"At visit {n}.", "AAB"[n % 3], "FM"[n >= 15], "yes" if n else "no"] for n in range(30)]
    write_csv("bmt.csv", [["prompt", "context", "label", "sex", "hiv"], *rows])
    return [answered(name, right, by=["sex", "hiv"]) for name, right in (("ann", 24), ("bea", 9))]


def test_the_csv_has_the_screening_figures_overall_and_by_group_and_can_be_replaced(cli, by_sex):
    written(cli, by_sex, "table.csv")
    rows = {(row["model"], row["group"]): row for row in csv.DictReader(written(cli, by_sex, "table.csv").splitlines())}
    for group, expected in {"": [0.8, 0.8, 16 / 18], "sex=F": [1, 1, 1], "sex=M": [0.6, 0.6, 0.75]}.items():
        row = rows["ann", group]
        assert [float(row[name]) for name in ("sensitivity", "specificity", "ppv")] == pytest.approx(expected)
        assert row["rank"] == ("" if group else "1")


@pytest.mark.parametrize("name", ["table.md", "table.tex", "plot.svg"])
def test_a_paper_has_the_screening_figures_by_group_and_says_which_groups_it_leaves_out(cli, by_sex, name):
    assert "groups by hiv are left out" in cli("report", *by_sex, "--out", name).err
    text = Path(name).read_text()
    for words in ("Sensitivity", "Specificity", "PPV", "sex=M", "0.75", "groups by hiv are left out"):
        assert words in text


@pytest.mark.parametrize("name", ["table.md", "table.tex", "table.csv", "plot.svg"])
def test_a_paper_has_each_of_clears_conditions(cli, name):
    run = minimed.evaluate("clear", lambda _: "A", data=FIXTURES / "clear")
    text = written(cli, [run.folder], name).replace("_", " ")
    assert len(run.results) > 1 and all(result.about.part.replace("_", " ") in text for result in run.results)
    assert name == "table.csv" or f"mean of {len(run.results)} conditions" in text
