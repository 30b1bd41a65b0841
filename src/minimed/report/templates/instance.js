// Draws one instance: its line in the list and, once it is opened, its prompt and responses.
const highlightStored = (textIndex, terms) => highlight(texts[textIndex], terms);

function drawText(textIndex, terms) {
  if (textIndex === null) return make("p", "quiet", "Private, so left out.");
  return texts[textIndex].trim() ? make("pre", "", highlightStored(textIndex, terms)) : make("p", "quiet", "Empty.");
}

const noteOf = (response) => texts[response.prompt[1]] ?? "";
const hasSamePrompt = (a, b) => a.prompt.every((textIndex, index) => textIndex === b.prompt[index]);

// Draw the prompt that `response` answers. A line in the note marks where it was truncated for each of the others.
function drawPrompt(response, others, terms) {
  if (response.prompt[1] === null) return drawText(null);
  const [before, note, after] = response.prompt.map((textIndex) => texts[textIndex]);
  const cut = others.filter((other) => noteOf(other).length < note.length && note.startsWith(noteOf(other)));
  const parts = [];
  let start = 0;
  for (const end of distinct(cut.map((other) => noteOf(other).length)).sort((a, b) => a - b)) {
    const who = cut.filter((other) => noteOf(other).length === end).map((other) => labels[other.run]);
    parts.push(...highlight(note.slice(start, end), terms), make("span", "cut", `Not seen by ${who.join(", ")}:`));
    start = end;
  }
  parts.push(...highlight(note.slice(start), terms));
  const asked = terms.filter((term) => term.test(texts[response.question]));
  const frame = (text) => make("span", "template", highlight(text, asked));
  return make("pre", "prompt", frame(before), make("span", "note", parts), frame(after));
}

function drawVerdict({ judge, scores, invalid, reasons }, terms) {
  const drawReason = (axis) => Number.isInteger(reasons[axis]) && highlightStored(reasons[axis], terms);
  const axes = Object.keys(scores).map((axis) => make("div", "", make("b", "", `${axis} ${scores[axis]} `), drawReason(axis)));
  return make("div", "", make("h4", "quiet", titleOf(judge)), invalid && `Invalid: ${humanize(invalid)}`, axes);
}

function drawResponse(response, shownResponse, terms) {
  const folded = (title, content) => make("details", "", make("summary", "", title), content);
  const figures = [
    response.answer && `Read as ${describeClass(response.answer, [response.row.scenario])}`,
    ...Object.entries(response.scores).map(([name, value]) => `${titleOf(name)} ${value ?? "does not apply"}`),
    ...Object.entries(response.probabilities ?? {}).map(([letter, value]) => `P(${letter}) ${value}`),
  ];
  const hasOtherPrompt = !hasSamePrompt(response, shownResponse);
  let warning = hasOtherPrompt && "It saw another prompt than the one above.";
  if (response.cutAt) warning = `It saw only the first ${pluralize(response.cutAt, "character")} of the note.`;
  return make(
    "div",
    `reply ${colourOf(response.run)}`,
    make("h4", "", labels[response.run]),
    make("div", "", askExtensions("drawResponse", response, terms) ?? drawText(response.text, terms)),
    make(
      "div",
      "",
      warning && make("p", "notice", warning),
      hasOtherPrompt && folded("The prompt as it saw it", drawPrompt(response, [], terms)),
      (response.decided ?? []).map(([place, textIndex]) => folded(`Decided by ${place}`, drawText(textIndex, terms))),
      response.fallback && make("p", "notice", `A fallback, so the score is no grade: ${humanize(response.fallback)}.`),
      Object.entries(response.details ?? {}).map(([metric, textIndex]) =>
        make("p", "details", make("b", "", `${metric}: `), highlightStored(textIndex, terms)),
      ),
      "thinking" in response && folded("Thinking", drawText(response.thinking, [])),
      make("p", "quiet", figures.filter(Boolean).flatMap((one, index) => [index > 0 && " · ", make("span", "figure", one)])),
      (response.verdicts ?? []).map((verdict) => drawVerdict(verdict, terms)),
    ),
  );
}

// Draw an opened instance. It has a chosen model's prompt, or else the one with the longest note.
function drawBody(row, model, terms) {
  const responses = row.responses.map((response) => ({ ...response, row }));
  const chosen = responses.find((response) => labels[response.run] === model);
  const shownResponse = chosen ?? lowest(responses, (response) => -noteOf(response).length);
  const whose = responses.every((response) => hasSamePrompt(response, shownResponse))
    ? ""
    : `, as ${labels[shownResponse.run]} saw it`;
  const ofTasks = extensions.map((one) => one.drawBody?.(row, responses, terms)).filter(Boolean);
  const hasReferenceText = !ofTasks.length && !row.lacksReference && !(row.label && row.reference === null);
  const source = make(
    "div",
    "source",
    make("div", "", make("h4", "", `Prompt${whose}`), drawPrompt(shownResponse, responses, terms)),
    hasReferenceText && make("div", "", make("h4", "", "Reference"), drawText(row.reference, terms)),
  );
  const sides = make("div", "sides", responses.map((response) => drawResponse(response, shownResponse, terms)));
  const label = row.label && make("h4", "", `The label is ${describeClass(row.label, [row.scenario])}`);
  return make("div", responses.length > 1 ? "" : "alone", source, make("div", "", ofTasks, label, make("div", "scroll", sides)));
}

function drawScore(row, run) {
  const response = row.responses.find((one) => one.run === run);
  if (!response) return Object.assign(make("span", "score quiet", "–"), { title: `Not in the run of ${labels[run]}` });
  if (response.score === null) {
    return Object.assign(make("span", "score quiet", "n/a"), { title: `${titleOf(row.scenario.metric)} does not apply` });
  }
  const isWrong = row.scenario.binary && !response.fraction;
  const answer = response.answer in row.scenario.classes ? response.answer : "";
  const figure = row.scenario.binary ? `${isWrong ? "✗" : "✓"} ${nameClass(answer, row.scenario)}` : response.score.toFixed(2);
  // "format" marks a right answer that was scored as wrong because of its form.
  const problem = response.fallback ?? (isWrong && answer && answer === row.label && "format");
  const cell = make("b", "score", figure, problem && make("small", "", humanize(problem)));
  if (row.scenario.hasRange) cell.style.setProperty("--good", `${Math.round(100 * Math.max(0, response.fraction))}%`);
  return Object.assign(cell, {
    title: `${labels[run]}: ${titleOf(row.scenario.metric)} ${response.scores[row.scenario.metric] ?? ""}`,
  });
}

// Return an excerpt around the first search match, since a closed instance shows no text.
function drawExcerpt(row, responses, terms) {
  const reasons = responses.flatMap(listExplanations);
  const textIndexes = [
    ...responses.map((response) => response.prompt[1]),
    row.reference,
    ...responses.map((response) => response.text),
    ...reasons,
  ];
  for (const text of distinct(textIndexes).map((textIndex) => texts[textIndex] ?? "")) {
    const index = terms.map((term) => text.search(term)).find((found) => found >= 0);
    if (index !== undefined)
      return make("span", "why quiet", highlight(`…${text.slice(Math.max(0, index - 40), index + 70)}…`, terms));
  }
  return null;
}

// Return the start of the worst response. One that is hardly more than a letter follows the start of its note.
function drawStart(row, responses) {
  const response = lowest(responses, fractionOf);
  if (response.text === null) return null;
  const drawStartOf = (title, text) => make("span", "start", make("span", "quiet", title), text.slice(0, 300));
  const text = texts[response.text].trim();
  return [
    text.length < 40 && drawStartOf("Note: ", noteOf(response)),
    drawStartOf(`${row.responses.length > 1 ? labels[response.run] : "Response"}: `, text || "(empty)"),
  ];
}

function drawLine({ row, responses, sortReason }, { state, runs, terms, isMixed }) {
  const matching = row.responses.filter((response) => !state.model || labels[response.run] === state.model);
  const name = make(
    "span",
    "name",
    make("span", "id", highlight(row.id, terms)),
    isMixed && make("span", "quiet", row.scenario.title),
    row.label && make("span", "quiet", `label: ${nameClass(row.label, row.scenario)}`),
    row.groups.map((group) => make("span", "quiet", group)),
    // A leak is a reference that stands in its own prompt.
    matching.some((response) => response.leaked) && make("span", "tag", "leak"),
    sortReason && make("span", "why", sortReason),
    extensions.map((one) => one.drawSummary?.(row, matching, state, terms)),
    (terms.length > 0 && drawExcerpt(row, matching, terms)) || drawStart(row, responses),
  );
  const scores = runs.map((run) => drawScore(row, run));
  return make("summary", "line", name, make("span", "scores", scores));
}
