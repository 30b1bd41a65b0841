"""Print what `minimed list` shows: the benchmarks with what each needs, the models and the metrics, or stored runs."""

from collections.abc import Sequence

from minimed import registry
from minimed.cli.output.terminal import print_line
from minimed.engine.metric_selection import list_metric_names
from minimed.formatting import format_mean
from minimed.render.terminal import print_tables, print_text
from minimed.results.listing import ListedRun
from minimed.scenarios.medhelm import BENCHMARKS, CATEGORIES, needs_jury
from minimed.scenarios.yaml_scenario import YamlScenario
from minimed.tables import Column, Table
from minimed.types import MEDHELM


def show_listing() -> None:
    featured = registry.list_featured_names()
    others = [name for name in registry.list_names() if name not in BENCHMARKS]
    for category, names in (CATEGORIES | ({"Not in MedHELM": others} if others else {})).items():
        rows = [[f"{name} *" if name in featured else name, _describe(name), _list_needs(name)] for name in names]
        print_tables(Table(category, [Column("Scenario"), Column("Task"), Column("Needs")], rows))
        print_text("")
    print_text(
        "A scenario that needs data takes yours as --data, and the others are downloaded. One that needs a jury takes "
        f"--judge or --jury. `{MEDHELM}` means each of the {len(BENCHMARKS)} that can run."
    )
    arguments = [scenario.arguments_help for scenario in registry.list_classes().values() if scenario.arguments_help]
    print_text(" ".join(["* One of the five main scenarios.", *arguments]))
    print_text("\nModels: openai/NAME (any compatible server), azure/NAME, anthropic/NAME, hf/NAME, FILE.py.")
    baselines = dict.fromkeys(task.baseline for task in registry.list_task_types().values())
    print_text(f"Baselines, as models: {', '.join(baselines)}.")
    print_text(f"Metrics: {', '.join(list_metric_names())}, FILE.py.")


def show_runs(runs: Sequence[ListedRun]) -> None:
    """Print each run under its folder, which is never shortened, so that it can be pasted."""
    for run in runs:
        what, score = f"{len(run.scenarios)} scenarios", "" if run.complete else "incomplete"
        if len(run.scenarios) == 1:
            what = run.scenarios[0]
            score = score or "".join(f"{one.metric} {format_mean(one.mean)}" for one in run.scores)
        lines = [run.folder, "  ".join(["", run.date[:16].replace("T", " "), what, run.model, score]).rstrip()]
        if run.settings:
            lines.append("".join(f"  {key}: {value}" for key, value in run.settings.items()))
        print_line("\n".join(lines))
    if not runs:
        print_text("This folder holds no finished runs.")


def _describe(name: str) -> str:
    if scenario := registry.list_classes().get(name):
        return (scenario.__doc__ or "").split("\n")[0]
    return YamlScenario(registry.list_yaml_files()[name]).spec.description or ""


def _list_needs(name: str) -> str:
    lacks_reference = getattr(registry.list_classes().get(name), "answer", None) == ""
    needs = {"data": name not in registry.list_pins(), "jury": needs_jury(name) or lacks_reference}
    return ", ".join(need for need, is_needed in needs.items() if is_needed) or "nothing"
