// Searches the instances' texts, and highlights the matches.

// Return a pattern for each word or "quoted phrase". All kinds of space match each other, as do apostrophes.
function termsOf(query) {
  const parts = [...query.matchAll(/["“„]([^"“”]+)["”“]|[^\s"“”„]+/g)].map(([word, phrase]) => (phrase ?? word).trim());
  return distinct(parts.filter(Boolean)).map((part) => {
    const spellings = distinct([part.normalize("NFC"), part.normalize("NFD")]).map((spelling) =>
      spelling.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/[\s_]+/g, "[\\s_]+").replace(/['’]/g, "['’]"));
    return new RegExp(spellings.join("|"), "i");
  });
}

// Set each response's `question` to the words around its note that not every prompt has.
// A search then finds an instance's own question and options, but not the shared template.
function findQuestions(replies) {
  const frameOf = ({ prompt }) => `${prompt[0]} ${prompt[2]}`;
  const wordsOf = ({ prompt }) => `${texts[prompt[0]]} ${texts[prompt[2]]}`.split(/\s+/);
  const unlike = [...new Map(replies.map((reply) => [frameOf(reply), reply])).values()];
  let common = new Set(wordsOf(unlike[0]));
  for (const reply of unlike) common = new Set(wordsOf(reply).filter((word) => common.has(word)));
  const ownWords = (reply) => wordsOf(reply).filter((word) => !common.has(word)).join(" ");
  const places = new Map(unlike.map((reply) => [frameOf(reply), texts.push(ownWords(reply)) - 1]));
  for (const reply of replies) reply.question = reply.prompt[0] === null ? null : places.get(frameOf(reply));
}

// List each response's searchable texts once, on loading, so that typing stays fast.
for (const scenario of scenarios) {
  const replies = repliesIn(scenario);
  for (const run of runsIn([scenario])) findQuestions(replies.filter((reply) => reply.run === run));
  for (const reply of replies) reply.searched = [reply.prompt[1], reply.text, reply.question, ...reasonsOf(reply)];
}

// Return a test of whether every term occurs in a row or its responses, in any order.
function searcher(terms) {
  const tests = terms.map((term) => {
    // Runs share their notes, so each text's result is cached: 0 is untested, 1 found, 2 not found.
    const known = new Uint8Array(texts.length);
    const holds = (place) => place !== null && (known[place] ||= term.test(texts[place]) ? 1 : 2) === 1;
    return (row, replies) => term.test(row.id) || term.test(row.scenario.name) || holds(row.reference)
      || replies.some((reply) => reply.searched.some(holds));
  });
  return (row, replies) => tests.every((test) => test(row, replies));
}

function highlighted(text, terms) {
  if (!terms.length) return [text];
  const longestFirst = terms.map((term) => term.source).sort((a, b) => b.length - a.length);
  return text.split(new RegExp(`(${longestFirst.join("|")})`, "i")).map((part, at) => (at % 2 ? make("mark", "", part) : part));
}
