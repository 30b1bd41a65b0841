// Defines the instance browser's filters and sort orders, and applies them.
// A response's `share` is its score rescaled from 0 (worst) to 1 (best).

// A state has a value for each control, and "" where nothing is chosen.
const CONTROLS = ["search", "model", "scenario", "label", "answer", "group", "show", "fallbacks", "sort"];
const lowest = (replies, key) => replies.reduce((a, b) => (key(b) < key(a) ? b : a));
const shareOf = (reply) => reply.share ?? Infinity;
const negatedShareOf = (reply) => -(reply.share ?? -Infinity);
// A fallback (no response or no valid verdict) is not a real grade. A custom score is null where it does not apply.
const isGraded = (reply) => !reply.fallback && reply.score !== null;
const graded = (replies) => replies.filter(isGraded);

// The options of the Show filter. Each has a title and a test of one response.
const SHOWS = {
  wrong: ["Wrong answers", (reply, row) => row.scenario.binary && reply.share === 0],
  worst: ["Lowest quarter of the scale", (reply, row) => !row.scenario.binary && (reply.share ?? 1) <= 0.25],
  split: ["Models answer differently", (reply, row) => row.replies.some((other) => other.answer !== reply.answer)],
  disagreement: ["Judges a point apart or more", (reply) => reply.spread >= 1],
  details: ["A metric gave details", (reply) => Boolean(reply.details)],
  leak: ["Reference is in the prompt", (reply) => reply.leaked],
};

// The sort orders. Each has a title, and a function that returns a row's sort key and the reason to show for it.
const SORTS = {
  worst: ["Worst first, fallbacks last", (replies) => {
    const reply = lowest(graded(replies).length ? graded(replies) : replies, shareOf);
    return [isGraded(reply) ? reply.share : Infinity, replies.length > 1 && `Lowest: ${labels[reply.run]}`];
  }],
  best: ["Best first", (replies) => {
    const reply = lowest(replies, negatedShareOf);
    return [negatedShareOf(reply), replies.length > 1 && `Highest: ${labels[reply.run]}`];
  }],
  disagreement: ["Judges' disagreement", (replies) => {
    const { spread = 0, run } = lowest(replies, (one) => -(one.spread ?? 0));
    return [-spread, spread ? `Judges are ${spread.toFixed(2)} apart on ${labels[run]}` : "No disagreement"];
  }],
  gap: ["Gap between models, fallbacks last", (replies, row) => {
    const [ours, all] = graded(replies).length && graded(row.replies).length > 1
      ? [graded(replies), graded(row.replies)] : [replies, row.replies];
    const [behind, ahead] = [lowest(ours, shareOf), lowest(all, negatedShareOf)];
    const size = Math.abs(ahead.score - behind.score).toFixed(2);
    const place = !isGraded(behind) || all.length < 2 ? Infinity : behind.share - ahead.share;
    return [place, shareOf(behind) < ahead.share && `${labels[behind.run]} is ${size} behind ${labels[ahead.run]}`];
  }],
};

const inScope = (scenario, name) => !name || scenario.name === name || scenario.board === name;

function scenarioOptions() {
  const options = new Map();
  for (const scenario of scenarios) {
    if (scenarios.filter((other) => other.board === scenario.board).length > 1) options.set(scenario.board, scenario.board);
    options.set(scenario.name, scenario.title);
  }
  return scenarios.length > 1 ? [...options] : [];
}

// Return a class's name, with its option text if that is the same in every scenario in scope.
function classInWords(name, scope) {
  const words = distinct(scope.filter((scenario) => name in scenario.classes).map((scenario) => scenario.classes[name]));
  if (!words.length) return "No answer";
  return words.length === 1 && words[0] ? `${name}: ${words[0]}` : name;
}

// Return, for each dropdown, the title of its empty choice and the options that can change this scenario's list.
function optionsFor(scenarioName) {
  const scope = scenarios.filter((scenario) => inScope(scenario, scenarioName));
  const own = scope.flatMap((scenario) => scenario.rows);
  const some = (test) => own.some((row) => row.replies.some((reply) => test(reply, row)));
  const choice = (values, title) => (distinct(values).length > 1 ? distinct(values).filter(Boolean).sort() : [])
    .map((value) => [value, title(value)]);
  const [replies, runs] = [scope.flatMap(repliesIn), runsIn(scope)];
  const groups = distinct(own.flatMap((row) => row.groups)).filter((name) => own.some((row) => !row.groups.includes(name)));
  const sorts = { worst: true, best: true, disagreement: some((reply) => reply.spread), gap: runs.length > 1 };
  const titled = (table, applies) => Object.entries(table).filter(applies).map(([name, [title]]) => [name, title]);
  return {
    model: ["All", runs.length > 1 ? runs.map((run) => [labels[run], labels[run]]) : []],
    scenario: ["All", scenarioOptions()],
    label: ["All", choice(own.map((row) => row.label), (name) => classInWords(name, scope))],
    answer: ["All", choice(replies.map((reply) => reply.answer), (name) => classInWords(name, scope))],
    group: ["All", groups.sort().map((name) => [name, name])],
    show: ["All", titled(SHOWS, ([, [, test]]) => some(test))],
    fallbacks: ["Included", some((reply) => reply.fallback) ? [["only", "Only these"], ["none", "Left out"]] : []],
    sort: ["Run order", titled(SORTS, ([name]) => sorts[name])],
  };
}

// Return the rows to list, sorted. A row is kept if at least one of its responses passes every filter.
function chosenBy(state, terms) {
  const isFound = searcher(terms);
  const passes = (reply, row) => (!state.model || labels[reply.run] === state.model)
    && (!state.answer || reply.answer === state.answer)
    && (!state.show || SHOWS[state.show][1](reply, row))
    && (!state.fallbacks || Boolean(reply.fallback) === (state.fallbacks === "only"));
  const chosen = [];
  for (const row of rows) {
    if (!inScope(row.scenario, state.scenario) || (state.label && row.label !== state.label)) continue;
    if (state.group && !row.groups.includes(state.group)) continue;
    const replies = row.replies.filter((reply) => passes(reply, row));
    if (!replies.length || !isFound(row, replies)) continue;
    const [place, why] = state.sort ? SORTS[state.sort][1](replies, row) : [0, ""];
    chosen.push({ row, place, why });
  }
  return chosen.sort((a, b) => (a.place === b.place ? 0 : a.place - b.place));
}
