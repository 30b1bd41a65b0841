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
function questionOf(row, reply) {
  const [before, , after] = reply.prompt;
  if (before === null) return "";
  const wordsOf = ({ prompt }) => `${texts[prompt[0]]} ${texts[prompt[2]]}`.split(/\s+/);
  const templates = (row.scenario.templates ??= new Map());
  if (!templates.has(reply.run)) {
    const asked = row.scenario.rows.flatMap((other) => other.replies.filter(({ run }) => run === reply.run));
    const unlike = [...new Map(asked.map((one) => [`${one.prompt[0]} ${one.prompt[2]}`, one])).values()];
    let common = new Set(wordsOf(unlike[0]));
    for (const one of unlike) common = new Set(wordsOf(one).filter((word) => common.has(word)));
    templates.set(reply.run, common);
  }
  const [questions, key] = [(row.questions ??= new Map()), `${before} ${after}`];
  if (!questions.has(key)) questions.set(key, wordsOf(reply).filter((w) => !templates.get(reply.run).has(w)).join(" "));
  return questions.get(key);
}

function searcher(terms) {
  // Runs share their notes, so each text is looked at once for a term: 0 is not yet, 1 found, 2 not found.
  const known = terms.map(() => new Uint8Array(texts.length));
  return (row, replies) => terms.every((term, at) => {
    const holds = (place) => place !== null && (known[at][place] ||= term.test(texts[place]) ? 1 : 2) === 1;
    const explains = (verdict) => Object.values(verdict.reasons).some(holds);
    return term.test(row.id) || term.test(row.scenario.name) || holds(row.reference) || replies.some((reply) =>
      holds(reply.prompt[1]) || holds(reply.text) || reply.verdicts?.some(explains) || term.test(questionOf(row, reply)));
  });
}

function highlighted(text, terms) {
  if (!terms.length) return [text];
  const longestFirst = terms.map((term) => term.source).sort((a, b) => b.length - a.length);
  return text.split(new RegExp(`(${longestFirst.join("|")})`, "i")).map((part, at) => (at % 2 ? make("mark", "", part) : part));
}
