// The rows of assertions and of their tables.

const isTrouble = (assertion) => RANK[assertion.state] < RANK.muted;

function tally(states) {
  const counts = new Map();
  for (const state of states) counts.set(state, (counts.get(state) ?? 0) + 1);
  return new Map([...counts].sort(([one], [other]) => RANK[one] - RANK[other]));
}

const platformTag = ({ platform, conn }) => el("span", { class: "tag" }, conn ? `${platform} · ${conn}` : platform);
const acceptedWords = ({ by, at, reason }) => `by ${by} on ${minuteOf(at)}${reason ? `: ${reason}` : ""}`;

function assertionRow(assertion, withTable, open) {
  const { latest, note, state, accepted } = assertion;
  const failed = latest && !["pass", "learning"].includes(latest.status) && state !== "disabled";
  const line = (kind, ...words) => el("span", { class: `message ${kind}` }, words);
  const [mute, ...otherMutes] = mutesOf(assertion);
  const table = withTable && el("span", { class: "where" }, el("code", {}, assertion.table), PLATFORMS.size > 1 && platformTag(assertion));
  const words = [
    el("span", { class: "name" }, el("b", {}, assertion.name), table),
    latest && (failed || !note) && line("", latest.partition && ["Partition ", el("code", {}, latest.partition), ": "], headlineOf(assertion)),
    note && line("", note),
    otherPartitions(assertion) && line("part", otherPartitions(assertion)),
    mute && line("decision", muteWords(mute), otherMutes.length > 0 && ` (and ${counted(otherMutes.length, "more mute")})`),
    failed && accepted?.at >= latest.at && line("decision", `Accepted for the next check ${acceptedWords(accepted)}`),
  ];
  const side = [latest && el("span", {}, when(latest.at)), failed && el("span", {}, sinceWords(latest))];
  const summary = [badge(state), el("span", { class: "words" }, words), sparkline(assertion), el("span", { class: "side" }, side)];
  return disclosure("assertion", summary, () => assertionBody(assertion), open);
}

function otherPartitions(assertion) {
  const { failedPartitions = [], unlistedPartitions = 0, latest, state } = assertion;
  const others = failedPartitions.filter(({ partition }) => partition !== latest?.partition && !isMuted(assertion, partition));
  if (!others.length || state === "disabled") return null;
  return `${counted(others.length + unlistedPartitions, latest?.partition ? "other partition" : "partition")} did not pass either`;
}

// A fixed window's message counts seconds, which nobody reads at a glance.
function headlineOf({ latest, unit, upper }) {
  if (unit !== "s" || !upper || !latest.value || !latest.message?.startsWith("seconds since")) return latest.message;
  return `last changed ${figure(latest.value, unit)} before the check (expected within ${figure(upper, unit)})`;
}

function assertionBody(assertion) {
  const { latest, readers, accepted } = assertion;
  const sources = readers?.map((one) => [sourceOf(one), badge(softened(assertion, one.status)), when(one.at), one.message]);
  return el(
    "div",
    { class: "body" },
    muteControls(assertion),
    assertion.description && el("p", {}, assertion.description),
    latest && cause(latest),
    query("Failing rows", latest?.query),
    assertion.groups && failingGroups(assertion),
    failedPartitions(assertion),
    assertion.traces ? plots(assertion) : el("p", { class: "quiet" }, `No results in the last ${counted(data.days, "day")}.`),
    facts([
      ["Rule", assertion.rule],
      ["Warns unless", assertion.warnRule],
      ["Rows where", assertion.filter && el("code", {}, assertion.filter)],
      ["Partition", latest?.partition && el("code", {}, latest.partition)],
      ["Result", latest && `${latest.message} · ${instant(latest.at)}`],
      ["Failing since", latest?.since && instant(latest.since)],
      ["Checked by", latest && sourceOf(latest)],
      ["Accepted", accepted && `A new normal was accepted ${acceptedWords(accepted)}`],
      ["Schedule", assertion.schedule],
      ["Severity", assertion.warning && "warn: it blocks nothing"],
      ["Owner", assertion.owner],
      ["Runbook", assertion.runbook && linkOrText(assertion.runbook)],
      ["Downstream", assertion.downstream?.map((name) => el("code", { class: "tag" }, name))],
      ["Tags", assertion.tags?.map((tag) => el("span", { class: "tag" }, tag))],
      ["Id", el("code", {}, assertion.id)],
    ]),
    query("Query", assertion.sql),
    sources && grid("Latest on the whole table", ["Checked by", "Verdict", "When", "Message"], sources),
  );
}

// Each reader has a series of its own, with its own baseline, so they are never joined into one line.
function plots(assertion) {
  const draw = (trace) => chart(assertion, trace, { withCalendar: true });
  const holder = el("div", {}, draw(assertion.traces[0]));
  if (assertion.traces.length === 1) return holder;
  const buttons = assertion.traces.map((trace, index) => {
    function choose(event) {
      for (const button of buttons) button.setAttribute("aria-pressed", button === event.currentTarget);
      holder.replaceChildren(draw(trace));
    }
    return el("button", { type: "button", "aria-pressed": String(!index), onclick: choose }, readerName(trace.reader));
  });
  return [el("div", { class: "readers", role: "group", "aria-label": "Measured by" }, buttons), holder];
}

function tableRow(assertions, list, open) {
  const counts = tally(assertions.map(({ state }) => state));
  const changes = assertions
    .filter(({ unit, latest }) => unit === "s" && latest?.value)
    .map(({ latest }) => latest.at - Number(latest.value));
  const states = [...counts].map(([state, count]) => `${count} ${STATES[state].label.replace(/^./, (c) => c.toLowerCase())}`);
  const words = [
    el("span", { class: "name" }, el("code", {}, assertions[0].table), platformTag(assertions[0])),
    el("span", { class: "message" }, states.join(", "), changes.length > 0 && [" · last known change ", when(Math.max(...changes))]),
  ];
  const summary = [badge([...counts.keys()][0]), el("span", { class: "words" }, words), dayStrip(assertions)];
  return disclosure("table", summary, list, open);
}
