// The search and the filters. They treat assertions and publications alike, by what their rows show.

const byId = (id) => document.getElementById(id);
const CHOICES = ["type", "platform", "owner", "tag"];
const PLATFORMS = new Set(data.assertions.map(({ platform, conn }) => `${platform} ${conn}`));
// The state of an assertion whose filter also finds a publication's.
const COUNTS_AS = { blocked: "fail", out_of_sync: "warn", unknown: "unchecked", in_sync: "pass" };
const chosenStates = new Set();

const searchText = (states, ...texts) => [states.map((state) => STATES[state].label), texts].flat(3).join(" ").toLowerCase();

// Gives an item its key, and what the filters look at.
function indexAssertion(assertion) {
  const { table, name, id, type, platform, conn, rule, owner, tags = [], description, latest, note, groups, state } = assertion;
  const partitions = assertion.failedPartitions?.map(({ partition }) => partition);
  const mutes = mutesOf(assertion).map(muteWords);
  const found = [latest?.message, latest?.explanation?.lines, note, groups?.map(({ key }) => key), partitions, mutes];
  assertion.key = `assertion ${id}`;
  assertion.states = [state];
  assertion.choices = { type: [type], platform: [platform], owner: owner ? [owner] : [], tag: tags };
  assertion.text = searchText([state], table, name, id, type, platform, conn, rule, owner, tags, description, found);
}

// A publication has the owners of the assertions on its target, and their tags beside its own.
function indexPublication(publication, assertionsByTable) {
  const { target, kind, reasons, tags = [], platform } = publication;
  const own = assertionsByTable.get(target.toLowerCase()) ?? [];
  const of = (name) => own.flatMap(({ choices }) => choices[name]);
  const states = statesOf(publication);
  publication.key = `publication ${target}`;
  publication.states = states.flatMap((state) => [state, COUNTS_AS[state] ?? state]);
  publication.choices = { type: ["publication"], platform: [platform], owner: of("owner"), tag: [...tags, ...of("tag")] };
  publication.text = searchText(states, target, kind, reasons, failedRun(publication)?.error, Object.values(publication.choices).flat());
}

function drawFilters(onChange) {
  const pressing = data.publications.flatMap(statesOf).filter((state) => state !== "in_sync");
  for (const [state, count] of tally([...data.assertions.map(({ state }) => state), ...pressing])) {
    function toggle() {
      if (!chosenStates.delete(state)) chosenStates.add(state);
      onChange();
    }
    const label = [el("b", {}, count.toLocaleString("en")), " ", badge(state)];
    byId("states").append(el("button", { type: "button", "data-state": state, onclick: toggle }, label));
  }
  for (const name of CHOICES) {
    const options = [...new Set([...data.assertions, ...data.publications].flatMap(({ choices }) => choices[name]))].sort();
    const chosen = byId(name).value;
    byId(name).replaceChildren(new Option(`Any ${name}`, ""), ...options.map((one) => new Option(one, one, false, one === chosen)));
    byId(name).hidden = options.length < (name === "platform" ? 2 : 1);
  }
}

function setFilters(address) {
  for (const name of ["search", ...CHOICES]) byId(name).value = address.get(name) ?? "";
  for (const name of CHOICES) byId(name).selectedIndex = Math.max(0, byId(name).selectedIndex);
  chosenStates.clear();
  for (const state of (address.get("state") ?? "").split(" ")) if (Object.hasOwn(STATES, state)) chosenStates.add(state);
}

const filterPairs = () => [...["search", ...CHOICES].map((name) => [name, byId(name).value]), ["state", [...chosenStates].join(" ")]];

// Returns the test that the items to show must pass.
function currentFilter() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const chosen = CHOICES.map((name) => [name, byId(name).value]).filter(([, value]) => value);
  return ({ states, choices, text }) =>
    (!chosenStates.size || states.some((state) => chosenStates.has(state))) &&
    chosen.every(([name, value]) => choices[name].includes(value)) &&
    words.every((word) => text.includes(word));
}
