// Reads the report's data, and defines the helpers that the other scripts share.
// `texts` holds each text once. The other data refer to a text by its index, or by null if it is private.
const readList = (name) => JSON.parse(document.getElementById(`data-${name}`).textContent);
const [labels, texts, scenarios, rows] = ["labels", "texts", "scenarios", "rows"].map(readList);
const titles = new Map(readList("titles"));
for (const row of rows) row.scenario = scenarios[row.scenario];
for (const scenario of scenarios) {
  scenario.rows = rows.filter((row) => row.scenario === scenario);
  scenario.responses = scenario.rows.flatMap((row) => row.responses);
}

// A task's script adds an object to this list. Its members are:
//   filters      by a control's name, a function that lists its options for some scenarios
//   passes       (response, row, state) says whether a response passes those filters
//   shows        further options of the Show filter
//   listTexts    (row) gives the indexes of further texts to search
//   drawBody     (row, responses, terms) draws the top of an opened instance, in place of its reference
//   drawResponse (response, terms) draws a response in place of its plain text
//   rank         (response, row, state) gives its place in the list if no order is chosen, the worst lowest, or else null
//   drawSummary  (row, responses, state, terms) draws a further part of its line in the list
//   contradictsLabel (response, row) says whether it disputes a label that every other response disputes too
//   describeList (rows, state) gives a further sentence on the listed rows
const extensions = [];
// Return the first answer other than null that one of the extensions' members of this name gives.
const askExtensions = (name, ...values) => extensions.map((one) => one[name]?.(...values) ?? null).find((one) => one !== null);

const $ = (id) => document.getElementById(id);
const humanize = (name) => name.replaceAll("_", " ");
const titleOf = (name) => titles.get(name) ?? name; // of a score or a judge
const colourOf = (run) => `c${run % 10}`;
const distinct = (values) => [...new Set(values)];
const pluralize = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

// Return the indexes in `texts` of the judges' explanations and the metrics' details.
const listExplanations = (response) => [
  ...(response.verdicts ?? []).flatMap((verdict) => Object.values(verdict.reasons)),
  ...Object.values(response.details ?? {}),
];
const listResponses = (scope) => scope.flatMap((scenario) => scenario.responses);
const listRuns = (scope) => distinct(listResponses(scope).map((response) => response.run)).sort((a, b) => a - b);

// Strings are appended as text nodes, so nothing from a note or a model is ever parsed as HTML.
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children.flat().filter(Boolean));
  return element;
}
