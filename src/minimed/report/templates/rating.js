// Runs the rating page: shows one response at a time, takes its scores, and moves between responses and screens.

const MAX_BUTTONS = 11; // a longer scale gets a drop-down list
let rater = null;
let at = 0; // the index of the response on screen
let marked = -1; // the index of the axis that the next digit scores, or -1 if there is none
let isReviewing = false; // whether this response was already graded when the rater came to it
let lastPane = $("source");
let hasUnsavedWork = false;

const readCurrent = () => readRating(rater, at);
const setStatus = (text) => ($("status").textContent = text);
const takesDigits = () => getGuide(at).grades.at(-1).score < 10;
const focusText = () => lastPane.focus({ preventScroll: true }); // so that arrow keys and Space scroll

function updateCurrent(changes) {
  updateRating(rater, at, changes);
  hasUnsavedWork = true;
}

function showScreen(id) {
  for (const screen of ["welcome", "grading"]) $(screen).hidden = screen !== id;
  scrollTo(0, 0);
}

function showWelcome() {
  showRaters(signIn);
  $("sign-in").hidden = Boolean(rater);
  $("back").hidden = !rater;
  showScreen("welcome");
}

function signIn(chosen, place = listUngraded(chosen)[0] ?? 0) {
  rater = chosen;
  $("name").textContent = rater.name;
  showScreen("grading");
  showResponse(place);
}

function signOut() {
  rater = null;
  writeTabState(null);
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  showWelcome();
}

// These are plain buttons, because arrow keys change a radio button.
function makeGradeButtons(number, grades) {
  const buttons = grades.map(({ score, meaning }) => {
    function choose(event) {
      setScore(number, score);
      if (event.detail) focusText();
    }
    return make("button", { value: score, onclick: choose }, make("b", {}, score), " ", make("small", {}, meaning));
  });
  return make("div", { className: "grades" }, ...buttons);
}

function makeGradeList(number, grades, label) {
  const options = grades.map(({ score, meaning }) => make("option", { value: score }, `${score}: ${meaning}`));
  const prompt = make("option", { value: "", disabled: true }, "Choose");
  const list = make("select", { ariaLabel: label }, prompt, ...options);
  list.addEventListener("change", () => setScore(number, Number(list.value)));
  guardList(list, focusText);
  return list;
}

function makeAxisRow(axis, number) {
  const { grades } = getGuide(at);
  const control =
    grades.length > MAX_BUTTONS ? makeGradeList(number, grades, axis.label) : makeGradeButtons(number, grades);
  return make("div", { className: "axis", role: "group", ariaLabel: axis.label }, describeAxis("p", axis), control);
}

function showResponse(place) {
  at = place;
  writeTabState({ name: rater.name, at });
  const [item, guide, rating] = [items[at], getGuide(at), readCurrent()];
  $("place").textContent = `Response ${at + 1} of ${items.length}`;
  $("task").textContent = guide.task;
  $("meanings").replaceChildren(...guide.axes.map((axis) => describeAxis("li", axis)));
  $("note").textContent = item.note.trim();
  $("reply").textContent = item.reply.trim() || "(The model gave no response. Choose the lowest scores.)";
  $("reference").textContent = item.reference.trim();
  $("comparison").hidden = !item.reference.trim();
  $("axes").replaceChildren(...guide.axes.map(makeAxisRow));
  $("comment").value = rating.comment;
  $("previous").disabled = at === 0;
  $("digits").hidden = !takesDigits();
  marked = rating.scores.indexOf(null);
  isReviewing = isGraded(rating);
  showScores();
  for (const box of document.querySelectorAll("#reading, #brief, .pane")) box.scrollTop = 0;
  showScrollHints();
  focusText();
}

function showScores() {
  const rating = readCurrent();
  [...$("axes").children].forEach((row, number) => {
    const score = String(rating.scores[number] ?? "");
    row.classList.toggle("marked", number === marked && takesDigits());
    for (const button of row.querySelectorAll("button")) button.setAttribute("aria-pressed", button.value === score);
    for (const list of row.querySelectorAll("select")) list.value = score;
  });
  const graded = countGraded(rater);
  $("jump").textContent = `${graded} of ${items.length} graded ▾`;
  $("skip").disabled = isGraded(rating);
  $("next").textContent = isGraded(rating) && findNext() === undefined ? "Save file" : "Next";
  setStatus(graded === items.length ? "All are graded. Now save the file." : "");
}

// Phones and Macs hide scroll bars, so a box with more below says so.
function showScrollHints() {
  for (const pane of document.querySelectorAll(".pane")) {
    pane.classList.toggle("has-more", pane.scrollHeight - pane.scrollTop - pane.clientHeight > 24);
  }
  $("flip").textContent = isResponseBelow() ? "Go to the response ↓" : "Back to the note ↑";
}

// On a narrow screen the response lies under the note, which may be long.
function isResponseBelow() {
  const reading = $("reading");
  const canScroll = reading.scrollHeight - reading.scrollTop - reading.clientHeight > 1;
  return canScroll && $("answer").getBoundingClientRect().top > reading.getBoundingClientRect().top + 40;
}

function flipTexts() {
  const pane = isResponseBelow() ? $("answer") : $("source");
  pane.scrollIntoView();
  pane.focus({ preventScroll: true });
}

function setScore(number, score) {
  const { scores } = readCurrent();
  scores[number] = score;
  updateCurrent({ scores });
  marked = scores.indexOf(null);
  showScores();
}

// Return the next response that needs scores, going round to those that were skipped. A review goes in plain order.
function findNext() {
  if (isReviewing && at + 1 < items.length) return at + 1;
  const others = listUngraded(rater).filter((place) => place !== at);
  return others.find((place) => place > at) ?? others[0];
}

function moveOn() {
  const place = findNext();
  const hasWrapped = place < at;
  showResponse(place);
  if (hasWrapped) setStatus("You left this one for later.");
}

function goToNext() {
  const missing = readCurrent().scores.indexOf(null);
  if (missing >= 0) {
    setStatus(`Score ${getGuide(at).axes[missing].label} first, or skip for now.`);
    $("axes").children[missing].scrollIntoView({ block: "nearest" });
  } else if (findNext() === undefined) {
    saveFile();
  } else {
    moveOn();
  }
}

function skipResponse() {
  updateCurrent({ skipped: true });
  if (findNext() === undefined) setStatus("This is the only one left.");
  else moveOn();
}

function handleShortcut(key) {
  const { axes, grades } = getGuide(at);
  if (key === "Enter") return goToNext();
  if (!takesDigits()) return;
  if (key === "Backspace") {
    marked = marked < 0 ? axes.length - 1 : Math.max(0, marked - 1);
    showScores();
  } else if (grades.some((grade) => String(grade.score) === key)) {
    if (marked < 0) return setStatus("All lines are scored. Click to change one.");
    setScore(marked, Number(key));
  }
  if (key === "Backspace" || /^\d$/.test(key)) $("axes").children[marked]?.scrollIntoView({ block: "nearest" });
}

function makeJumpButton(place) {
  const rating = readRating(rater, place);
  const isBegun = rating.skipped || rating.scores.some((score) => score !== null);
  const [className, mark] = isGraded(rating) ? ["graded", " ✓"] : isBegun ? ["unfinished", " ?"] : ["", ""];
  function jump() {
    $("overview").close();
    showResponse(place);
  }
  const ariaLabel = `Response ${place + 1}, ${className || "not graded"}`;
  return make("button", { className, ariaLabel, ariaCurrent: String(place === at), onclick: jump }, place + 1 + mark);
}

function showOverview() {
  $("numbers").replaceChildren(...[...items.keys()].map(makeJumpButton));
  $("overview").showModal();
  $("numbers").children[at].focus();
}

function saveFile() {
  downloadCsv(rater);
  hasUnsavedWork = false;
  const graded = countGraded(rater);
  const isComplete = graded === items.length;
  $("saved-title").textContent = isComplete ? "Your file is complete" : "Your file is not complete yet";
  $("incomplete").textContent =
    `You have graded ${graded} of ${items.length}. Please grade the rest, including any that you skipped, ` +
    "and save again. Leaving out the hard ones would skew the results.";
  $("incomplete").hidden = isComplete;
  $("send").hidden = !isComplete;
  $("file-name").textContent = makeFileName(rater);
  $("saved").showModal();
}

// Another tab has changed the stored ratings. This tab keeps its own rater and place.
function showStoredChanges() {
  if (!rater) return showRaters(signIn);
  if (!findRater(rater.name)) return signOut();
  const rating = readCurrent();
  if (rating.scores[marked] !== null) marked = rating.scores.indexOf(null);
  if ($("comment").value !== rating.comment) $("comment").value = rating.comment;
  showScores();
}

$("change").addEventListener("click", signOut);
$("help").addEventListener("click", showWelcome);
$("back").addEventListener("click", () => signIn(rater, at));
$("jump").addEventListener("click", showOverview);
$("save").addEventListener("click", saveFile);
$("previous").addEventListener("click", () => showResponse(at - 1));
$("flip").addEventListener("click", flipTexts);
$("skip").addEventListener("click", skipResponse);
$("next").addEventListener("click", goToNext);
$("comment").addEventListener("input", () => updateCurrent({ comment: $("comment").value }));
for (const pane of [$("source"), $("answer")]) pane.addEventListener("focus", () => (lastPane = pane));
for (const dialog of document.querySelectorAll("dialog")) dialog.addEventListener("close", focusText);
addEventListener("scroll", showScrollHints, { capture: true });
addEventListener("resize", showScrollHints);
addEventListener("storage", showStoredChanges);
addEventListener("beforeunload", (event) => {
  if (unstored.size && hasUnsavedWork) event.preventDefault();
});
ignoreDoubleClicks();
listenForShortcuts(handleShortcut);
setUpWelcome(signIn);

const tabState = readTabState();
if (tabState && findRater(tabState.name)) signIn(findRater(tabState.name), tabState.at);
else showWelcome();
