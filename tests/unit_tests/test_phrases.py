"""Which spellings of a phrase `contains` and `not_contains` find."""

import pytest
from kit import PLANNING

import minimed

# Each phrase, with the responses that have it and those that do not.
SPELLINGS = {
    "80 mg": (
        [
            *("Give 80mg.", "an 80-mg tablet", "80\u00a0mg", "80\u202fmg", "80\u2011mg", "80\u200bmg", "80&nbsp;mg"),
            *("**80** mg", "__80__ _mg_", "<b>80</b> mg", r"$80\,\text{mg}$", "80.0 MG", "2*80 mg", "\uff18\uff10mg"),
        ],
        ["180 mg", "0.80 mg", ".80mg", "1,080 mg", "80.5 mg", "800mg", "80 mcg", "8 0 mg", "80.000 mg", "**1**80 mg"],
    ),
    "80mg": (["80 mg", "80\nmg"], ["180 mg", "80 mgx"]),
    "2000 IU": (["2,000 IU", "2\u202f000 IU"], ["12,000 IU", "2 000 IU"]),
    "2,000 IU": (["2000IU"], ["20,000 IU"]),
    "500 mg": (["take 2 500 mg tablets"], ["1,500 mg", "0,500 mg"]),
    "0.25 mg": ([".25 mg", "(0.250mg)"], ["10.25 mg", "25 mg", "0.255 mg"]),
    "2.0 mg": (["2.0mg"], ["2 mg"]),
    "2 mg": (["2mg"], ["\u00bd mg", "(.2 mg)"]),
    "5-10 mg/kg": (["5\u201310mg / kg", "5 - 10 mg/kg"], ["510 mg/kg", "15-10 mg/kg"]),
    "SpO2 <92%": (["SpO\u2082 < 92 %"], ["SpO2 >92%"]),
    "digoxin 250": (["**Digoxin**: 250mcg", "| digoxin | 250 |", "digoxin - 250"], ["digoxin 2500", "digoxin -250"]),
    "B12": (["B-12", "b 12"], ["B: 12", "B120"]),
    "E11": (["E11."], ["E11.0"]),
    "stage 3": (["stage-3"], ["stage 3b", "stage 3.5"]),
    "mcg": (["25mcg"], ["McGill"]),
    "ST": (["ST-elevation"], ["the 1st dose"]),
    "beta-blocker": (["beta blocker", "betablocker", "beta\u2010blocker"], ["beta agonist blocker"]),
    "nonsteroidal": (["non-steroidal", "non\u00adsteroidal"], ["steroidal"]),
    "a febrile": (["a *febrile* child"], ["afebrile"]),
    "right leg": (["_right_ leg", "right-leg"], ["- turn right\n- leg raises", "* turn right\n* leg raises"]),
    "HLA-B*57": (["**HLA-B*57**"], ["HLA-B*58"]),
}


@pytest.mark.parametrize("phrase", SPELLINGS)
def test_a_phrase_is_found_however_it_is_typeset_and_nowhere_else(phrase):
    having, lacking = SPELLINGS[phrase]
    responses, notes = [*having, *lacking], [str(n) for n in range(len(having) + len(lacking))]
    tests = {check: {"notes": notes, "expect": {check: phrase}} for check in ("contains", "not_contains")}
    result = minimed.run_tests({"scenario": PLANNING, "tests": tests}, lambda p: responses[int(p.split("<")[1][:-1])])
    assert [[failure.response for failure in test.failures] for test in result.models[0].tests] == [lacking, having]
