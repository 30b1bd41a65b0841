// Writes one rater's ratings as the CSV file that `minimed calibrate` reads.

const FORMULA = /^'*(\s*[=+@-]|[\t\r])/; // the same pattern as in data/tables/csv.py, which undoes the escape

function quoteCell(value) {
  const text = String(value ?? "");
  return `"${FORMULA.test(text) ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

// Where Excel splits lines at semicolons, a semicolon inside typed text starts a cell, which must be no formula either.
const cleanTypedText = (text) =>
  text
    .replace(/[\s\p{Cc}]+/gu, " ")
    .replace(/;(?=[\s"]*[=+@-])/g, ";'")
    .trim();

function makeCsv(rater, time) {
  const header = ["id", "scenario", "run", "rater", ...columns.axes, ...columns.extra];
  const rows = items.map((item, at) => {
    const rating = readRating(rater, at);
    const scores = columns.axes.map(() => null);
    if (isGraded(rating)) getGuide(at).axes.forEach((axis, number) => (scores[axis.column] = rating.scores[number]));
    const extra = [cleanTypedText(rating.comment), rater.startedAt, time.toISOString()];
    return [item.id, item.scenario, item.run, cleanTypedText(rater.name), ...scores, ...extra];
  });
  // Without a byte order mark, Excel reads UTF-8 as Windows-1252.
  return "\ufeff" + [header, ...rows].map((row) => row.map(quoteCell).join(",") + "\r\n").join("");
}

// With the time in it, a later file does not get an earlier one's name, and the latest is plain to see.
function makeFileName(rater, time) {
  const words = rater.name.match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];
  const graded = countGraded(rater);
  const progress = graded < items.length ? [graded, "of", items.length] : [];
  const [day, clock] = new Date(time - time.getTimezoneOffset() * 60_000).toISOString().split(/[T.]/);
  return ["ratings", ...words, day, clock.replaceAll(":", "."), ...progress].join("-") + ".csv";
}

// Save the file, and return its name.
function downloadCsv(rater) {
  const time = new Date();
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([makeCsv(rater, time)], { type: "text/csv" }));
  link.download = makeFileName(rater, time);
  link.click();
  writeLastSave(rater, time);
  return link.download;
}
