// Marks a response's unsupported statements, and lists its findings beside it. They come sorted, the worst first.
// A finding's `rank` is an index in SEVERITIES. If the response `isOffline`, it is the probability of support instead.
// Its `span` counts code points, as Python does. A private response has no `findings`.
const SEVERITIES = ["major", "unchecked", "minor", "fine"];

const hasMajorError = (response) => response.scores.no_major_error === 0;

function shadeFinding(element, finding, response) {
  element.classList.add(response.isOffline ? "doubt" : SEVERITIES[finding.rank]);
  if (response.isOffline) element.style.setProperty("--doubt", `${Math.round(100 * (1 - finding.rank) ** 2)}%`);
  return element;
}

// Draw a finding, which opens to show the words that bear on it.
function drawFinding(finding, response, terms) {
  const quote = (title, index) =>
    make("blockquote", "", make("small", "quiet", title), texts[index] ? highlight(texts[index], terms) : "Nothing like it.");
  const evidence = [
    "passage" in finding &&
      quote(`The nearest passage of the ${finding.kind === "statement" ? "source" : "response"}`, finding.passage),
    "quote" in finding && quote("The judge's quotation", finding.quote),
  ].filter(Boolean);
  const line = [shadeFinding(make("b", "", finding.label), finding, response), " ", ...highlight(texts[finding.text], terms)];
  return evidence.length ? make("details", "finding", make("summary", "", line), evidence) : make("div", "finding", line);
}

// Draw the response. A click on a marked statement opens its finding, which is the one at the same index in `items`.
function drawMarkedText(response, items, terms) {
  const characters = [...texts[response.text]];
  const cut = (start, end) => highlight(characters.slice(start, end).join(""), terms);
  const marked = response.findings.filter((finding) => finding.span).sort((a, b) => a.span[0] - b.span[0]);
  const parts = marked.flatMap((finding, index) => {
    const statement = shadeFinding(make("span", "statement", cut(...finding.span)), finding, response);
    statement.title = finding.label;
    statement.addEventListener("click", () => {
      const chosen = items[response.findings.indexOf(finding)];
      for (const item of items) item.open = item === chosen;
      chosen.scrollIntoView({ block: "nearest" });
    });
    return [...cut(marked[index - 1]?.span[1] ?? 0, finding.span[0]), statement];
  });
  return make("pre", "", parts, cut(marked.at(-1)?.span[1] ?? 0));
}

function drawCheckedResponse(response, terms) {
  if (!response.findings) return null;
  const items = response.findings.map((finding) => drawFinding(finding, response, terms));
  const text = texts[response.text].trim() ? drawMarkedText(response, items, terms) : drawText(response.text);
  return make("div", "checked", make("div", "", text), make("div", "findings", items.length ? items : make("p", "quiet", "No error was found.")));
}

// Return a response's place in the list, the worst lowest. A private one has only its scores to go by.
function rankByErrors(response) {
  const { scores, findings = [] } = response;
  if (response.isOffline) return findings[0].rank;
  if (!("no_major_error" in scores)) return null;
  const majors = findings.filter((finding) => SEVERITIES[finding.rank] === "major").length;
  const errors = (scores.unsupported ?? 0) + (scores.omitted ?? 0);
  return -(majors + hasMajorError(response) + errors / (errors + 1));
}

// Return a closed instance's line on its worst finding.
function drawWorstFinding(row, responses, state, terms) {
  const [response] = responses
    .filter((one) => one.findings?.length && SEVERITIES[one.findings[0].rank] !== "fine")
    .sort((a, b) => a.findings[0].rank - b.findings[0].rank);
  if (!response) return null;
  const [finding] = response.findings;
  const label = shadeFinding(make("b", "", finding.label), finding, response);
  return make("span", "why worst", `${labels[response.run]} `, label, " ", highlight(texts[finding.text], terms));
}

extensions.push({
  shows: {
    major: ["A major error, or something unchecked", hasMajorError],
    unsupported: ["An unsupported statement", (response) => response.scores.unsupported > 0],
    omitted: ["An omitted fact", (response) => response.scores.omitted > 0],
  },
  listTexts: (row) => row.responses.flatMap((response) => response.findings ?? []).map((finding) => finding.text),
  rank: rankByErrors,
  drawResponse: drawCheckedResponse,
  drawSummary: drawWorstFinding,
});
