const PAGE = 20;
const data = JSON.parse($("data").textContent);
const [, kind] = data.columns, roles = data.columns.filter((name) => name !== kind);
const facts = data.facts.map(
  ([entities, names, label, score, lesson, known, previous, dates, counts, wording, features, count, passages]) => ({
    entities, names: names || entities, label, score, lesson, known, previous, dates, counts, wording, features, count, passages,
    key: JSON.stringify([entities[0], label, ...entities.slice(1)]),
  })).sort((one, other) => other.score - one.score);
const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const button = (className, text, onclick) => Object.assign(element("button", className, text), { onclick });
let verdicts = new Map(), listed = [], current = 0, entity = null, resumed = null;
const undoable = [];

// The verdicts

function stored(action) {
  try { action(`dsie-${data.store}`); } catch { $("unsaved").hidden = false; }
}

function load() {
  stored((key) => { verdicts = new Map(JSON.parse(localStorage.getItem(key))); });
  refresh();
}

function record(fact, verdict) {
  verdict ? verdicts.set(fact.key, verdict) : verdicts.delete(fact.key);
  stored((key) => localStorage.setItem(key, JSON.stringify([...verdicts])));
  refresh();
}

function judge(at, verdict) {
  if (!listed[at]) return;
  undoable.push([listed[at], verdicts.get(listed[at].key)]);
  record(listed[at], verdict);
  move(verdict ? at + 1 : at);
}

function undo() {
  if (!undoable.length) return;
  const [fact, verdict] = undoable.pop(), at = listed.indexOf(fact);
  record(fact, verdict);
  if (at >= 0) move(at);
}

// An apostrophe keeps a spreadsheet from running or rewriting a name. Reading takes it off again.
const MISREAD = /^'*(?:\s*[=+\-@]|[\t\r]|(?:true|false)$|(?![1-9]\d{0,10}$|0$)[$.]?\d[\d.,:/\- ]*(?:e[+\-]?\d+|%)?$)/i;

function download() {
  const cell = (text) => `"${MISREAD.test(text) ? "'" : ""}${text.replaceAll('"', '""')}"`;
  const rows = [
    ...data.earlier.map(([[first, ...others], label, right]) => [[first, label, ...others], right ? "right" : "wrong"]),
    ...[...verdicts].map(([key, verdict]) => [JSON.parse(key), verdict]),
  ].map(([fact, verdict]) => [...fact.map(cell), verdict]);
  const lines = [[...data.columns, "verdict"], ...rows].map((row) => `${row.join(",")}\r\n`);
  const href = URL.createObjectURL(new Blob(lines, { type: "text/csv" }));
  Object.assign(element("a", ""), { href, download: "verdicts.csv" }).click();
}

// One fact

function marked([sentence, spans]) {
  const letters = [...sentence];  // offsets count code points
  const edges = [...new Set([0, letters.length, ...spans])].sort((one, other) => one - other);
  const size = (role) => spans[2 * role + 1] - spans[2 * role];
  return edges.slice(1).map((end, at) => {
    const text = letters.slice(edges[at], end).join("");
    const [role] = [...roles.keys()].filter((role) => spans[2 * role] < end && end <= spans[2 * role + 1])
      .sort((one, other) => size(one) - size(other));
    return role === undefined ? text : element("mark", role ? "second" : "", text);
  });
}

function quoted(passage) {
  const [, , source, context, before = "", after = "", cells] = passage;
  const about = [source, ...Object.entries(cells ?? {}).map(([name, cell]) => `${name}: ${cell.slice(0, 200)}`)];
  const opening = context && !before.includes(context) ? `${context} … ${before}` : before;
  return element("p", "", element("span", "muted", opening), ...marked(passage), element("span", "muted", after),
    element("div", "source", about.join(" · ")));
}

function* reasons(fact) {
  for (const [words, weight] of fact.features) {
    yield `${words}: counts ${weight > 0 ? "for" : "against"} it (${weight > 0 ? "+" : ""}${weight.toFixed(2)}).`;
  }
  if (fact.wording) {
    const alike = facts.filter((other) => other.known && other !== fact && other.wording === fact.wording);
    const same = alike.filter((other) => other.label === fact.label), others = alike.length - same.length;
    const words = fact.wording.replace(/\{(head|tail)\}/g, (_, role) => fact.names[roles.indexOf(role)]);
    yield `“${words}” is worded like ${same.length ? plural(same.length, "known fact") : "no known fact"} of ${fact.label}`
      + (same.length ? `, such as ${same[0].names.join(" → ")}` : "")
      + (others ? `, and like ${plural(others, "fact")} of other relations.` : ".");
  } else if (roles.length > 1) {
    yield "The names stand far apart: check that the passage links them.";
  }
  for (const [at, [all, inRole, sure]] of fact.counts.entries()) {
    const name = fact.names[at];
    if (inRole) yield `The table has ${name} as the ${roles[at]} of ${plural(inRole, "other fact")} of ${fact.label}.`;
    else if (all) yield `The table has ${plural(all, "other fact")} about ${name}, none as the ${roles[at]} of ${fact.label}.`;
    else if (!fact.known) yield `The table has no fact about ${name}${sure && sure < 0.5 ? ", which may not be a whole name" : ""}.`;
  }
  if (fact.dates) yield `First seen ${fact.dates[0]}, last seen ${fact.dates[1]}.`;
}

function card(fact, at) {
  const [first, ...others] = fact.names.map((name, role) =>
    Object.assign(element("a", "name", name), { href: `#entity=${encodeURIComponent(fact.entities[role])}` }));
  const [, , source, context] = fact.passages[0], left = fact.count - fact.passages.length;
  const details = element("details", "", element("summary", "", `${source} · ${plural(fact.count, "passage")} · why`));
  const shown = fact.passages[0].slice(4).some(Boolean) ? 0 : 1;  // or it would only be repeated
  details.firstChild.onclick = () => details.children.length > 1 || details.append(
    element("ul", "", ...[...reasons(fact)].map((text) => element("li", "", text))),
    ...fact.passages.slice(shown).map(quoted), left ? `This page has no room for ${plural(left, "more passage")}.` : "");
  const node = element("article", "",
    element("div", "", element("b", "score", fact.score.toFixed(2)), first,
      element("span", "label", fact.label, " ", fact.known ? element("span", "badge", "known") : ""), ...others),
    element("div", "", element("span", "muted", context && `${context} … `), ...marked(fact.passages[0]), details),
    element("div", "verdict", ...[["right", "Right"], ["wrong", "Wrong"]].map(([verdict, text]) =>
      button(verdict, text, () => judge(at, verdicts.get(fact.key) === verdict ? null : verdict)))));
  return Object.assign(node, { tabIndex: -1, onpointerdown: () => { current = at; refresh(); } });
}

// The list. Only the facts that have been reached are drawn.

function refresh() {
  [...$("facts").children].forEach((node, at) => {
    const verdict = verdicts.get(listed[at].key);
    node.className = `${verdict ?? ""} ${at === current ? "current" : ""}`;
    for (const one of node.lastChild.children) one.setAttribute("aria-pressed", one.className === verdict);
  });
  const right = [...verdicts.values()].filter((verdict) => verdict === "right").length;
  $("tally").textContent = `${right} right, ${verdicts.size - right} wrong`;
  $("undo").disabled = !undoable.length;
  $("download").disabled = !verdicts.size && !data.earlier.length;
}

function extend(count) {
  const drawn = $("facts").children.length, size = Math.min(drawn + count, listed.length);
  $("facts").append(...listed.slice(drawn, size).map((fact, at) => card(fact, drawn + at)));
  $("count").textContent = `${size.toLocaleString("en")} of ${plural(listed.length, "fact")}`;
  $("more").hidden = size === listed.length;
  refresh();
}

function move(to) {
  current = Math.max(0, Math.min(to, listed.length - 1));
  const lacking = current + 2 - $("facts").children.length;
  extend(lacking > 0 ? lacking + PAGE : 0);
  $("facts").children[current]?.focus({ preventScroll: true });
  $("facts").children[current]?.scrollIntoView({ block: "nearest" });
}

function order(name) {
  if (["score", "lesson", "count"].includes(name)) return (one, other) => other[name] - one[name];
  const { compare } = new Intl.Collator();
  if (name === "date") return (one, other) => compare(other.dates[1] ?? "", one.dates[1] ?? "");
  const text = (fact) => name === "1" ? fact.label : fact.names[name / 2];
  return (one, other) => compare(text(one), text(other));
}

function draw() {
  entity = new URLSearchParams(location.hash.slice(1)).get("entity");
  const [label, novelty, judged] = [kind, "novelty", "judged"].map((id) => $(id).value);
  const query = $("search").value.toLowerCase();
  const text = (fact) => fact.text ??=
    [...fact.entities, ...fact.names, ...fact.passages.map(([sentence]) => sentence)].join("\n").toLowerCase();
  listed = facts.filter((fact) => entity ? fact.entities.includes(entity) : (!label || fact.label === label)
    && (!novelty || !fact.known !== (novelty === "known")) && !(novelty === "since" && fact.previous)
    && (!judged || (verdicts.get(fact.key) ?? "none") === judged)
    && (!query || text(fact).includes(query))).sort(order($("order").value));
  const name = listed[0]?.names[listed[0].entities.indexOf(entity)] ?? entity;
  Object.assign($("entity"), { hidden: !entity, textContent: `✕ All facts of ${name}` });
  for (const id of [kind, "novelty", "judged", "search"]) $(id).disabled = !!entity;
  $("facts").replaceChildren();
  current = 0;
  extend(PAGE);
}

const KEYS = {
  a: () => judge(current, "right"),
  r: () => judge(current, "wrong"),
  u: undo,
  j: () => move(current + 1),
  k: () => move(current - 1),
  e: () => $("facts").children[current]?.querySelector("summary").click(),
  "/": () => $("search").focus(),
};

onkeydown = (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const typing = event.target === $("search");
  const action = typing ? event.key === "Enter" && (() => move(0)) : KEYS[event.key.toLowerCase()];
  if (!action) return;
  event.preventDefault();
  action();
};
onhashchange = () => {
  const [fact, was] = [listed[current], entity];
  draw();
  // Back from an entity, the review goes on where it stopped.
  if (!was) resumed = fact;
  move(entity ? 0 : listed.indexOf(resumed));
};
onstorage = load;  // the same page in another tab
document.querySelector(".controls").oninput = draw;
$("entity").onclick = () => { location.hash = "entity="; };
$("more").onclick = () => extend(5 * PAGE);
$("undo").onclick = undo;
$("download").onclick = download;
load();
draw();
