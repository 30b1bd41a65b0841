// Tells deliberate clicks and key presses on the rating page from accidents, so that no score is set by mistake.

const DOUBLE_CLICK_MS = 500;
const DOUBLE_CLICK_PIXELS = 16;
const TYPING_MS = 1500;

// The first click may change the screen, and the next would then land on whatever has moved under the pointer.
// A double tap does not set `detail` in every browser, so its time and place are checked too.
function ignoreDoubleClicks() {
  let last = null;
  function check(event) {
    if (!event.detail) return; // made by a key or a script
    const isRepeat =
      last &&
      (event.detail === 2 || event.timeStamp - last.timeStamp < DOUBLE_CLICK_MS) &&
      Math.hypot(event.clientX - last.clientX, event.clientY - last.clientY) < DOUBLE_CLICK_PIXELS;
    if (isRepeat) {
      event.preventDefault();
      event.stopPropagation();
    } else {
      last = event.target.closest("button") ? event : null;
    }
  }
  addEventListener("click", check, { capture: true });
}

// Call `onKey` for each key that is meant as a shortcut, and `onLetter` for a letter. A digit among letters is a
// comment that missed its box.
function listenForShortcuts(onKey, onLetter) {
  let lastLetterAt = -Infinity;
  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
    if ($("grading").hidden || document.querySelector("dialog[open]")) return;
    if (event.target.matches("input, select, textarea")) return;
    if (event.key === "Enter" && event.target.matches("button")) return;
    if (event.key === "Enter") event.preventDefault(); // it would also press the button of a dialog that it opens
    if (/^\p{L}$/u.test(event.key)) {
      lastLetterAt = event.timeStamp;
      onLetter();
    } else if (event.timeStamp - lastLetterAt > TYPING_MS) {
      onKey(event.key);
    }
  });
}

// A list that keeps the focus after a choice by mouse would change its score when an arrow key is pressed to scroll.
function guardList(list, moveFocus) {
  let isByPointer = false;
  list.addEventListener("pointerdown", () => (isByPointer = true));
  list.addEventListener("blur", () => (isByPointer = false));
  list.addEventListener("change", () => isByPointer && moveFocus());
}
