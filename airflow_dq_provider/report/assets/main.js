// The headline and the three lists.

const ALL_OPEN = 40;
// The open rows, by their item's key and then by section. They are put back as they are when the lists are redrawn.
const openRows = new Map();
// The keys from the address whose rows have not been drawn yet. Each opens in the first section that lists it.
const rowsToOpen = new Set();
// The tables that the reader has opened or closed.
const toggledTables = new Map();

const order = (one, other) => (one < other ? -1 : one > other ? 1 : 0);
const isOpen = ({ key }) => rowsToOpen.has(key) || openRows.get(key)?.size > 0;

function headline(counts) {
  const some = (...states) => states.reduce((sum, state) => sum + (counts.get(state) ?? 0), 0);
  const say = (count, one, many, noun = "assertion") => `${counted(count, noun)} ${count === 1 ? one : many}`;
  const unknown = some("silent", "overdue", "unchecked");
  const [behind, needingLook] = [isBehind, needsLook].map((test) => data.publications.filter(test).length);
  if (some("fail")) return say(some("fail"), "is failing", "are failing");
  if (some("error", "no_data")) return `${counted(some("error", "no_data"), "assertion")} could not be judged`;
  if (unknown) return say(unknown, "has no current result", "have no current result");
  if (some("warn")) return say(some("warn"), "has a warning", "have warnings");
  if (behind) return say(behind, "is behind", "are behind", "publication");
  if (needingLook) return `${counted(needingLook, "publication")} could not be checked`;
  if (some("muted")) return say(some("muted"), "is failing, but muted", "are failing, but muted");
  if (some("learning")) return `Nothing is failing, and ${say(some("learning"), "is", "are")} still learning`;
  const which = [data.unselected && "selected", some("disabled") && "enabled"].filter(Boolean).join(" and ");
  return some("pass") ? `Every ${which && `${which} `}assertion passes` : "Nothing is being checked";
}

// All that depends on the items' states. It runs again if a mute ends while the page is open.
function drawHeader() {
  data.assertions.sort((a, b) => RANK[a.state] - RANK[b.state] || order(a.table.toLowerCase(), b.table.toLowerCase()));
  data.publications.sort((a, b) => needsLook(b) - needsLook(a) || RANK[a.state] - RANK[b.state] || order(a.target, b.target));
  data.assertions.forEach(indexAssertion);
  const byName = groupBy(data.assertions, ({ table }) => table.toLowerCase());
  for (const publication of data.publications) indexPublication(publication, byName);

  const counts = tally(data.assertions.map(({ state }) => state));
  const tables = new Set(data.assertions.map(tableKey)).size;
  byId("title").textContent = document.title;
  byId("headline").textContent = headline(counts);
  byId("subline").textContent = `${counted(data.assertions.length, "assertion")} on ${counted(tables, "table")}, as of ${instant(data.now)}`;
  if (data.unselected) byId("subline").append(` · ${data.unselected.toLocaleString("en")} more not selected`);
  byId("share").replaceChildren(...shares(counts));
  byId("states").replaceChildren();
  drawFilters(update);
}

// A file that was kept, or a tab that was left open, says so, loses its green, and shows the failures whose mutes ended.
function followClock() {
  if (data.assertions.filter(endMutes).length > 0) {
    drawHeader();
    showAddress();
  }
  const old = document.documentElement.classList.toggle("old", present() - data.now >= 3600);
  byId("age").hidden = !old;
  byId("age").textContent = `This page was made ${ago(data.now)}, and knows of nothing since.`;
  for (const time of document.querySelectorAll("time")) time.textContent = ago(Date.parse(time.dateTime) / 1000);
}

function tableKey({ table, platform, conn }) {
  return [platform, conn, table.includes('"') ? table : table.toLowerCase()].join(" ");
}

function itemRow(item, section) {
  const rows = openRows.get(item.key) ?? openRows.set(item.key, new Map()).get(item.key);
  if (rows.has(section)) return rows.get(section);
  const open = rowsToOpen.delete(item.key);
  const row = item.target ? publicationRow(item, open) : assertionRow(item, section === "attention", open);
  const remember = () => (row.open ? rows.set(section, row) : rows.delete(section));
  remember();
  row.addEventListener("toggle", () => {
    remember();
    saveView();
  });
  return row;
}

function drawTable(assertions, allOpen) {
  const key = tableKey(assertions[0]);
  const holdsOpenRow = assertions.some((one) => rowsToOpen.has(one.key) || openRows.get(one.key)?.has("tables"));
  const list = () => paged(assertions, 50, (one) => itemRow(one, "tables"), "assertion", isOpen);
  const row = tableRow(assertions, list, toggledTables.get(key) ?? (allOpen || holdsOpenRow));
  row.firstChild.addEventListener("click", () => toggledTables.set(key, !row.open));
  return row;
}

function fillSection(id, items, size, draw, noun, keep = isOpen) {
  byId(id).hidden = !items.length;
  byId(id).lastElementChild.replaceChildren(paged(items, size, draw, noun, keep));
}

function draw() {
  const passes = currentFilter();
  const [assertions, publications] = [data.assertions.filter(passes), data.publications.filter(passes)];
  const rank = (item) => (item.target ? RANK.warn + 0.5 : RANK[item.state]);
  const attention = [...assertions.filter(isTrouble), ...publications.filter(needsLook)].sort((one, other) => rank(one) - rank(other));
  const tables = [...groupBy(assertions, tableKey).values()];
  fillSection("attention", attention, 15, (item) => itemRow(item, "attention"), "item");
  fillSection("tables", tables, 50, (own) => drawTable(own, assertions.length <= ALL_OPEN), "table", (own) => own.some(isOpen));
  fillSection("publications", publications, 50, (item) => itemRow(item, "publications"), "publication");

  const filtered = filterPairs().some(([, value]) => value.trim());
  const part = (shown, all, noun) => shown.length > 0 && `${shown.length.toLocaleString("en")} of ${counted(all.length, noun)}`;
  const found = [part(assertions, data.assertions, "assertion"), part(publications, data.publications, "publication")].filter(Boolean);
  byId("found").textContent = !filtered ? "" : found.length ? `${found.join(" and ")} shown` : "Nothing matches.";
  byId("clear").hidden = !filtered;
  for (const button of byId("states").children) button.setAttribute("aria-pressed", chosenStates.has(button.dataset.state));
}

function saveView() {
  const keys = [...rowsToOpen, ...[...openRows].filter(([, rows]) => rows.size).map(([key]) => key)];
  writeAddress([...filterPairs(), ...keys.map((key) => key.split(/ (.*)/s, 2))]);
}

function update() {
  draw();
  saveView();
}

// Shows the view that the address describes, and returns the first row that it opens.
function showAddress() {
  const address = readAddress();
  const linked = ["assertion", "publication"].flatMap((kind) => address.getAll(kind).map((name) => `${kind} ${name}`));
  const known = new Set([...data.assertions, ...data.publications].map(({ key }) => key));
  setFilters(address);
  for (const collection of [openRows, rowsToOpen, toggledTables]) collection.clear();
  for (const key of linked.filter((one) => known.has(one))) rowsToOpen.add(key);
  const absent = linked.find((key) => !known.has(key));
  byId("absent").hidden = !absent;
  byId("absent").textContent = absent ? `The link is for the ${absent}, which this page does not have. It may have been renamed or removed.` : "";
  draw();
  return document.querySelector(".assertion[open], .publication[open]");
}

function followAddress() {
  const row = showAddress();
  if (!row) return;
  history.scrollRestoration = "manual";
  // The headline stays in view if there is room for both.
  if (row.getBoundingClientRect().top > innerHeight / 2 || row.getBoundingClientRect().top < 0) row.scrollIntoView();
  row.firstChild.focus({ preventScroll: true });
}

function clearFilters() {
  setFilters(new URLSearchParams());
  update();
  byId("search").focus();
}

data.assertions.forEach(endMutes);
drawHeader();
followClock();
followAddress();
setInterval(followClock, 60_000);
document.addEventListener("visibilitychange", followClock);
byId("search").addEventListener("input", update);
for (const name of CHOICES) byId(name).addEventListener("change", update);
byId("clear").addEventListener("click", clearFilters);
byId("theme").addEventListener("click", theme.toggle);
byId("theme").hidden = theme.framed;
addEventListener("hashchange", followAddress);
addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.ctrlKey && !event.metaKey && !event.target.matches("input, select")) {
    event.preventDefault();
    byId("search").focus();
  }
});
