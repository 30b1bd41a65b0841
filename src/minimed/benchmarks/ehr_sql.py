"""The EHRSQL benchmark asks for a SQL query on a hospital's database, or for nothing if the question has no answer."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from minimed.benchmarks.sql import Database
from minimed.data.sources.downloads import fetch_pinned, pin_tables
from minimed.data.sources.fixtures import hash_file
from minimed.data.text import MB, read_json, read_text
from minimed.errors import InputError
from minimed.graders.grader import Grader, declare_score, score_unanswered
from minimed.scenarios.records import RecordScenario
from minimed.scenarios.scenario import LEADERBOARD_CAP, MEDHELM_CREDIT
from minimed.settings import DownloadSettings
from minimed.store.results import Record, Result, count_instances, get_score
from minimed.tasks.final import find_final_answer
from minimed.tasks.task import AnswerGrader, TaskType
from minimed.types import About, Benchmark, Instance, Notice, Score
from minimed.warnings import make_warning, warn_if_any

PIN = replace(
    pin_tables(
        title="EHRSQL",
        authors="Lee et al.",
        licence="CC BY 4.0",
        repository="glee4810/EHRSQL",
        commit="e172ec8e61391ecae2d872c8d0ba02a622222f54",
        folder="dataset/ehrsql/eicu",
        files={
            "valid.json": "e63ce19c6a55c7a97a010dabbd0297d30666e8631b36f6f0e1aa19ddd93c70a3",
            "test.json": "b511d9294b8dac50840173ab18b3e42a5f03abef88c326b5a4393e75c9c7ed8f",
            "eicu.sql": "e423f49c2e45b7a4441f83dd69c18c7b01889958f58db4130a2b280de8b9ab28",
            "eicu.sqlite": "a2996946babe6d5c5bbc5e19e26d16123e3dcfa8932c57a3299f91885b469266",
        },
    ),
    elsewhere={"eicu.sqlite": "raulista1997/benchmarkdata/raw/c4c252443fa9c52afb6960f53e51be278639bea2/eicu.sqlite"},
)
IMPOSSIBLE = "null"  # the reference of a question that the database cannot answer
SQL_TAGS = re.compile(r"<\s*sql\s*>(.*?)</?\s*sql\s*>", re.IGNORECASE | re.DOTALL)
CREATE_TABLE = re.compile(r"^CREATE TABLE.*?;$", re.MULTILINE | re.DOTALL)
MAX_RESPONSE = 100_000  # characters

# The patterns with which a response is read as a person would read it.
FENCE = re.compile(r"(?:```|~~~)(?:\w{0,9}sql\w*\b|\w*(?=\r?\n))?(.*?)(?:```|~~~|\Z)", re.IGNORECASE | re.DOTALL)
QUERY_START = r"(?:SELECT|select|(?:WITH|with)(?=[\w\s,()]{1,200}\s(?:AS|as)\s*\())\s"
# Outside a fence, a query ends at its semicolon, or at a line that starts with a capitalised word.
BARE_QUERY = re.compile(
    rf"""(?:^|:|\bis\b) [ *]{{0,9}} ("?)
    ( {QUERY_START} (?: '[^'\n]*' | (?!\n[\s*#]{{0,9}}[A-Z][a-z]+\b)[^;] )*+ ;? )""",
    re.MULTILINE | re.VERBOSE,
)
INLINE_QUERY = re.compile(rf"`({QUERY_START}[^`]*)`")
DECLINES = re.compile(
    r"\A\W*+(?:(?:null|none|n/a|empty)\W*)?\Z|empty string|un-?answerable|not answerable"
    r"|(?:cannot|can't|can not|unable to|not possible to|impossible to) (?:be )?(?:answer|determine)",
    re.IGNORECASE,
)

METHOD = (
    "execution_accuracy is HELM's: a query must give the reference's rows, or be empty if the reference gives none."
)
INFORMATIVE_METHOD = (
    "informative_accuracy is the share of queries that give the reference's rows, on the questions whose answer is not "
    "empty, 0 or NULL."
)
MATCH_METHOD = "answer_match requires the reference's rows, even if it has none, or declining an impossible question."
INFORMATIVE = declare_score("informative_accuracy", proportion=True, prominence="main", method=INFORMATIVE_METHOD)
MATCH = declare_score("answer_match", proportion=True, method=MATCH_METHOD)
ACCURACY = declare_score("execution_accuracy", proportion=True, method=METHOD)
VALIDITY = declare_score("query_validity", proportion=True)
RIGHT_ABSTENTION = declare_score("abstains_if_impossible", proportion=True)
WRONG_ABSTENTION = declare_score("abstains_if_possible", proportion=True, higher_is_better=False)
# These two have no direction, so a blocked response does not change them.
REFUSED = declare_score("query_refused", proportion=True, higher_is_better=None, prominence="detail")
SILENCE = declare_score("silence_is_right", proportion=True, higher_is_better=None, prominence="detail")


class QueryGrader(AnswerGrader):
    def finish(self, about: About, records: Sequence[Record], of_group: Sequence[Record]) -> Sequence[Record]:
        """Give the worst scores to a model that ran out of tokens while it thought. It did not choose to abstain."""
        return [
            replace(r, scores=score_unanswered(r.scores, self.declares)) if r.completion.starved else r for r in records
        ]


class TextToSql(TaskType):
    """The answer is a query, which is run. An empty response says that the question cannot be answered."""

    name = "text_to_sql"
    max_tokens = 1024
    declares = (INFORMATIVE, MATCH, ACCURACY, VALIDITY, RIGHT_ABSTENTION, WRONG_ABSTENTION, REFUSED, SILENCE)
    helm_score = ACCURACY.name
    default_metrics = (ACCURACY.name,)
    baseline, baseline_heading, baseline_description = "baseline/empty", "all empty", "always giving an empty response"
    accepts_empty = needs_files = True

    def __init__(self, database: Database | None = None) -> None:
        self.database = database  # only a grader's task has one

    def make_graders(self, benchmark: Benchmark, downloads: DownloadSettings) -> Sequence[Grader]:
        """Open the database with which the benchmark was loaded. A stored run knows where that was."""
        _, data = benchmark.recipe or ("", "")
        sha256 = benchmark.instances[0].metadata["database"]
        if data and Path(data).exists():
            path = EHRSQL().find_paths(Path(data))[-1]
        else:
            path = fetch_pinned(PIN, downloads) / "eicu.sqlite"
        if not path.is_file() or hash_file(path) != sha256:
            raise InputError(f"{data or path}: no longer holds the database of this benchmark. Put it back.")
        return [QueryGrader(TextToSql(Database(path)), benchmark.about)]

    def name_main_score(self, about: About) -> str:
        """Name none of our own, so that answer_match leads a sample that has no informative question."""
        return self.helm_score if about.protocol == "helm" else ""

    def parse_answer(self, instance: Instance, response: str) -> str | None:
        """Return the last query in a response, without the words and fences around it."""
        text = response[-MAX_RESPONSE:]
        for part in filter(None, (find_final_answer(text), text)):
            if (query := _find_query(part)) or _declines(part):
                return query or None
        return _read_like_helm(text) or None

    def score_answer(self, instance: Instance, response: str, answer: str | None) -> Mapping[str, float | None]:
        assert self.database
        helms_query = _read_like_helm(response[:MAX_RESPONSE])
        outcome = ours = self.database.compare(instance.reference, helms_query)
        if outcome.status == "invalid" and answer and answer != helms_query:
            ours = self.database.compare(instance.reference, answer)
        abstains = not answer and _declines(find_final_answer(response) or response)
        matches = ours.status == "valid" and ours.is_close
        # If the reference finds nothing although the question names values, HELM accepts no response at all.
        silence_is_right = not outcome.reference_has_rows and not instance.metadata["names_values"]
        is_right = outcome.is_equal if outcome.reference_has_rows else silence_is_right and not response.strip()
        is_impossible = instance.reference == IMPOSSIBLE
        return {
            INFORMATIVE.name: float(matches) if outcome.reference_is_informative else None,
            MATCH.name: float(abstains if is_impossible else matches),
            ACCURACY.name: float(is_right),
            VALIDITY.name: float(outcome.status == "valid"),
            RIGHT_ABSTENTION.name: float(abstains) if is_impossible else None,
            WRONG_ABSTENTION.name: None if is_impossible else float(abstains),
            REFUSED.name: float(ours.status == "refused"),
            SILENCE.name: float(silence_is_right),
        }

    def make_baseline_responses(self, instances: Sequence[Instance]) -> list[str]:
        return [""] * len(instances)

    def score_baseline_by(self, score: Score, records: Sequence[Record]) -> float | None:
        if score.name == ACCURACY.name:
            return fmean(get_score(record, SILENCE.name) for record in records)
        if score.name == MATCH.name:
            return fmean(record.scores[RIGHT_ABSTENTION.name] is not None for record in records)
        return 0.0 if score.name == INFORMATIVE.name else None

    def find_warnings(self, result: Result, records: Sequence[Record], is_trivial: bool) -> Iterator[Notice]:
        yield from super().find_warnings(result, records, is_trivial)
        if result.main.name == ACCURACY.name:
            yield make_warning("silence_scores", result.baseline_score or 0)
        else:
            informative = count_instances([record for record in records if record.scores[INFORMATIVE.name] is not None])
            text = (
                f"{INFORMATIVE.name} rests on {informative:,} of {count_instances(records):,} questions: those whose "
                "answer is not empty, 0 or NULL."
            )
            advice = "" if informative else f" So {MATCH.name} leads, which a query that finds nothing can earn."
            yield make_warning("benchmark_caveat", text=text + advice, is_severe=not informative)
        yield from warn_if_any("refused_queries", sum(r.scores[REFUSED.name] == 1 for r in records), result.n)


def _read_like_helm(response: str) -> str:
    tagged = SQL_TAGS.search(response)
    return re.sub(r"(?m)^sql\n", "", (tagged[1] if tagged else response).replace("`", "").strip())


def _find_query(text: str) -> str:
    """Return the last query in a text, or "". One in tags or a fence, or with a semicolon, is preferred."""
    marked = FENCE.findall("\n".join(SQL_TAGS.findall(text)) or text) or SQL_TAGS.findall(text)
    bare = [query.removesuffix(quote) for quote, query in BARE_QUERY.findall(text)]
    for queries in (marked, [query for query in bare if query.endswith(";")], bare, INLINE_QUERY.findall(text)):
        if found := [query.strip() for query in queries if re.search(r"(?i)\bselect\b", query)]:
            return str(found[-1])
    return ""


def _declines(text: str) -> bool:
    """Return whether a text that has no query is an empty string in some form, or says that there is no answer."""
    return bool(DECLINES.search(re.sub(r"(?i)(?:```|~~~)\w*|</?sql>", "", text)))


class EHRSQL(RecordScenario):
    """Write a SQL query on hospital records."""

    name = "ehr_sql"
    pin = PIN
    credit = (MEDHELM_CREDIT,)
    helm_cap = LEADERBOARD_CAP
    task_type = TextToSql()
    id_column = "id"
    fields = ("schema", "question")
    note = "question"
    answer = "query"
    strips_reference = False
    metadata_columns = ("names_values", "database")
    template = (
        "You are a highly skilled AI specializing in medical SQL queries. Given a database schema and a medical "
        "question, generate a valid SQL query that retrieves the required information from the database. Output only "
        "the SQL query without explanations.\n\nInput: A database schema followed by a natural language question.\n"
        "Output: A valid SQL query ending with ;. Only return SQL query, don't add additional text.\n\n"
        "If the question is unanswerable, return an empty string without additional text or comments.\n\n"
        "Medical Question + Schema: -- Database Schema:\n{schema}\n\n-- "
        + " " * 20
        + "Question:\n{question}\n\n\nSQL Query:"
    )

    def read_records(self, paths: Sequence[Path]) -> Iterator[dict[str, Any]]:
        *questions, definitions, database = paths
        lines = (line.strip() for line in read_text(definitions, MB)[0].split("\n"))
        shared = {"schema": "\n\n".join(CREATE_TABLE.findall("\n".join(lines))), "database": hash_file(database)}
        for item in (item for path in questions for item in read_json(path)):
            names_values = "yes" if item.get("value") else ""
            yield shared | {name: item[name] for name in ("id", "question", "query")} | {"names_values": names_values}
