// The headline, the filters and the three lists. The filters are kept in the address, so that a view can be shared.

const byId = (id) => document.getElementById(id);
const CHOICES = { type: (a) => [a.type], owner: (a) => (a.owner ? [a.owner] : []), tag: (a) => a.tags ?? [] };
const ALL_OPEN = 40;
const chosenStates = new Set();

for (const assertion of data.assertions) {
  endMutes(assertion);
  const { table, name, id, type, rule, owner, tags, description, latest, groups } = assertion;
  const keys = groups?.flatMap(({ key }) => key).join(" ");
  assertion.text = [table, name, id, type, rule, owner, tags?.join(" "), description, latest?.message, keys].join(" ").toLowerCase();
}
const order = (one, other) => (one < other ? -1 : one > other ? 1 : 0);
data.assertions.sort((a, b) => RANK[a.state] - RANK[b.state] || order(a.table.toLowerCase(), b.table.toLowerCase()));
data.publications.sort((a, b) => isBehind(b) - isBehind(a) || RANK[a.state] - RANK[b.state] || order(a.target, b.target));

function headline(counts) {
  const some = (...states) => states.reduce((sum, state) => sum + (counts.get(state) ?? 0), 0);
  const say = (count, one, many) => `${counted(count, "assertion")} ${count === 1 ? one : many}`;
  const [unknown, behind] = [some("silent", "overdue", "unchecked"), data.publications.filter(isBehind).length];
  if (some("fail")) return say(some("fail"), "is failing", "are failing");
  if (some("error", "no_data")) return `${counted(some("error", "no_data"), "assertion")} could not be judged`;
  if (unknown) return say(unknown, "has no current result", "have no current result");
  if (some("warn")) return say(some("warn"), "has a warning", "have warnings");
  if (behind) return `${counted(behind, "publication")} ${behind === 1 ? "is" : "are"} behind`;
  if (data.assertions.some(failedPart)) return "A partition did not pass";
  if (some("muted")) return `Nothing needs attention, and ${say(some("muted"), "is", "are")} failing but muted`;
  if (some("learning")) return `Nothing is failing, and ${say(some("learning"), "is", "are")} still learning`;
  return some("pass") ? `Every ${data.unselected ? "selected " : ""}assertion passes` : "Nothing is being checked";
}

function drawHeader() {
  const counts = tally(data.assertions);
  const tables = new Set(data.assertions.map(({ table }) => table.toLowerCase())).size;
  byId("title").textContent = document.title;
  byId("headline").textContent = headline(counts);
  byId("subline").textContent = `${counted(data.assertions.length, "assertion")} on ${counted(tables, "table")}, as of ${instant(data.now)}`;
  if (data.unselected) byId("subline").append(` · ${data.unselected.toLocaleString("en")} more not selected`);
  byId("share").append(...shares(counts));
  for (const [state, count] of counts) {
    function toggle() {
      if (!chosenStates.delete(state)) chosenStates.add(state);
      update();
    }
    const label = [el("b", {}, count.toLocaleString("en")), " ", badge(state)];
    byId("states").append(el("button", { type: "button", "data-state": state, onclick: toggle }, label));
  }
  for (const [name, of] of Object.entries(CHOICES)) {
    const options = [...new Set(data.assertions.flatMap(of))].sort();
    byId(name).append(new Option(`Any ${name}`, ""), ...options.map((option) => new Option(option, option)));
    byId(name).hidden = !options.length;
    byId(name).addEventListener("change", update);
  }
}

// A file that was kept, or a tab that was left open, says so and loses its green.
function sayAge() {
  const old = document.documentElement.classList.toggle("old", present() - data.now >= 3600);
  byId("age").hidden = !old;
  byId("age").textContent = `This page was made ${ago(data.now)}, and knows of nothing since.`;
  for (const time of document.querySelectorAll("time")) time.textContent = ago(Date.parse(time.dateTime) / 1000);
}

function fillSection(id, items, size, draw, noun) {
  byId(id).hidden = !items.length;
  byId(id).lastElementChild.replaceChildren(paged(items, size, draw, noun));
}

function draw() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const choices = Object.entries(CHOICES).filter(([name]) => byId(name).value);
  const matches = (text) => words.every((word) => text.includes(word));
  const assertions = data.assertions.filter(
    (assertion) =>
      (!chosenStates.size || chosenStates.has(assertion.state)) &&
      choices.every(([name, of]) => of(assertion).includes(byId(name).value)) &&
      matches(assertion.text),
  );
  const narrowed = chosenStates.size > 0 || choices.length > 0;
  const publications = data.publications.filter(
    ({ target, state }) => !narrowed && matches(`${target} publication ${STATES[state].label}`.toLowerCase()),
  );
  const tables = new Map();
  for (const assertion of assertions) {
    const key = assertion.table.includes('"') ? assertion.table : assertion.table.toLowerCase();
    if (!tables.has(key)) tables.set(key, []);
    tables.get(key).push(assertion);
  }
  const troubled = assertions.filter((assertion) => isTrouble(assertion) || (failedPart(assertion) && assertion.state !== "disabled"));
  const rank = (item) => (item.target ? RANK.warn + 0.5 : failedPart(item) ? Math.min(RANK[item.state], RANK.warn) : RANK[item.state]);
  const attention = [...troubled, ...publications.filter(isBehind)].sort((one, other) => rank(one) - rank(other));
  fillSection("attention", attention, 15, (item) => (item.target ? publicationRow(item) : assertionRow(item, true)), "item");
  fillSection("tables", [...tables.values()], 50, (own) => tableRow(own, assertions.length <= ALL_OPEN), "table");
  fillSection("publications", publications, 50, publicationRow, "publication");

  const filtered = narrowed || words.length > 0;
  const found = `${assertions.length.toLocaleString("en")} of ${counted(data.assertions.length, "assertion")} shown`;
  byId("found").textContent = !filtered ? "" : assertions.length + publications.length ? found : "Nothing matches.";
  byId("clear").hidden = !filtered;
  for (const button of byId("states").children) button.setAttribute("aria-pressed", chosenStates.has(button.dataset.state));
}

function update() {
  const values = ["search", ...Object.keys(CHOICES)].map((name) => [name, byId(name).value]);
  const address = new URLSearchParams([...values, ["state", [...chosenStates].join(" ")]].filter(([, value]) => value));
  draw();
  history.replaceState(null, "", `#${address}`);
}

function restore(hash) {
  const address = new URLSearchParams(hash.slice(1));
  for (const name of ["search", ...Object.keys(CHOICES)]) byId(name).value = address.get(name) ?? "";
  for (const name of Object.keys(CHOICES)) byId(name).selectedIndex = Math.max(0, byId(name).selectedIndex);
  chosenStates.clear();
  for (const state of (address.get("state") ?? "").split(" ")) if (Object.hasOwn(STATES, state)) chosenStates.add(state);
}

function clearFilters() {
  restore("");
  update();
  byId("search").focus();
}

drawHeader();
restore(location.hash);
draw();
sayAge();
setInterval(sayAge, 60_000);
document.addEventListener("visibilitychange", sayAge);
byId("search").addEventListener("input", update);
byId("clear").addEventListener("click", clearFilters);
byId("theme").addEventListener("click", theme.toggle);
byId("theme").hidden = theme.framed;
addEventListener("hashchange", () => {
  restore(location.hash);
  draw();
});
addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.ctrlKey && !event.metaKey && !event.target.matches("input, select")) {
    event.preventDefault();
    byId("search").focus();
  }
});
