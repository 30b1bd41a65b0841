// Every word or "quoted phrase" must occur, in any order. Any kind of space or apostrophe stands for the others.
function termsOf(query) {
  const parts = [...query.matchAll(/["“„]([^"“”]+)["”“]|[^\s"“”„]+/g)].map(([word, phrase]) => (phrase ?? word).trim());
  return distinct(parts.filter(Boolean)).map((part) => {
    const spellings = distinct([part.normalize("NFC"), part.normalize("NFD")]).map((spelling) =>
      spelling.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/[\s_]+/g, "[\\s_]+").replace(/['’]/g, "['’]"));
    return new RegExp(spellings.join("|"), "i");
  });
}

// The words around the note that some instance lacks: a row's own question and options, but not the template.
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

// Where to look is settled once, on opening, so that no key waits for it.
for (const scenario of scenarios) {
  const replies = repliesIn(scenario);
  for (const run of runsIn([scenario])) findQuestions(replies.filter((reply) => reply.run === run));
  for (const reply of replies) reply.searched = [reply.prompt[1], reply.text, reply.question, ...reasonsOf(reply)];
}

function searcher(terms) {
  const tests = terms.map((term) => {
    // Runs share their notes, so each text is looked at once for a term: 0 is not yet, 1 found, 2 not found.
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
