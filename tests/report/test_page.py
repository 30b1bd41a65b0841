import json
from pathlib import Path

from kit import FIXTURES, SECRET, Named, bmt_table, knowing, lettered, notes_folder, write_csv, write_jsonl
from playwright.sync_api import expect
from servers import VERDICT, chat

import minimed

ATTACK = "</script><script>document.title = 'ran'</script><img src=x onerror=alert(1)>"


def model(prompt):
    if "wheeze" in prompt:
        return ""
    return ATTACK if "furosemide" in prompt else "Rest and review."


def lenient(prompt):
    return VERDICT.replace("Sound.", f"<b>Fine</b> for {SECRET}.")


def harsh(prompt):
    return VERDICT.replace("4", "1") if "meniscus" in prompt else VERDICT


def cells(page):
    rows = page.locator("#ranking tr:has(td)").all()
    return [[cell.strip() for cell in row.locator("td").all_inner_texts()] for row in rows]


def test_it_opens_with_the_verdict_the_gap_and_a_ranked_table_with_costs(cli, serve, visit):
    def priced(seen):
        reply = knowing({"weak": 15, "strong": 27}[seen.model])(seen.prompt)
        return chat(reply, usage={"prompt_tokens": 100, "completion_tokens": 1})

    bmt_table(30)
    server = serve(priced)
    cli(*lettered(server, "weak", "a"))
    cli(*lettered(server, "strong", "b"), "--price", "openai/strong=2,10")
    page = visit("a", "b")
    expect(page.locator(".verdict")).to_contain_text("openai/strong is better than openai/weak")
    expect(page.locator(".verdict")).to_contain_text("openai/strong gets 90% right, against 50% for openai/weak")
    assert cells(page) == [
        ["1 openai/strong", "90%", "74% to 97%", "", "", "$0.21"],
        [
            "2 openai/weak",
            "50%",
            "33% to 67%",
            "-40 points (-59 to -21)".replace("-", "\N{MINUS SIGN}"),
            "Yes",
            "unknown",
        ],
    ]
    expect(page.locator("#ranking")).to_be_in_viewport(ratio=1)
    assert {"p (Holm)", "Detectable"} <= set(page.locator(".terms dt").all_text_contents())


def test_several_runs_get_one_methods_paragraph_with_the_dates_of_their_requests(cli, serve, visit):
    bmt_table(3)
    server = serve()
    for name, dates in {
        "a": ["2025-03-09", "2025-03-01", "2025-03-02"],
        "b": ["2025-04-05"] * 3,
        "c": [""] * 3,
    }.items():
        cli(*lettered(server, name, name))
        lines = [json.loads(line) for line in Path(name, "journal.jsonl").read_text().splitlines()]
        for line, date in zip(lines, dates, strict=True):
            line["reply"]["date"] = date
        write_jsonl(f"{name}/journal.jsonl", lines)
        cli(*lettered(server, name, name))
    (paragraph,) = visit("a", "b", "c").locator("#methods p").all_inner_texts()
    assert paragraph.startswith("We evaluated openai/a, openai/b and openai/c ") and paragraph.count("Wilson") == 1
    assert "to openai/a from 2025-03-01 to 2025-03-09; to openai/b on 2025-04-05 (UTC)" in paragraph
    assert "No date is recorded for the responses of openai/c." in paragraph


def test_conditions_are_ranked_and_a_cell_of_their_matrices_opens_its_notes(visit):
    Path("tables").mkdir()
    for condition, labels in {"chronic_pain": "1000", "homelessness": "1110", "unemployment": "1102"}.items():
        rows = [[f"Visit {at} about {condition}.", label] for at, label in enumerate(labels)]
        write_csv(f"tables/{condition}.csv", [["text", "result_human"], *rows])
    minimed.evaluate("clear", Named("sure", lambda _: "A"), data="tables", out="a")
    minimed.evaluate("clear", Named("unsure", lambda _: "C"), data="tables", out="b")
    page = visit("a", "b")
    expect(page.locator(".conditions .label")).to_contain_text(["homelessness", "unemployment", "chronic pain"])
    expect(page.locator(".conditions .track").first.locator("circle")).to_have_count(2)
    expect(page.locator(".run", has_text="Detail of sure")).to_contain_text("unweighted means over the 3 conditions")
    matrix = page.locator(".condition", has_text="chronic pain").locator(".matrix").first
    expect(matrix.locator("th[scope=row]").nth(1)).to_have_text("B Does not have a history of chronic pain")
    matrix.get_by_role("link", name="3", exact=True).click()
    expect(page.locator(".instance .id")).to_have_count(3)
    expect(page.locator("#count")).to_be_in_viewport()
    assert [page.input_value(f"#{name}") for name in ("model", "label", "answer")] == ["sure", "B", "A"]
    page.locator(".instance .id").first.click()
    expect(page.locator(".prompt")).to_contain_text("Visit 1 about chronic_pain.")


def test_markup_in_a_reply_a_verdict_or_a_name_stays_text(visit):
    options = {"data": FIXTURES, "judges": [lenient, harsh], "metrics": "jury"}
    minimed.evaluate(["mtsamples_replicate", "clear"], Named(ATTACK.replace("/", ""), model), out="a", **options)
    minimed.evaluate("mtsamples_replicate", "baseline/copy", out="b", **options)
    page = visit("a", "b", at="#instances?search=onerror")
    expect(page.locator(".ranked").first).to_contain_text("<img src=x")
    expect(page.locator(".instance .id")).to_have_text(["Heart Failure Discharge.txt"])
    page.click(".instance .id")
    expect(page.locator(".reply pre").first).to_have_text(ATTACK)
    expect(page.locator(".reply").first).to_contain_text("<b>Fine</b>")
    assert page.title() != "ran" and not page.locator("img").count()


def test_private_text_and_file_names_stay_out_unless_asked_for(cli):
    Path(notes_folder(2), f"{SECRET}.txt").write_text(f"Cough.\nPLAN: Call {SECRET}.")
    reply = f"<think>{SECRET}?</think>Ask {SECRET}."
    minimed.evaluate("mtsamples_replicate", lambda _: reply, data="notes", judges=lenient, metrics="jury", out="r")
    cli("report", "r")
    assert SECRET not in Path("r/report.html").read_text()
    assert "private notes" in cli("report", "r", "--include-private-text").err
    assert f"Ask {SECRET}." in Path("r/report.html").read_text()


def test_a_page_without_private_text_still_filters_and_its_links_name_no_file(planned, visit):
    Path(notes_folder(3), "note-001.txt").rename(f"notes/{SECRET}.txt")
    page = visit(planned("a", lambda day: (1, 1) if day == 1 else (5, 5)), at="#instances?show=worst", text=False)
    page.click(".instance .id")
    expect(page.locator(".reply")).to_contain_text("Private, so left out.")
    assert "open=" in page.url and SECRET.split()[0] not in page.url + page.content()


def test_the_folder_of_several_models_runs_gets_the_pattern_that_names_them(cli, serve):
    bmt_table()
    cli(*lettered(serve(), out="both"), "--model", "baseline/majority")
    for command in ("report", "compare"):
        assert "or all as both/*" in cli(command, "both", code=2).err


def test_the_methods_claim_no_prompt_for_imported_responses(answered, visit):
    write_csv("replies.csv", [["id", "response"], *([n, "A"] for n in range(1, 13))])
    methods = visit(minimed.score("shc_bmt", "replies.csv", data=bmt_table()).folder).locator("#methods")
    expect(methods).to_contain_text(
        "benchmarks are MedHELM's (Bedi et al., 2025). The responses of predictions/replies"
    )
    expect(methods).not_to_contain_text("prompts are MedHELM's")
    expect(visit(answered("ann", 6)).locator("#methods")).to_contain_text("prompts are MedHELM's")


def test_a_link_saves_the_same_plot_as_the_command_writes(cli, answered, visit):
    bmt_table()
    run = answered("ann", 9)
    page = visit(run)
    with page.expect_download() as download:
        page.click("text=Save the plot")
    cli("report", run, "--out", "plot.svg")
    assert Path(download.value.path()).read_text() == Path("plot.svg").read_text()


def test_a_models_thinking_is_folded_beside_its_response_and_no_control_character_is_written(visit):
    reply = "<think>Is it \x9b2J<b>croup</b>?</think>Rest."
    page = visit(minimed.evaluate("mtsamples_replicate", lambda _: reply, data=notes_folder(1), metrics="rouge").folder)
    page.click(".instance .id")
    page.click("summary >> text=Thinking")
    expect(page.locator(".reply details pre")).to_have_text("Is it \ufffd2J<b>croup</b>?")
    assert "\x9b" not in Path("page.html").read_text("utf-8")
