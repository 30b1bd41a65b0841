"""Print what `minimed list` shows: the benchmarks by category with what each needs, and the models and metrics."""

from minimed import registry
from minimed.engine.metric_selection import list_metric_names
from minimed.render.terminal import print_tables, print_text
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


def _describe(name: str) -> str:
    if scenario := registry.list_classes().get(name):
        return (scenario.__doc__ or "").split("\n")[0]
    return YamlScenario(registry.list_yaml_files()[name]).spec.description or ""


def _list_needs(name: str) -> str:
    lacks_reference = getattr(registry.list_classes().get(name), "answer", None) == ""
    needs = {"data": name not in registry.list_pins(), "jury": needs_jury(name) or lacks_reference}
    return ", ".join(need for need, is_needed in needs.items() if is_needed) or "nothing"
