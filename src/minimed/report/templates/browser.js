// Draws the instance browser's controls and list, and handles their events.
// All state is kept in the address, as #anchor?model=…&open=…, and the page is drawn from that.
const PAGE = 40;
const optionsByScenario = new Map();
let view = { query: null };
let isTyping = false;

function readAddress() {
  const [anchor, ...query] = location.hash.slice(1).split("?");
  return { anchor, parameters: new URLSearchParams(query.join("?")) };
}

function go(anchor, parameters, how = "pushState") {
  const hash = `#${anchor}${parameters.size ? `?${parameters}` : ""}`;
  if (hash !== location.hash) history[how]({}, "", hash);
  showView();
  draw();
}

// Return the anchor of the view that holds the list.
const getListAnchor = () => (readAddress().anchor === "all" ? "all" : "instances");

function getOptions(scenario) {
  if (!optionsByScenario.has(scenario)) optionsByScenario.set(scenario, listOptions(scenario));
  return optionsByScenario.get(scenario);
}

// Set the controls from the address, and return their state. A value that a control does not offer is ignored.
function drawControls(parameters) {
  const asked = (name) => parameters.get(name) ?? "";
  const valid = (name, options) => (options.some(([value]) => value === asked(name)) ? asked(name) : "");
  const state = { search: asked("search") };
  if ($("search").value !== state.search) $("search").value = state.search;
  for (const [name, [emptyLabel, options]] of Object.entries(getOptions(valid("scenario", listScenarioOptions())))) {
    state[name] = valid(name, options);
    $(name).replaceChildren(new Option(emptyLabel, ""), ...options.map(([value, title]) => new Option(title, value)));
    $(name).value = state[name];
    $(name).parentElement.hidden = !options.length;
  }
  return state;
}

function drawList(parameters) {
  const state = drawControls(parameters);
  useMetric(state.metric);
  const terms = parseTerms(state.search);
  const scope = scenarios.filter((scenario) => inScope(scenario, state.scenario));
  const runs = listRuns(scope);
  const metrics = distinct(scope.map((scenario) => titleOf(scenario.metric)));
  $("instances").style.setProperty("--runs", runs.length);
  const title = `Instance, and each model's score${metrics.length > 2 ? "" : ` (${metrics.join(", ")})`}`;
  const names = runs.map((run) => make("b", colourOf(run), labels[run]));
  $("columns").replaceChildren(make("span", "quiet", title), make("span", "scores", names));
  $("ungrouped").hidden = !parameters.has("group") || scope.some((scenario) => scenario.hasGroups);
  overflows.disconnect();
  $("list").replaceChildren();
  document.querySelector(".share span").replaceChildren(); // the link that it shows is out of date
  addScrollHints(document);
  return { state, terms, runs, isMixed: scope.length > 1, chosen: selectRows(state, terms) };
}

function showUpTo(count) {
  const { state, chosen } = view;
  const added = chosen.slice($("list").children.length, count);
  $("list").append(...added.map((found) => make("details", "instance", drawLine(found, view))));
  const shown = $("list").children.length;
  const applied = CONTROLS.filter((name) => state[name]).map(
    (name) => `${name}: ${name === "search" ? state.search : $(name).selectedOptions[0].text}`,
  );
  $("count").textContent =
    `${chosen.length.toLocaleString("en")} of ${pluralize(rows.length, "instance")}` +
    `${applied.length ? ` (${applied.join("; ")})` : ""}${shown < chosen.length ? `, the first ${shown} shown` : ""}. ` +
    (askExtensions("describeList", chosen, state) ?? "");
  $("clear").hidden = !applied.length;
  $("more").hidden = shown >= chosen.length;
}

function draw() {
  const { parameters } = readAddress();
  const query = JSON.stringify(CONTROLS.map((name) => parameters.get(name)));
  if (query !== view.query) view = { query, ...drawList(parameters) };
  const keys = new Set(parameters.getAll("open"));
  $("unknown").hidden = [...keys].every((key) => view.chosen.some(({ row }) => row.key === key));
  const last = view.chosen.findLastIndex(({ row }) => keys.has(row.key));
  showUpTo(PAGE * Math.max(1, Math.ceil((last + 1) / PAGE)));
  [...$("list").children].forEach((element, index) => {
    const { row } = view.chosen[index];
    element.open = keys.has(row.key);
    if (element.open && element.children.length === 1) {
      // built on opening, since notes can be long
      element.append(drawBody(row, view.state.model, view.terms));
      element.lastChild.append(drawCopyButton("Copy a link to this instance", () => [row.key]));
      addScrollHints(element);
      const note = element.querySelector(".source .note");
      if (note) note.parentElement.scrollTop = note.offsetTop - 8; // past the instructions
    }
  });
}

// Draw a button that copies the address with the current filters, and with the instances that `listKeys` returns open.
function drawCopyButton(title, listKeys) {
  const [button, result] = [make("button", "", title), make("span", "quiet")];
  result.role = "status";
  button.addEventListener("click", async () => {
    const { parameters } = readAddress();
    parameters.delete("open");
    for (const key of listKeys()) parameters.append("open", key);
    const link = new URL(`#instances?${parameters}`, location.href);
    try {
      await navigator.clipboard.writeText(link.href);
      const ending = make("code", "", link.hash);
      result.replaceChildren("Copied. In another copy of this file, add this to the end of the address: ", ending);
    } catch {
      result.replaceChildren("Copy this: ", make("code", "", link.href)); // the browser withholds the clipboard
    }
  });
  return make("p", "share", button, result);
}

// Scroll to the section that the address names. In the list, that is the instance that was opened last.
function scrollToTarget() {
  const { anchor, parameters } = readAddress();
  const key = parameters.getAll("open").at(-1);
  const instance = $("list").children[view.chosen.findIndex(({ row }) => row.key === key)];
  scrollToElement((anchor === getListAnchor() && instance) || $(anchor));
}

for (const name of CONTROLS.filter((name) => !$(name))) {
  const select = Object.assign(make("select", ""), { id: name, autocomplete: "off" });
  document.querySelector(".controls").append(make("label", "", name[0].toUpperCase() + name.slice(1), select));
}
$("columns").before(drawCopyButton("Copy a link to this list", () => readAddress().parameters.getAll("open")));

for (const name of CONTROLS) {
  $(name).addEventListener("input", () => {
    const chosen = CONTROLS.map((control) => [control, $(control).value]).filter(([, value]) => value);
    // Typing a search adds one history entry, not one for each keystroke.
    go(getListAnchor(), new URLSearchParams(chosen), name === "search" && isTyping ? "replaceState" : "pushState");
    isTyping = name === "search";
  });
}
$("search").addEventListener("change", () => (isTyping = false));

$("list").addEventListener("click", (event) => {
  const element = event.target.closest(".instance > summary")?.parentElement;
  if (!element) return;
  event.preventDefault();
  const [{ parameters }, { row }] = [readAddress(), view.chosen[[...$("list").children].indexOf(element)]];
  if (element.open) parameters.delete("open", row.key);
  else parameters.append("open", row.key);
  isTyping = false;
  go(getListAnchor(), parameters, element.open ? "replaceState" : "pushState");
});

$("more").addEventListener("click", () => {
  const shown = $("list").children.length;
  showUpTo(shown + PAGE);
  $("list").children[shown].firstChild.focus();
});

// A link to a section keeps the filters. A link with a query replaces them.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const [anchor, query] = link.getAttribute("href").slice(1).split("?");
  isTyping = false;
  go(anchor, query === undefined ? readAddress().parameters : new URLSearchParams(query));
  $(anchor).tabIndex = -1;
  $(anchor).focus({ preventScroll: true });
  scrollToElement($(anchor));
});

function handleNavigation() {
  isTyping = false;
  showView();
  draw();
  if (history.state) return; // this history entry was seen before, so the browser restores its scroll position
  history.replaceState({}, "");
  scrollToTarget();
}
addEventListener("popstate", handleNavigation);
handleNavigation();
