// Draws one instance: its line in the list and, once it is opened, its prompt and responses.
const lit = (place, terms) => highlighted(texts[place], terms);

function box(place, terms) {
  if (place === null) return make("p", "quiet", "Private, so left out.");
  return texts[place].trim() ? make("pre", "", lit(place, terms)) : make("p", "quiet", "Empty.");
}

const noteOf = (reply) => texts[reply.prompt[1]] ?? "";
const hasSamePrompt = (a, b) => a.prompt.every((place, at) => place === b.prompt[at]);

// Draw the prompt that `reply` answers. A line in the note marks where it was truncated for each of the others.
function promptBox(reply, others, terms) {
  if (reply.prompt[1] === null) return box(null);
  const [before, note, after] = reply.prompt.map((place) => texts[place]);
  const cut = others.filter((other) => noteOf(other).length < note.length && note.startsWith(noteOf(other)));
  const parts = [];
  let start = 0;
  for (const end of distinct(cut.map((other) => noteOf(other).length)).sort((a, b) => a - b)) {
    const who = cut.filter((other) => noteOf(other).length === end).map((other) => labels[other.run]);
    parts.push(...highlighted(note.slice(start, end), terms), make("span", "cut", `Not seen by ${who.join(", ")}:`));
    start = end;
  }
  parts.push(...highlighted(note.slice(start), terms));
  const asked = terms.filter((term) => term.test(texts[reply.question]));
  const frame = (text) => make("span", "template", highlighted(text, asked));
  return make("pre", "prompt", frame(before), parts, frame(after));
}

function verdictOf({ judge, scores, invalid, reasons }, terms) {
  const axes = Object.entries(scores).map(([axis, score]) =>
    make("div", "", make("b", "", `${axis} ${score} `), Number.isInteger(reasons[axis]) && lit(reasons[axis], terms)));
  return make("div", "", make("h4", "quiet", judge), invalid && `Invalid: ${inWords(invalid)}`, axes);
}

function replyOf(reply, lead, terms) {
  const folded = (title, content) => make("details", "", make("summary", "", title), content);
  const figures = [
    reply.answer && `Read as ${classInWords(reply.answer, [reply.row.scenario])}`,
    ...Object.entries(reply.scores).map(([name, value]) => `${name} ${value ?? "does not apply"}`),
    ...Object.entries(reply.probabilities ?? {}).map(([letter, value]) => `P(${letter}) ${value}`),
  ];
  const isApart = !hasSamePrompt(reply, lead);
  let warning = isApart && "It saw another prompt than the one above.";
  if (reply.cutAt) warning = `It saw only the first ${counted(reply.cutAt, "character")} of the note.`;
  return make("div", `reply ${colourOf(reply.run)}`,
    make("h4", "", labels[reply.run]),
    make("div", "", box(reply.text, terms)),
    make("div", "",
      warning && make("p", "notice", warning),
      isApart && folded("The prompt as it saw it", promptBox(reply, [], terms)),
      reply.fallback && make("p", "notice", `A fallback, so the score is no grade: ${inWords(reply.fallback)}.`),
      Object.entries(reply.details ?? {}).map(([metric, place]) =>
        make("p", "details", make("b", "", `${metric}: `), lit(place, terms))),
      reply.thinking && folded("Thinking", make("pre", "", reply.thinking)),
      make("p", "quiet", figures.filter(Boolean).join(" · ")),
      (reply.verdicts ?? []).map((verdict) => verdictOf(verdict, terms))));
}

// Draw an opened instance. A chosen model comes first, with its prompt. Otherwise the longest note is shown.
function bodyOf(row, model, terms) {
  const replies = row.replies.map((reply) => ({ ...reply, row }));
  const chosen = replies.find((reply) => labels[reply.run] === model);
  const lead = chosen ?? lowest(replies, (reply) => -noteOf(reply).length);
  const whose = replies.every((reply) => hasSamePrompt(reply, lead)) ? "" : `, as ${labels[lead.run]} saw it`;
  const isLettered = row.label && row.reference === null;
  const source = make("div", "source",
    make("div", "", make("h4", "", `Prompt${whose}`), promptBox(lead, replies, terms)),
    !isLettered && make("div", "", make("h4", "", "Reference"), box(row.reference, terms)));
  const ordered = chosen ? [chosen, ...replies.filter((reply) => reply !== chosen)] : replies;
  return make("div", "", source,
    row.label && make("h4", "", `Label ${classInWords(row.label, [row.scenario])}`),
    make("div", "scroll", make("div", "sides", ordered.map((reply) => replyOf(reply, lead, terms)))));
}

function scoreOf(row, run) {
  const reply = row.replies.find((one) => one.run === run);
  if (!reply) return Object.assign(make("span", "score quiet", "–"), { title: `Not in the run of ${labels[run]}` });
  if (reply.score === null) {
    return Object.assign(make("span", "score quiet", "n/a"), { title: `${row.scenario.metric} does not apply` });
  }
  const isWrong = row.scenario.binary && !reply.share;
  const answer = reply.answer in row.scenario.classes ? reply.answer : "";
  const figure = row.scenario.binary ? `${isWrong ? "✗" : "✓"} ${answer}` : reply.score.toFixed(2);
  const fault = reply.fallback ?? (isWrong && answer && answer === row.label && "format");
  const cell = make("b", `score ${colourOf(run)}${isWrong ? " wrong" : ""}`, figure, fault && make("small", "", inWords(fault)));
  return Object.assign(cell, { title: `${labels[run]}: ${row.scenario.metric} ${reply.scores[row.scenario.metric] ?? ""}` });
}

// Return an excerpt around the first search match, since a closed instance shows no text.
function excerptOf(row, replies, terms) {
  const reasons = replies.flatMap(reasonsOf);
  const places = [...replies.map((reply) => reply.prompt[1]), row.reference, ...replies.map((reply) => reply.text), ...reasons];
  for (const text of distinct(places).map((place) => texts[place] ?? "")) {
    const at = terms.map((term) => text.search(term)).find((found) => found >= 0);
    if (at !== undefined) return make("span", "why quiet", highlighted(`…${text.slice(Math.max(0, at - 40), at + 70)}…`, terms));
  }
  return null;
}

function lineOf({ row, why }, { state: { model }, runs, terms, isMixed }) {
  const own = row.replies.filter((reply) => !model || labels[reply.run] === model);
  const name = make("span", "name",
    make("span", "id", highlighted(row.id, terms)),
    isMixed && make("span", "quiet", highlighted(row.scenario.title, terms)),
    row.label && make("span", "quiet", `label ${row.label}`),
    row.groups.map((group) => make("span", "quiet", group)),
    own.some((reply) => reply.leaked) && make("span", "tag", "leak"),
    why && make("span", "why", why),
    terms.length > 0 && excerptOf(row, own, terms));
  return make("summary", "line", name, make("span", "scores", runs.map((run) => scoreOf(row, run))));
}
