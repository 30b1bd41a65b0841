// Filters and draws the fields of an extraction. A response's `counts` and `extracted`, and a row's `expected`, follow
// the order of the scenario's `fields`. The counts are null if a field is unlabelled, and `extracted` is null if the
// response could not be read.
const OUTCOMES = ["correct", "incorrect", "missing", "spurious"]; // the order of a field's counts

const isUnreadable = (response) => response.extracted === null;

// Return whether a response has a count of this outcome in this field. Either may be "", which stands for any.
function hasOutcome(response, row, field, outcome) {
  const chosen = (response.counts ?? []).filter((counts, index) => counts && (!field || row.scenario.fields[index] === field));
  return chosen.some((counts) => !outcome || counts[OUTCOMES.indexOf(outcome)] > 0);
}

function drawValue(textIndex, terms) {
  if (textIndex === null) return [make("i", "quiet", "private")];
  return texts[textIndex] ? highlight(texts[textIndex], terms) : [make("i", "quiet", "absent")];
}

function drawExtracted(response, index, terms) {
  return isUnreadable(response) ? [make("i", "quiet", "no answer")] : drawValue(response.extracted[index], terms);
}

// Draw one model's value, with what is wrong with it. For a list, that names the items.
function drawValueCell(response, field, index, terms) {
  const errors = OUTCOMES.slice(1).map((outcome, position) => [outcome, response.counts[index]?.[position + 1]]);
  const [missing, spurious] = response.wrongItems[field] ?? [];
  const remarks = errors
    .filter(([, n]) => n)
    .map(([outcome, n]) => {
      const items = { missing, spurious }[outcome];
      if (items === undefined) return make("small", "", outcome);
      return make("small", "", items === null ? `${n} ${outcome}` : `${outcome}: ${texts[items]}`);
    });
  const isWrong = response.counts[index] && (remarks.length || isUnreadable(response));
  return make("td", isWrong ? "wrong" : "", drawExtracted(response, index, terms), remarks);
}

// Draw a table with a row for each field: the expected value, and then each model's.
function drawFields(row, responses, terms) {
  const lines = row.scenario.fields.map((field, index) =>
    make(
      "tr",
      "",
      make("th", "", field),
      make("td", "", responses[0].counts[index] ? drawValue(row.expected[index], terms) : make("i", "quiet", "not labelled")),
      responses.map((response) => drawValueCell(response, field, index, terms)),
    ),
  );
  const models = responses.map((response) => make("th", colourOf(response.run), labels[response.run]));
  const header = make("tr", "", make("th", "", "Field"), make("th", "", "Expected"), models);
  return make("div", "scroll", make("table", "values", make("thead", "", header), make("tbody", "", lines)));
}

// Return a closed instance's line on the chosen field, so that its errors can be read without opening each note.
function drawFieldSummary(row, responses, { field }, terms) {
  const index = row.scenario.fields?.indexOf(field) ?? -1;
  if (index < 0 || row.expected[index] === null) return null;
  const given = responses.flatMap((response) => [` · ${labels[response.run]}: `, ...drawExtracted(response, index, terms)]);
  return make("span", "why", "Expected: ", drawValue(row.expected[index], terms), given);
}

const countErrors = (response, index) => response.counts?.[index]?.slice(1).reduce((a, b) => a + b) ?? 0;
const isWrongIn = (index) => (response) => !isUnreadable(response) && countErrors(response, index) > 0;

// Say how many values the listed notes hold, since the table of fields counts each item of a list.
function describeCounts(chosen, { field, outcome }) {
  if (!outcome) return null;
  const counts = chosen.flatMap(({ row, responses }) =>
    responses.flatMap((response) => response.counts.filter((one, index) => one && (!field || row.scenario.fields[index] === field))),
  );
  const total = counts.reduce((sum, one) => sum + one[OUTCOMES.indexOf(outcome)], 0);
  return total > chosen.length ? `They hold ${pluralize(total, `${outcome} value`)}, since one note can have several.` : null;
}

const listFields = (scope) => distinct(scope.flatMap((scenario) => scenario.fields ?? []));

extensions.push({
  filters: { field: listFields, outcome: (scope) => (listFields(scope).length ? OUTCOMES : []) },
  passes: (response, row, { field, outcome }) => !(field || outcome) || hasOutcome(response, row, field, outcome),
  shows: {
    fields: ["A field is wrong", (response) => response.scores.all_fields === 0 && "counts" in response],
    unreadable: ["No JSON object could be read", isUnreadable],
  },
  rank: (response, row, { field, sort }) => (field && sort === "worst" ? -countErrors(response, row.scenario.fields.indexOf(field)) : null),
  contradictsLabel: (response, row) => row.scenario.fields?.some((_, index) => row.responses.every(isWrongIn(index))),
  describeList: describeCounts,
  listTexts: (row) => row.expected ?? [],
  drawBody: (row, responses, terms) => row.expected && drawFields(row, responses, terms),
  drawSummary: drawFieldSummary,
});
