// Reads the rating page's data, and keeps each rater's scores and comments in the browser. No note is stored.
// Each rating has a key of its own, so that one tab never writes over what another tab has stored.
"use strict";
const { columns, guides, items, ratingKeys, key: pageKey } = JSON.parse(document.getElementById("data").textContent);
const PREFIX = `minimed rating ${pageKey} `;
const RATER_KEY = /^minimed rating \w+ rater /; // of this page or any other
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
const makeRaterKey = (name) => `${PREFIX}rater ${foldName(name)}`;
const makeRatingKey = (rater, at) => `minimed rating ${ratingKeys[at]} item ${foldName(rater.name)}`;
const findRater = (name) => listRaters().find((rater) => foldName(rater.name) === foldName(name));

// Each page has a start time of its own, because `minimed calibrate` keeps only the last file with the same one.
function startRater(name) {
  const key = makeRaterKey(name);
  if (!readValue(key)) writeValue(key, { name, startedAt: new Date().toISOString() });
  return readValue(key);
}

// Return those who have started on this page, or have rated some of its responses on another.
function listRaters() {
  const keys = [...(tryStorage(() => Object.keys(localStorage)) ?? []), ...unstored.keys()];
  const raters = keys.filter((key) => RATER_KEY.test(key)).map(readValue);
  const hasRated = (rater) => items.some((_, at) => readValue(makeRatingKey(rater, at)));
  return [...new Map(raters.map((rater) => [foldName(rater.name), rater])).values()]
    .filter((rater) => readValue(makeRaterKey(rater.name)) || hasRated(rater))
    .sort((a, b) => a.name.localeCompare(b.name));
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

// What a saved file would hold. It leaves out a response's scores until all are given.
const describeWork = (rater) =>
  JSON.stringify(items.map((_, at) => readRating(rater, at)).map((one) => [isGraded(one) && one.scores, one.comment]));
const readLastSave = (rater) => readValue(makeRaterKey(rater.name))?.lastSave;
const writeLastSave = (rater, time) =>
  writeValue(makeRaterKey(rater.name), { ...rater, lastSave: { time, work: describeWork(rater) } });

// A tab remembers its own rater and place across a reload. A new tab asks who is there.
const readTabState = () => JSON.parse(tryStorage(() => sessionStorage.getItem(PREFIX)));
const writeTabState = (state) => tryStorage(() => sessionStorage.setItem(PREFIX, JSON.stringify(state)));
