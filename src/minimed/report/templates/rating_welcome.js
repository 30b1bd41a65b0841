// Fills in the rating page's first screen, which explains the task and asks who is rating.

const $ = (id) => document.getElementById(id);

// Strings are appended as text nodes, so nothing from a note, a model or a rater is ever parsed as HTML.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const describeAxis = (tag, axis) =>
  make(tag, {}, make("b", {}, axis.label), make("span", {}, axis.meaning && `: ${axis.meaning}`));

// On a long scale, neighbouring scores share a meaning, and are listed as a range.
function describeScale(grades) {
  return [...new Set(grades.map((grade) => grade.meaning))].map((meaning) => {
    const scores = grades.filter((grade) => grade.meaning === meaning).map((grade) => grade.score);
    const range = scores.length > 1 ? `${scores[0]} to ${scores.at(-1)}` : String(scores[0]);
    return make("li", {}, make("b", {}, range), ` ${meaning}`);
  });
}

function describeGuide(guide, number, all) {
  return make(
    "section",
    { className: "card" },
    make("h2", {}, all.length > 1 ? `Task ${number + 1} of ${all.length}` : "Your task"),
    make("p", { className: "task" }, guide.task),
    make("ul", {}, ...guide.axes.map((axis) => describeAxis("li", axis))),
    make("h2", {}, "What the scores mean"),
    make("ul", { className: "scale" }, ...describeScale(guide.grades)),
    guide.is_custom ? "If the task above gives a score a more exact meaning, follow the task." : "",
  );
}

function makeRaterRow(rater, onChosen) {
  function remove() {
    if (!confirm(`Delete ${rater.name}'s scores and comments on these responses? Saved files are kept.`)) return;
    removeRater(rater);
    showRaters(onChosen);
  }
  return make(
    "li",
    {},
    make("button", { onclick: () => onChosen(rater) }, `Continue as ${rater.name}`),
    make("span", { className: "quiet" }, `${countGraded(rater)} of ${items.length} graded`),
    make("button", { className: "link", onclick: remove, ariaLabel: `Delete ${rater.name}'s scores` }, "Delete"),
  );
}

function showRaters(onChosen) {
  const raters = listRaters();
  $("raters").replaceChildren(...raters.map((rater) => makeRaterRow(rater, onChosen)));
  $("returning").hidden = !raters.length;
  $("rater-label").textContent = raters.length ? "Someone else? Type your name" : "Type your name to begin";
}

function setUpWelcome(onChosen) {
  const distinct = new Map(Object.values(guides).map((guide) => [JSON.stringify(guide), guide]));
  $("guides").append(...[...distinct.values()].map(describeGuide));
  $("new-rater").addEventListener("submit", (event) => {
    event.preventDefault();
    const name = $("rater").value.normalize().replace(/\s+/g, " ").trim();
    const known = findRater(name);
    const question = `${name} has already started here. Is that you? If not, press Cancel and type a fuller name.`;
    if (known && !confirm(question)) return;
    $("rater").value = "";
    onChosen(known ?? { name });
  });
}
