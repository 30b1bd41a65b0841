"use strict";
const { labels, rows } = JSON.parse(document.getElementById("data").textContent);
const $ = (id) => document.getElementById(id);
const PAGE = 40;
const most = (row, key) => Math.max(...row.replies.map((reply) => reply[key]));
const least = (row, key) => Math.min(...row.replies.map((reply) => reply[key]));
const words = (name) => name.replaceAll("_", " ");

const filters = {
  all: () => true,
  worst: (row) => least(row, "share") <= 0.25,
  disagreement: (row) => most(row, "spread") >= 0.999,
  fallback: (row) => row.replies.some((reply) => reply.fallback || reply.status !== "ok"),
  leak: (row) => row.leaked,
};
const orders = {
  order: () => 0,
  lowest: (row) => least(row, "share"),
  highest: (row) => -most(row, "share"),
  disagreement: (row) => -most(row, "spread"),
  gap: (row) => least(row, "share") - most(row, "share"),
};

// Strings are appended as text nodes, so nothing from a note or a model is ever parsed as HTML.
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children.filter(Boolean));
  return element;
}

function text(value) {
  if (value === null) return make("p", "quiet", "Private, so left out.");
  return value.trim() ? make("pre", "", value) : make("p", "quiet", "Empty.");
}

function verdict({ judge, scores, invalid, reasons }) {
  const axes = Object.entries(scores).map(([axis, score]) =>
    make("div", "", make("b", "", `${axis} ${score} `), reasons[axis]));
  return make("div", "", make("h4", "quiet", judge), invalid && `Invalid: ${words(invalid)}`, ...axes);
}

function side(reply) {
  const scores = Object.entries(reply.scores).map(([name, value]) => `${name} ${value}`);
  scores.push(...Object.entries(reply.probabilities).map(([letter, value]) => `P(${letter}) ${value}`));
  if (reply.answer) scores.unshift(`read as ${reply.answer}`);
  const thinking = reply.thinking && make("details", "", make("summary", "", "Thinking"), text(reply.thinking));
  return make("div", `reply c${reply.run % 5}`, make("h4", "", labels[reply.run]), text(reply.text), thinking,
    make("p", "quiet", scores.join(" · ")), ...reply.verdicts.map(verdict));
}

function instance(row) {
  const tags = new Set(row.replies.map((reply) => reply.fallback || (reply.status === "ok" ? "" : reply.status)));
  tags.add(row.leaked ? "leak" : "").delete("");
  const summary = make("summary", "", make("span", "", row.id), make("span", "quiet", row.scenario),
    ...[...tags].map((tag) => make("span", "tag", words(tag))),
    ...row.replies.map((reply) => make("b", `score c${reply.run % 5}`, reply.score.toFixed(2))));
  const element = make("details", "instance", summary);
  // Built on opening, since notes can be long.
  element.addEventListener("toggle", () => {
    const source = make("div", "", make("h4", "", "Note"), text(row.note), make("h4", "", "Reference"), text(row.reference));
    element.append(make("div", "sides", source, ...row.replies.map(side)));
  }, { once: true });
  return element;
}

function haystack(row) {
  const said = row.replies.flatMap((reply) => [reply.text, ...reply.verdicts.flatMap((v) => Object.values(v.reasons))]);
  return (row.haystack ??= [row.id, row.note, row.reference, ...said].join("\n").toLowerCase());
}

let chosen = [];

function more() {
  const start = $("list").children.length;
  $("list").append(...chosen.slice(start, start + PAGE).map(instance));
  $("more").hidden = start + PAGE >= chosen.length;
}

function refresh() {
  const [query, scenario, key] = [$("search").value.toLowerCase(), $("scenario").value, orders[$("sort").value]];
  chosen = rows.filter(filters[$("filter").value])
    .filter((row) => (!scenario || row.scenario === scenario) && (!query || haystack(row).includes(query)))
    .sort((a, b) => key(a) - key(b));
  $("count").textContent = `${chosen.length} of ${rows.length} instances`;
  $("list").replaceChildren();
  more();
}

for (const name of new Set(rows.map((row) => row.scenario))) $("scenario").add(new Option(name, name));
for (const id of ["search", "scenario", "filter", "sort"]) $(id).addEventListener("input", refresh);
$("more").addEventListener("click", more);
refresh();
