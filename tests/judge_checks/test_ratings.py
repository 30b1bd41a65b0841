import pytest
from kit import SECRET, day_of, grading, notes_folder, write_csv

import minimed

AXES = ["accuracy", "completeness", "clarity"]
MONDAY, TUESDAY, FRIDAY = (f"2026-01-0{day}T09:00:00.000Z" for day in (5, 6, 9))


@pytest.fixture
def calibrate(cli):
    def judge(prompt):
        return grading(1 + day_of(prompt) % 3)

    minimed.evaluate(
        "mtsamples_replicate", lambda _: "Rest.", data=notes_folder(30), out="r", judges=judge, metrics="jury"
    )

    def run(*files, code=0):
        return cli("calibrate", "r", *(f"--ratings={file}" for file in files), "--json", code=code)

    return run


def write_ratings(path, rated, score, **cells):
    cells = {"rater": "Ann"} | cells
    rows = [[f"note-{n:03}.txt", *[score if n in rated else ""] * 3, *cells.values()] for n in range(30)]
    return write_csv(path, [["id", *AXES, *cells], *rows])


def summarize(done):
    return done.result["raters"], done.result["rated"], done.result["humans"]["mean"]


def test_partial_and_final_files_of_an_earlier_release_count_as_one_person(calibrate):
    done = calibrate(write_ratings("part.csv", range(9), 4), write_ratings("final.csv", range(30), 4, rater="ANN"))
    assert summarize(done) == (1, 30, 4) and "count once" in done.err


def test_a_later_save_replaces_an_earlier_one_in_either_order(calibrate):
    part = write_ratings("part.csv", range(9), 2, started_at=MONDAY, saved_at=TUESDAY)
    final = write_ratings("final.csv", range(30), 4, started_at=MONDAY, saved_at=FRIDAY)
    for done in calibrate(part, final), calibrate(final, part):
        assert summarize(done) == (1, 30, 4) and "part.csv: left out" in done.err


def test_work_on_two_computers_is_joined(calibrate):
    home = write_ratings("home.csv", range(15), 2, started_at=MONDAY, saved_at=MONDAY)
    ward = write_ratings("ward.csv", range(15, 30), 4, started_at=TUESDAY, saved_at=FRIDAY)
    assert summarize(calibrate(home, ward)) == (1, 30, 3)


@pytest.mark.parametrize(
    ("count", "first", "second"),
    [
        (9, {}, {}),
        (30, {}, {}),
        (30, {"started_at": MONDAY, "saved_at": FRIDAY}, {"started_at": TUESDAY, "saved_at": TUESDAY}),
        (9, {"started_at": MONDAY, "saved_at": "1/5/26"}, {"started_at": MONDAY, "saved_at": FRIDAY}),
    ],
)
def test_files_that_disagree_get_one_error_that_says_which_to_keep(calibrate, count, first, second):
    files = write_ratings("a.csv", range(count), 2, **first), write_ratings("b.csv", range(30), 4, **second)
    message = calibrate(*files, code=2).err
    assert "a.csv and b.csv" in message and "saved last" in message and len(message.splitlines()) == 1


@pytest.mark.parametrize(("score", "code"), [(4, 0), (9, 2)])
def test_a_comment_is_never_printed(calibrate, score, code):
    done = calibrate(write_ratings("a.csv", range(30), score, comment=SECRET), code=code)
    assert SECRET not in done.out + done.err


def test_unrated_rows_are_warned_of_only_in_a_file_from_the_page(calibrate):
    assert "skipped 8 responses" in calibrate(write_ratings("a.csv", range(3, 25), 4, saved_at=MONDAY)).err
    assert "skipped" not in calibrate(write_ratings("b.csv", range(25), 4)).err
