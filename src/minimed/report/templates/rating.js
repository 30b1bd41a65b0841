// Runs the rating page: shows one response at a time, takes its scores, and moves between responses and screens.

const MAX_BUTTONS = 11; // a longer scale gets a drop-down list
let rater = null;
let at = 0; // the index of the response on screen
let lastDigits = null; // the scores before the latest run of digits, and when it ended
let isReviewing = false; // whether this response was already graded when the rater came to it
let lastPane = $("source");

const readCurrent = () => readRating(rater, at);
const findMarked = () => readCurrent().scores.indexOf(null); // the axis that the next digit scores, or -1
const hasUnsavedWork = () => readLastSave(rater)?.work !== describeWork(rater);
const setStatus = (text) => ($("status").textContent = text);
const takesDigits = () => getGuide(at).grades.at(-1).score < 10;
const focusText = () => lastPane.focus({ preventScroll: true }); // so that arrow keys and Space scroll

function updateCurrent(changes) {
  updateRating(rater, at, changes);
  lastDigits = null;
  showScores();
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
  rater = startRater(chosen.name);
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
      setScore(number, readCurrent().scores[number] === score ? null : score);
      if (event.detail) focusText();
    }
    return make("button", { value: score, onclick: choose }, make("b", {}, score), " ", make("small", {}, meaning));
  });
  return make("div", { className: "grades" }, ...buttons);
}

function makeGradeList(number, grades, label) {
  const options = grades.map(({ score, meaning }) => make("option", { value: score }, `${score}: ${meaning}`));
  const prompt = make("option", { value: "" }, "No score");
  const list = make("select", { ariaLabel: label }, prompt, ...options);
  list.addEventListener("change", () => setScore(number, list.value ? Number(list.value) : null));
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
  const isSameTask = getGuide(place).task === getGuide(at).task;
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
  lastDigits = null;
  isReviewing = isGraded(rating);
  showScores();
  for (const box of document.querySelectorAll("#reading, #brief, .pane")) box.scrollTop = 0;
  // On a narrow screen the task lies above the note, and is worth its room only when it changes.
  if (isSameTask) $("reading").scrollTop = $("source").offsetTop - $("brief").offsetTop;
  showScrollHints();
  focusText();
}

function showScores() {
  const rating = readCurrent();
  [...$("axes").children].forEach((row, number) => {
    const score = String(rating.scores[number] ?? "");
    row.classList.toggle("marked", number === findMarked() && takesDigits());
    for (const button of row.querySelectorAll("button")) button.setAttribute("aria-pressed", button.value === score);
    for (const list of row.querySelectorAll("select")) list.value = score;
  });
  const graded = countGraded(rater);
  $("jump").textContent = `${graded} of ${items.length} graded ▾`;
  $("skip").disabled = isGraded(rating);
  $("next").textContent = isGraded(rating) && findNext() === undefined ? "Save file" : "Next";
  setStatus(graded === items.length && hasUnsavedWork() ? "All are graded. Now save the file." : "");
  $("last-save").textContent = describeLastSave();
  $("last-save").classList.toggle("outdated", Boolean(readLastSave(rater)) && hasUnsavedWork());
}

function describeLastSave() {
  const lastSave = readLastSave(rater);
  if (!lastSave) return "Not saved yet";
  const clock = new Date(lastSave.time).toLocaleTimeString([], { timeStyle: "short" });
  return hasUnsavedWork() ? "Changed since you saved" : `Saved at ${clock}`;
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
  const missing = findMarked();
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
  if (key === "Enter") return goToNext();
  if (!takesDigits()) return;
  if (key === "Backspace") clearLastScore();
  else if (getGuide(at).grades.some((grade) => String(grade.score) === key)) typeScore(Number(key));
  else return;
  $("axes").children[findMarked()]?.scrollIntoView({ block: "nearest" });
}

function clearLastScore() {
  const number = readCurrent().scores.findLastIndex((score) => score !== null);
  if (number < 0) return;
  setScore(number, null);
  setStatus(`${getGuide(at).axes[number].label} has no score now.`);
}

const hasJustTypedDigits = () => lastDigits && performance.now() - lastDigits.time < TYPING_MS;

function typeScore(score) {
  if (findMarked() < 0) return setStatus("All lines are scored. Backspace clears the last one.");
  const { scores } = hasJustTypedDigits() ? lastDigits : readCurrent();
  setScore(findMarked(), score);
  lastDigits = { scores, time: performance.now() };
}

// Digits that letters follow, as in "2 mg", were the start of a comment.
function undoStrayDigits() {
  if (hasJustTypedDigits()) updateCurrent({ scores: lastDigits.scores });
  setStatus("To comment, click in the box. Digits beside letters set no score.");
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

// A dialog gives the focus back as it closes. On the button that opened it, Enter would open it again.
function openDialog(id) {
  focusText();
  $(id).showModal();
}

function showOverview() {
  $("numbers").replaceChildren(...[...items.keys()].map(makeJumpButton));
  openDialog("overview");
  $("numbers").children[at].focus();
}

function saveFile() {
  $("file-name").textContent = downloadCsv(rater);
  showScores();
  const graded = countGraded(rater);
  const isComplete = graded === items.length;
  $("saved-title").textContent = isComplete ? "Your file is complete" : "Your file is not complete yet";
  $("incomplete").textContent =
    `You have graded ${graded} of ${items.length}. Please grade the rest, including any that you skipped, ` +
    "and save again. Leaving out the hard ones would skew the results.";
  $("incomplete").hidden = isComplete;
  $("send").hidden = !isComplete;
  openDialog("saved");
}

// Another tab has changed the stored ratings. This tab keeps its own rater and place.
function showStoredChanges() {
  if (!rater) return showRaters(signIn);
  if (!readValue(makeRaterKey(rater.name))) return signOut();
  const rating = readCurrent();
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
addEventListener("scroll", showScrollHints, { capture: true });
addEventListener("resize", showScrollHints);
addEventListener("storage", showStoredChanges);
addEventListener("beforeunload", (event) => {
  if (unstored.size && (!rater || hasUnsavedWork())) event.preventDefault();
});
ignoreDoubleClicks();
listenForShortcuts(handleShortcut, undoStrayDigits);
setUpWelcome(signIn);

const tabState = readTabState();
if (tabState && findRater(tabState.name)) signIn(findRater(tabState.name), tabState.at);
else showWelcome();
