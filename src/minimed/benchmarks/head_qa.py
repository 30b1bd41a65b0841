"""The HeadQA benchmark asks questions from Spain's exams for health specialists, translated into English."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from minimed.data.sources.downloads import pin_tables
from minimed.data.tables.rows import Row
from minimed.data.text import read_json
from minimed.errors import InputError, describe_unknown_name
from minimed.scenarios.records import RecordScenario
from minimed.scenarios.scenario import LEADERBOARD_CAP, MEDHELM_CREDIT, LoadContext
from minimed.tasks.choice.multiple_choice import ExamQuestion
from minimed.tasks.choice.option_rows import LETTERS, RowOptions

PIN = pin_tables(
    title="HeadQA",
    authors="Vilares and Gómez-Rodríguez",
    licence="MIT licence",
    repository="raulista1997/benchmarkdata",
    commit="c4c252443fa9c52afb6960f53e51be278639bea2",
    folder="",
    files={"HEAD_EN.json": "b7b55188f708a0a78ca0c1711b96890af42c0f528ff4aa6b4a29be47ee3c21c0"},
)
TEST_YEARS = ("2016", "2017")
CATEGORIES = ("biology", "chemistry", "medicine", "nursery", "pharmacology", "psychology")


class HeadQA(RecordScenario):
    """Answer a specialist-exam question."""

    name = "head_qa"
    pin = PIN
    credit = (MEDHELM_CREDIT,)
    optional_arguments = ("category", "language")
    helm_cap = LEADERBOARD_CAP
    task_type = ExamQuestion()
    id_column = "id"
    fields = ("question", "a", "b", "c", "d")
    row_options = RowOptions({letter: [letter.lower()] for letter in "ABCD"}, twins_are_right=True)
    optional_columns = ("image",)
    tag_columns = ("category",)
    note = "question"
    answer = "right"
    labels = LETTERS
    labels_in_words = "the number of an option"
    template = (
        "You are a highly knowledgeable AI assistant specializing in biomedical sciences. Your task is to answer "
        "multiple-choice questions accurately based on the options provided. Each question will relate to biomedical "
        "concepts, and you will be asked to choose the most appropriate answer.\n\n"
        "Select the correct answer by outputting only the letter corresponding to your choice (A, B, C, or D).\n\n"
        "Question: {question}\nA. {a}\nB. {b}\nC. {c}\nD. {d}\nAnswer:"
    )

    def __init__(self, category: str = "") -> None:
        if category and category not in CATEGORIES:
            raise InputError(describe_unknown_name("category", category, CATEGORIES))
        self.name, self.category = f"head_qa:category={category}" if category else "head_qa", category

    @classmethod
    def create_all(cls, arguments: Mapping[str, str], context: LoadContext) -> list[Self]:
        if arguments.get("language", "en") != "en":
            raise InputError("minimed has only the English questions of head_qa. Leave out `language`.")
        return [cls(arguments.get("category", ""))]

    def read_records(self, paths: Sequence[Path]) -> Iterator[dict[str, Any]]:
        """Yield the questions of the test years. A question's number repeats between exams, so its id names both."""
        for exam in read_json(paths[0])["exams"].values():
            if str(exam["year"]) not in TEST_YEARS or self.category not in ("", exam["category"]):
                continue
            for question in exam["data"]:
                answers = dict(zip("abcd", question["answers"], strict=False))
                yield {
                    "id": f"{exam['name']}:{question['qid']}",
                    "category": exam["category"],
                    "question": question["qtext"].strip(),
                    **{letter: answer["atext"].strip() for letter, answer in answers.items()},
                    "right": "".join(
                        key for key, answer in answers.items() if int(answer["aid"]) == int(question["ra"])
                    ),
                    "image": question["image"],
                }

    def drop(self, row: Row) -> str:
        return "has_image" if row.cells.get("image", "").strip() else ""
