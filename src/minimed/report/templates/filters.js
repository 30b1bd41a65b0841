// Defines the instance browser's filters and sort orders, and applies them.
// A response's `fraction` is its score rescaled from 0 (worst) to 1 (best).

const TASK_FILTERS = Object.assign({}, ...extensions.map((one) => one.filters));
// A state has a value for each control, and "" where nothing is chosen.
const CONTROLS = ["search", "model", "scenario", "label", "answer", ...Object.keys(TASK_FILTERS), "group", "metric", "show", "fallbacks", "sort"];
const lowest = (responses, key) => responses.reduce((a, b) => (key(b) < key(a) ? b : a));
const fractionOf = (response) => response.fraction ?? Infinity;
const negatedFractionOf = (response) => -(response.fraction ?? -Infinity);
const rankOf = (response, row, state = {}) => askExtensions("rank", response, row, state) ?? Infinity;
// A fallback (no response or no valid verdict) is not a real grade. A custom score is null where it does not apply.
const isGraded = (response) => !response.fallback && response.score !== null;
const listGroups = (row) => [...row.groups, ...row.slices];
const preferGraded = (responses) => (responses.some(isGraded) ? responses.filter(isGraded) : responses);

// Make the named score the one that is shown and sorted by. A scenario that lacks it keeps its main score.
function useMetric(name) {
  for (const scenario of scenarios) {
    const other = Object.hasOwn(scenario.metrics, name) && { metric: name, ...scenario.metrics[name] };
    Object.assign(scenario, other || scenario.main);
    for (const response of scenario.responses) {
      response.main ??= { score: response.score, fraction: response.fraction };
      const score = response.scores[name] ?? null;
      const fraction = score === null ? null : (score - other.worst) / (other.best - other.worst);
      Object.assign(response, other ? { score, fraction } : response.main);
    }
  }
}

// Return whether a response gives an answer that is not the label. One that cannot be read says nothing of the label.
function contradictsLabel(response, row) {
  if (row.label) return response.answer in row.scenario.classes && response.answer !== row.label;
  return askExtensions("contradictsLabel", response, row) ?? (response.scores.answer_match === 0 && !response.fallback);
}

// The options of the Show filter. Each has a title and a test of one response.
const SHOWS = {
  wrong: ["Wrong answers", (response, row) => row.scenario.binary && response.fraction === 0],
  unanimous: [
    "Every model disagrees with the label",
    (response, row) => row.responses.length > 1 && row.responses.every((one) => contradictsLabel(one, row)),
  ],
  ...Object.assign({}, ...extensions.map((one) => one.shows)),
  worst: ["Lowest quarter of the scale", (response, row) => !row.scenario.binary && (response.fraction ?? 1) <= 0.25],
  split: [
    "Models answer differently",
    (response, row) => row.responses.some((other) => other.answer !== response.answer),
  ],
  disagreement: ["Judges a point apart or more", (response) => response.judgeGap >= 1],
  details: ["A metric gave details", (response) => Boolean(response.details)],
  leak: ["Reference is in the prompt", (response) => response.leaked],
};

// The options of the Fallbacks filter, in the same form.
const FALLBACKS = {
  only: ["Only these", (response) => response.fallback],
  none: ["Left out", (response) => !response.fallback],
  answered: ["Left out if blocked, too long or rejected", (response) => !response.unanswered],
};

// Compare the worst of the responses with the best of its rivals.
function sortByGap(responses, rivals) {
  const behind = lowest(preferGraded(responses), fractionOf);
  const others = rivals.filter((response) => response !== behind);
  if (!others.length) return [Infinity, ""];
  const ahead = lowest(preferGraded(others), negatedFractionOf);
  const size = Math.abs(ahead.score - behind.score).toFixed(2);
  const reason = fractionOf(behind) < ahead.fraction && `${labels[behind.run]} is ${size} behind ${labels[ahead.run]}`;
  return [isGraded(behind) && isGraded(ahead) ? behind.fraction - ahead.fraction : Infinity, reason];
}

// The sort orders. Each has a title, and a function that returns a row's sort key and the reason to show for it.
const SORTS = {
  worst: [
    "Worst first, fallbacks last",
    (responses) => {
      const worst = lowest(preferGraded(responses), fractionOf);
      return [isGraded(worst) ? worst.fraction : Infinity, responses.length > 1 && `Lowest: ${labels[worst.run]}`];
    },
  ],
  best: [
    "Best first",
    (responses) => {
      const best = lowest(responses, negatedFractionOf);
      return [negatedFractionOf(best), responses.length > 1 && `Highest: ${labels[best.run]}`];
    },
  ],
  disagreement: [
    "Judges' disagreement",
    (responses) => {
      const { judgeGap = 0, run } = lowest(responses, (one) => -(one.judgeGap ?? 0));
      return [-judgeGap, judgeGap ? `Judges are ${judgeGap.toFixed(2)} apart on ${labels[run]}` : "No disagreement"];
    },
  ],
  gap: ["Gap between models, fallbacks last", (responses, row) => sortByGap(responses, row.responses)],
};
for (const [run, label] of labels.entries()) {
  const sort = (responses, row) => sortByGap(responses, row.responses.filter((response) => response.run === run));
  SORTS[`gap to ${label}`] = [`Gap to ${label}, fallbacks last`, sort];
}

// The scenario control offers single scenarios, whole leaderboards such as all of CLEAR's conditions, and categories.
const inScope = (scenario, name) => !name || [scenario.name, scenario.leaderboard, scenario.category].includes(name);

function listScenarioOptions() {
  const options = new Map(scenarios.filter((one) => one.category).map(({ category }) => [category, `All of ${category}`]));
  for (const scenario of scenarios) {
    if (scenario.leaderboard !== scenario.name) options.set(scenario.leaderboard, scenario.leaderboardTitle);
    options.set(scenario.name, scenario.title);
  }
  return scenarios.length > 1 ? [...options] : [];
}

// A task may have a title for a class whose name could be misread.
const nameClass = (name, scenario) => scenario.classTitles?.[name] ?? name;

// Return a class's name, with its option text if that is the same in every scenario in scope.
function describeClass(name, scope) {
  const words = distinct(
    scope.filter((scenario) => name in scenario.classes).map((scenario) => scenario.classes[name]),
  );
  if (!words.length) return "No answer";
  if (scope.some((scenario) => scenario.classTitles?.[name])) return nameClass(name, scope.find((one) => one.classTitles));
  return words.length === 1 && words[0] ? `${name}: ${words[0]}` : name;
}

// Return, for each dropdown, the title of its empty choice and the options that can change this scenario's list.
function listOptions(scenarioName) {
  useMetric("");
  const scope = scenarios.filter((scenario) => inScope(scenario, scenarioName));
  const rowsInScope = scope.flatMap((scenario) => scenario.rows);
  const some = (test) => rowsInScope.some((row) => row.responses.some((response) => test(response, row)));
  const [responses, runs] = [listResponses(scope), listRuns(scope)];
  const models = runs.length > 1 ? runs.map((run) => labels[run]) : [];
  const toOptions = (values, title = String) => values.map((value) => [value, title(value)]);
  const toClassOptions = (names) =>
    toOptions(names.length > 1 ? names.filter(Boolean).sort() : [], (name) => describeClass(name, scope));
  const groups = distinct(rowsInScope.flatMap(listGroups)).filter((name) =>
    rowsInScope.some((row) => !listGroups(row).includes(name)),
  );
  const ofTasks = Object.entries(TASK_FILTERS).map(([name, list]) => [name, ["All", toOptions(list(scope))]]);
  const metrics = distinct(scope.flatMap((one) => Object.keys(one.metrics).filter((name) => name !== one.main.metric)));
  const shows = Object.keys(SHOWS).filter((name) => some(SHOWS[name][1]));
  const fallbacks = some((response) => response.fallback) ? ["only", "none"] : [];
  if (some((response) => response.unanswered)) fallbacks.push("answered");
  const sorts = ["worst", "best"];
  if (some((response) => response.judgeGap)) sorts.push("disagreement");
  if (models.length) sorts.push("gap", ...models.map((label) => `gap to ${label}`));
  const isRanked = some((response) => rankOf(response) < Infinity);
  return {
    model: ["All", toOptions(models)],
    scenario: ["All", listScenarioOptions()],
    label: ["All", toClassOptions(distinct(rowsInScope.map((row) => row.label)))],
    answer: ["All", toClassOptions(distinct(responses.map((response) => response.answer)))],
    ...Object.fromEntries(ofTasks),
    group: ["All", toOptions(groups.sort())],
    metric: ["The main score", toOptions(metrics, titleOf)],
    show: ["All", toOptions(shows, (name) => SHOWS[name][0])],
    fallbacks: ["Included", toOptions(fallbacks, (name) => FALLBACKS[name][0])],
    sort: [isRanked ? "Worst errors first" : "Run order", toOptions(sorts, (name) => SORTS[name][0])],
  };
}

// Return the rows to list, sorted. A row is kept if at least one of its responses passes every filter.
function selectRows(state, terms) {
  const isFound = makeSearchTest(terms);
  const passes = (response, row) =>
    (!state.model || labels[response.run] === state.model) &&
    (!state.answer || response.answer === state.answer) &&
    extensions.every((one) => one.passes?.(response, row, state) ?? true) &&
    (!state.show || SHOWS[state.show][1](response, row)) &&
    (!state.fallbacks || FALLBACKS[state.fallbacks][1](response));
  const chosen = [];
  for (const row of rows) {
    if (!inScope(row.scenario, state.scenario) || (state.label && row.label !== state.label)) continue;
    if (state.group && !listGroups(row).includes(state.group)) continue;
    const responses = row.responses.filter((response) => passes(response, row));
    if (!responses.length || !isFound(row, responses)) continue;
    const [sortKey, sortReason] = state.sort ? SORTS[state.sort][1](responses, row) : [0, ""];
    chosen.push({ row, responses, sortKey, sortReason, rank: Math.min(...responses.map((one) => rankOf(one, row, state))) });
  }
  // A task's own rank breaks ties. If a field is chosen, it comes first.
  const compare = (a, b) => (a === b ? 0 : a - b);
  const isByRank = state.field && state.sort === "worst";
  return chosen.sort((a, b) => (isByRank && compare(a.rank, b.rank)) || compare(a.sortKey, b.sortKey) || compare(a.rank, b.rank));
}
