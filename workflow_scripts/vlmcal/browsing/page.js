const AT_ONCE = 20;
const OUTCOMES = { wrong: "Wrong", unread: "Unread, and so wrong", right: "Right" };
const STATUSES = {
  forced: "The label for its confidence was supplied.",
  no_confidence: "No confidence could be read.",
  no_answer: "No answer could be read.",
  low_mass: "It gave almost no probability to the options.",
  error: "Its output was not a number.",
};
const byId = (id) => document.getElementById(id);
const percent = (share) => `${+(100 * share).toFixed(1)}%`;
const letter = (place) => String.fromCharCode(65 + place);
const grade = (isRight) => (isRight ? "right" : "wrong");
let index, matching, looked, shown, turn = 0;

async function unpack(id) {
  const text = atob(byId(id).textContent), bytes = new Uint8Array(text.length);
  for (let place = 0; place < text.length; place++) bytes[place] = text.charCodeAt(place);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function picture(row) {
  const held = byId(`picture-${row.image_id}`), figure = element("figure", "");
  if (held) figure.append(Object.assign(element("img", ""), { src: `data:image/jpeg;base64,${held.textContent}`, alt: "The item's image" }));
  figure.append(element("figcaption", "", held ? row.image : `${row.image} is not in this page. Raise --images to add it.`));
  return figure;
}

function replies(row) {
  if (!row.replies) {
    const chances = row.option_probabilities?.map((chance, place) => `${letter(place)} ${percent(chance)}`).join(", ")
      ?? (row.p_yes === null ? null : `yes ${percent(row.p_yes)}`);
    return [chances ? `No text. Its probabilities: ${chances}` : "None is known."];
  }
  const rest = row.draws - row.replies.reduce((sum, own) => sum + own.count, 0);
  const listed = row.replies.flatMap((own) => [
    ...(row.draws > 1 ? [element("div", "quiet", `${own.count} of ${row.draws}, read as: ${own.answer ?? "nothing"}`)] : []),
    element("div", "reply", own.text || "(empty)"),
  ]);
  return rest ? [...listed, element("div", "quiet", `and ${rest} other draws`)] : listed;
}

function verdict(row) {
  if (!row.verdict_id) return ["Not asked."];
  let said = `It called the answer ${grade(row.accepted)}.`;
  if (row.override !== null) said += ` You overrode that: ${grade(row.override)}.`;
  if (row.checked !== null) said += ` Your blind check, which changes no grade: ${grade(row.checked)}.`;
  const { override, results } = document.body.dataset;
  const command = `${override} ${row.verdict_id} ${grade(!(row.override ?? row.accepted))}${results}`;
  return [`${said} To change its grade:\n`, element("code", "", command)];
}

function card(number, row) {
  const name = (column) => index[column].names[index[column].codes[number]], outcome = name("outcome");
  const confidence = row.confidence === null ? "" : `, at a confidence of ${percent(row.confidence)}`;
  const facts = element("dl", "");
  const add = (term, ...words) => facts.append(element("dt", "", term), element("dd", "", ...words));
  if (row.options) add("Options", row.options.map((text, place) => `${letter(place)}. ${text}`).join("\n"));
  add("Reply", ...replies(row));
  add("Read as", [row.answer, STATUSES[row.status]].filter(Boolean).join("\n") || "Not known.");
  if (name("kind") === "open" && row.draws > 1) add("Confidence", "The share of draws that the judge took to mean this answer.");
  add("Reference", row.references?.join("\nor: ") || "Not known.");
  if (name("kind") === "open") add("Judge", ...verdict(row));
  const wording = row.wording === "original" ? "" : `, ${row.wording} wording`;
  return element("article", "", ...(row.image ? [picture(row)] : []), element("div", "",
    element("span", `mark ${outcome}`, OUTCOMES[outcome] + confidence),
    element("h2", "", row.question ?? `Item ${row.item_id}`),
    element("p", "quiet", `${name("model")}, ${name("strategy")}. Item ${row.item_id} of ${name("dataset")}${wording}.`),
    facts));
}

const holds = (row, sought) => [row.item_id, row.image, row.question, row.answer, ...(row.replies ?? []).map((own) => own.text)]
  .some((text) => text?.toLowerCase().includes(sought));

// A search cannot know its count without unpacking every answer, so it stops when the page is full.
async function showMore() {
  const own = ++turn, sought = byId("search").value.trim().toLowerCase(), wanted = shown + AT_ONCE;
  let pack = { number: -1 };
  byId("more").hidden = true;
  if (sought) byId("count").textContent = "Searching\u2026";
  for (; looked < matching.length && shown < wanted; looked++) {
    const number = Math.floor(matching[looked] / ROWS_IN_A_PACK);
    if (pack.number !== number) pack = { number, rows: await unpack(`pack-${number}`) };
    if (own !== turn) return;
    const row = pack.rows[matching[looked] % ROWS_IN_A_PACK];
    if (sought && !holds(row, sought)) continue;
    document.querySelector("main").append(card(matching[looked], row));
    shown++;
  }
  const isAll = looked === matching.length, [count, of] = [shown, matching.length].map((n) => n.toLocaleString("en"));
  byId("count").textContent = sought ? `${count} found${isAll ? "" : " so far"} among ${of} answers.` : `${count} of ${of} answers.`;
  byId("more").hidden = isAll;
}

function filter() {
  const chosen = Object.entries(index).filter(([column]) => byId(column).value).map(([column, { codes }]) => [codes, +byId(column).value]);
  matching = [];
  for (let row = 0; row < index.model.codes.length; row++) if (chosen.every(([codes, code]) => codes[row] === code)) matching.push(row);
  looked = shown = 0;
  document.querySelector("main").replaceChildren();
  showMore();
}

unpack("index").then((found) => {
  index = found;
  for (const [column, { names }] of Object.entries(index)) {
    byId(column).append(...names.map((name, code) => new Option(column === "outcome" ? OUTCOMES[name] : name, code)));
  }
  document.forms[0].oninput = filter;
  document.forms[0].onsubmit = (event) => event.preventDefault();
  byId("more").onclick = showMore;
  filter();
});
