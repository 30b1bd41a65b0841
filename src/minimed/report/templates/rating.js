// Runs the rating page: shows one response at a time, keeps the scores in the browser, and saves them as CSV.
"use strict";
const {
  axes,
  scale: [low, high],
  guides,
  items,
  key,
} = JSON.parse(document.getElementById("data").textContent);
const $ = (id) => document.getElementById(id);
const STORE = `minimed ratings ${key}`;

// Only scores and the rater's name are stored, and no text of a note.
const fresh = () => ({ at: 0, rater: "", scores: items.map(() => axes.map(() => null)) });
let state = fresh();
let marked = 0; // the index of the rubric axis that the next digit key scores

function withStore(action) {
  try {
    action(localStorage);
  } catch {
    $("storage-warning").hidden = false;
  }
}
const recall = () =>
  withStore((store) => {
    state = JSON.parse(store.getItem(STORE)) ?? state;
  });
const remember = () => withStore((store) => store.setItem(STORE, JSON.stringify(state)));
const isGraded = (scores) => !scores.includes(null);

// Strings are appended as text nodes, so nothing from a note or a model is ever parsed as HTML.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function axisRow(axis, number) {
  const grades = make("div", { className: "grades", role: "radiogroup", ariaLabel: axis });
  for (let grade = low; grade <= high; grade++) {
    const input = make("input", { type: "radio", name: axis, value: grade, onchange: () => score(number, grade) });
    const end = { [low]: "worst", [high]: "best" }[grade] ?? "";
    grades.append(make("label", {}, input, String(grade), make("small", {}, end)));
  }
  const words = make("div", {}, make("b", {}, axis), make("span", { className: "quiet" }));
  const row = make("div", { className: "axis" }, words, grades);
  row.addEventListener("focusin", () => {
    marked = number;
    showScores();
  });
  return row;
}
const rows = axes.map(axisRow);

function showScores() {
  const scores = state.scores[state.at];
  rows.forEach((row, number) => {
    row.classList.toggle("marked", number === marked);
    row.querySelectorAll("input").forEach((input, index) => {
      input.checked = scores[number] === low + index;
    });
  });
  const graded = state.scores.filter(isGraded).length;
  $("status").textContent =
    graded < items.length ? `${graded} of ${items.length} graded` : "All graded. Now save the file.";
  $("next").textContent = graded < items.length || state.at < items.length - 1 ? "Next" : "Save file";
}

function show(at) {
  const item = items[(state.at = at)];
  const guide = guides[item.scenario];
  $("place").textContent = `Reply ${at + 1} of ${items.length}: grade this`;
  $("note").textContent = item.note;
  $("more").hidden = $("note").scrollHeight <= $("note").clientHeight;
  $("reference").textContent = item.reference;
  $("reply").textContent = item.reply.trim() || "(No reply was given. Choose the worst scores.)";
  $("task").textContent = guide.task;
  $("previous").disabled = at === 0;
  $("rater").value = state.rater;
  rows.forEach((row, number) => {
    row.querySelector(".quiet").textContent = guide.meanings[axes[number]] ?? "";
  });
  marked = Math.max(0, state.scores[at].indexOf(null));
  showScores();
}

function go(at) {
  show(at);
  remember();
  $("note").scrollTop = 0;
  $("reply").focus({ preventScroll: true });
  scrollTo(0, 0);
}

function score(number, grade) {
  state.scores[state.at][number] = grade;
  marked = (number + 1) % axes.length;
  remember();
  showScores();
}

// A response cannot be skipped: leaving out the hard ones would bias the sample.
function next() {
  const lacking = axes.filter((_, number) => state.scores[state.at][number] === null);
  if (lacking.length) $("status").textContent = `Score ${lacking.join(" and ")} first.`;
  else if (state.at < items.length - 1) go(state.at + 1);
  else save();
}

const cell = (value) =>
  `"${String(value ?? "")
    .replace(/^[=+@-]/, "'$&")
    .replaceAll('"', '""')}"`;

function save() {
  if (!state.rater.trim()) {
    $("rater").setCustomValidity("Type your name or initials, then save again.");
    $("rater").reportValidity();
    return;
  }
  const lines = items.map((item, at) => {
    const scores = isGraded(state.scores[at]) ? state.scores[at] : axes.map(() => null);
    return [item.id, item.scenario, item.run, state.rater.trim(), ...scores];
  });
  const text = [["id", "scenario", "run", "rater", ...axes], ...lines]
    .map((line) => line.map(cell).join(","))
    .join("\r\n");
  // Without a byte order mark, Excel reads UTF-8 as Windows-1252.
  const href = URL.createObjectURL(new Blob([`\ufeff${text}\r\n`], { type: "text/csv" }));
  make("a", { href, download: "ratings.csv" }).click();
  $("status").textContent =
    `Saved ratings.csv, with ${state.scores.filter(isGraded).length} of ${items.length} graded.`;
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const [pressed, target] = [event.key.toLowerCase(), event.target];
  if (target === $("rater")) {
    if (pressed === "enter") $("reply").focus();
  } else if (/^\d$/.test(pressed) && high < 10 && Number(pressed) >= low && Number(pressed) <= high) {
    score(marked, Number(pressed));
  } else if (pressed === "n" || (pressed === "enter" && target.tagName !== "BUTTON")) {
    next();
  } else if (pressed === "p" && state.at) {
    go(state.at - 1);
  }
});
$("rater").addEventListener("input", () => {
  $("rater").setCustomValidity("");
  state.rater = $("rater").value;
  remember();
});
$("previous").addEventListener("click", () => go(state.at - 1));
$("next").addEventListener("click", next);
$("save").addEventListener("click", save);
$("clear").addEventListener("click", () => {
  if (!confirm("Forget every score on this page? Save the file first if you need them.")) return;
  state = fresh();
  go(0);
});
// The page may be open in two tabs, and the idle one must not write old scores back.
addEventListener("storage", () => {
  recall();
  show(state.at);
});

$("axes").append(...rows);
$("digits").hidden = high > 9;
recall();
show(state.at);
