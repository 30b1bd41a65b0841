// Searches the instances' texts, and highlights the matches.

// A letter of a script that puts spaces between its words.
const LETTER = "(?![\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}\\p{sc=Thai}])[\\p{L}\\p{M}]";

// Return the pattern of a character that would continue this one's word or number, if any could.
// A digit does not continue a word, so "mg" is found in "40mg".
const findContinuation = (character) => [LETTER, "\\p{N}"].find((kind) => new RegExp(kind, "u").test(character));

// Return a pattern that finds the text as whole words. With a final *, its last word may go on.
function makePattern(text) {
  const stem = text.replace(/(?<=[\p{L}\p{M}\p{N}])\*$/u, "");
  const spellings = distinct([stem.normalize("NFC"), stem.normalize("NFD")]).map((spelling) =>
    spelling
      .replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")
      .replace(/[\s_]+/g, "[\\s_]+")
      .replace(/['’]/g, "['’]"),
  );
  const before = findContinuation([...stem].at(0));
  const after = stem === text && findContinuation([...stem].at(-1));
  return new RegExp(`${before ? `(?<!${before})` : ""}(?:${spellings.join("|")})${after ? `(?!${after})` : ""}`, "iu");
}

// Return a pattern for each word or "quoted phrase". All kinds of space match each other, as do apostrophes.
function parseTerms(query) {
  const parts = [...query.matchAll(/["“„]([^"“”]+)["”“]|[^\s"“”„]+/g)].map(([word, phrase]) => (phrase ?? word).trim());
  return distinct(parts.filter(Boolean)).map(makePattern);
}

// Set each response's `question` to the words around its note that not every prompt has.
// A search then finds an instance's own question and options, but not the shared template.
// A `prompt` has the indexes in `texts` of its three parts: before the note, the note, and after the note.
function findQuestions(responses) {
  const templateKeyOf = ({ prompt }) => `${prompt[0]} ${prompt[2]}`;
  const wordsOf = ({ prompt }) => `${texts[prompt[0]]} ${texts[prompt[2]]}`.split(/\s+/);
  const differing = [...new Map(responses.map((response) => [templateKeyOf(response), response])).values()];
  let common = new Set(wordsOf(differing[0]));
  for (const response of differing) common = new Set(wordsOf(response).filter((word) => common.has(word)));
  const distinctiveWords = (response) =>
    wordsOf(response)
      .filter((word) => !common.has(word))
      .join(" ");
  const textIndexes = new Map();
  for (const response of differing) {
    textIndexes.set(templateKeyOf(response), texts.length);
    texts.push(distinctiveWords(response));
  }
  for (const response of responses)
    response.question = response.prompt[0] === null ? null : textIndexes.get(templateKeyOf(response));
}

// List each response's searchable texts once, on loading, so that typing stays fast.
for (const scenario of scenarios) {
  const { responses } = scenario;
  for (const run of listRuns([scenario])) findQuestions(responses.filter((response) => response.run === run));
  for (const response of responses)
    response.searched = [response.prompt[1], response.text, response.question, ...listExplanations(response)];
}

// Return a test of whether every term occurs in a row or its responses, in any order.
function makeSearchTest(terms) {
  const tests = terms.map((term) => {
    // Runs share their notes, so each text's result is cached: 0 is untested, 1 found, 2 not found.
    const known = new Uint8Array(texts.length);
    const holds = (textIndex) => {
      if (textIndex === null) return false;
      known[textIndex] ||= term.test(texts[textIndex]) ? 1 : 2;
      return known[textIndex] === 1;
    };
    return (row, responses) =>
      term.test(row.id) ||
      holds(row.reference) ||
      extensions.some((one) => one.listTexts?.(row).some(holds)) ||
      responses.some((response) => response.searched.some(holds));
  });
  return (row, responses) => tests.every((test) => test(row, responses));
}

function highlight(text, terms) {
  if (!terms.length) return [text];
  const longestFirst = terms.map((term) => term.source).sort((a, b) => b.length - a.length);
  return text
    .split(new RegExp(`(${longestFirst.join("|")})`, "iu"))
    .map((part, index) => (index % 2 ? make("mark", "", part) : part));
}
