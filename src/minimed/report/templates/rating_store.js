// Reads the rating page's data, and keeps each rater's scores and comments in the browser. No note is stored.
// Each rating has a key of its own, so that one tab never writes over what another tab has stored.
"use strict";
const { columns, guides, items, key: pageKey } = JSON.parse(document.getElementById("data").textContent);
const PREFIX = `minimed rating ${pageKey} `;
const RATER_PREFIX = `${PREFIX}rater `;
const unstored = new Map(); // what the browser refused to keep, which lasts until the page is closed

function tryStorage(action) {
  try {
    return action();
  } catch {
    document.getElementById("storage-warning").hidden = false;
    return null;
  }
}

const readValue = (key) => JSON.parse(unstored.get(key) ?? tryStorage(() => localStorage.getItem(key)));

function writeValue(key, value) {
  unstored.set(key, JSON.stringify(value));
  tryStorage(() => {
    localStorage.setItem(key, unstored.get(key));
    unstored.delete(key);
  });
}

// Names that differ only in case are one rater, as they are for `minimed calibrate`.
const foldName = (name) => name.toUpperCase().toLowerCase();
const makeRaterKey = (name) => RATER_PREFIX + foldName(name);
const makeRatingKey = (rater, at) => `${PREFIX}item ${at} ${foldName(rater.name)}`;
const findRater = (name) => readValue(makeRaterKey(name));

function addRater(name) {
  const rater = { name, startedAt: new Date().toISOString() };
  writeValue(makeRaterKey(name), rater);
  return rater;
}

function listRaters() {
  const keys = new Set([...(tryStorage(() => Object.keys(localStorage)) ?? []), ...unstored.keys()]);
  return [...keys]
    .filter((key) => key.startsWith(RATER_PREFIX))
    .sort()
    .map(readValue);
}

function removeRater(rater) {
  for (const key of [makeRaterKey(rater.name), ...items.map((_, at) => makeRatingKey(rater, at))]) {
    unstored.delete(key);
    tryStorage(() => localStorage.removeItem(key));
  }
}

const getGuide = (at) => guides[items[at].scenario];
const readRating = (rater, at) =>
  readValue(makeRatingKey(rater, at)) ?? { scores: getGuide(at).axes.map(() => null), comment: "", skipped: false };
const updateRating = (rater, at, changes) =>
  writeValue(makeRatingKey(rater, at), { ...readRating(rater, at), ...changes });
const isGraded = (rating) => !rating.scores.includes(null);
const listUngraded = (rater) => [...items.keys()].filter((at) => !isGraded(readRating(rater, at)));
const countGraded = (rater) => items.length - listUngraded(rater).length;

// A tab remembers its own rater and place across a reload. A new tab asks who is there.
const readTabState = () => JSON.parse(tryStorage(() => sessionStorage.getItem(PREFIX)));
const writeTabState = (state) => tryStorage(() => sessionStorage.setItem(PREFIX, JSON.stringify(state)));
