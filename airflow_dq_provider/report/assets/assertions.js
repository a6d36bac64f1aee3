// The rows of assertions and of their tables.

const isTrouble = (assertion) => RANK[assertion.state] < RANK.muted;
const failedPart = (assertion) => assertion.partitions?.slice(0, 1).find((part) => RANK[part.status] <= RANK.warn);

function tally(assertions) {
  const counts = new Map();
  for (const { state } of assertions) counts.set(state, (counts.get(state) ?? 0) + 1);
  return new Map([...counts].sort(([one], [other]) => RANK[one] - RANK[other]));
}

function assertionRow(assertion, withTable) {
  const { latest, note, state } = assertion;
  const part = failedPart(assertion);
  const unsound = ["fail", "error", "no_data", "warn", "muted"].includes(state);
  const lasting = unsound && assertion.since < latest.at;
  const words = [
    el("span", { class: "name" }, withTable && el("code", {}, assertion.table), el("b", {}, assertion.name)),
    latest && (unsound || !note) && el("span", { class: "message" }, headlineOf(assertion)),
    !latest && !part && assertion.partitions && el("span", { class: "message" }, partitionWords(assertion.partitions[0])),
    note && el("span", { class: "message" }, note),
    mutesOf(assertion).map((mute) => el("span", { class: "message decision" }, muteWords(mute))),
    part && el("span", { class: "message part" }, `Its latest partition did not pass: ${part.partition}`),
  ];
  const side = [
    latest && el("span", {}, when(latest.at)),
    lasting && el("span", {}, `since ${dayOf(assertion.since)}`),
  ];
  const summary = [badge(state), el("span", { class: "words" }, words), sparkline(assertion), el("span", { class: "side" }, side)];
  return disclosure("assertion", summary, () => assertionBody(assertion));
}

const partitionWords = ({ partition, status, at }) => [`Latest partition: ${STATES[status].label.toLowerCase()}, `, when(at), ` (${partition})`];

// A fixed window's message counts seconds, which nobody reads at a glance.
function headlineOf({ latest, unit, upper }) {
  if (unit !== "s" || !upper || !latest.value || !latest.message?.startsWith("seconds since")) return latest.message;
  return `last changed ${figure(latest.value, unit)} before the check (expected within ${figure(upper, unit)})`;
}

function assertionBody(assertion) {
  const { latest, readers, partitions } = assertion;
  const results = (caption, first, rows, label) =>
    grid(caption, [first, "Verdict", "When", "Message"], rows.map((row) => [label(row), badge(row.status), when(row.at), row.message]));
  return el(
    "div",
    { class: "body" },
    muteControls(assertion),
    assertion.description && el("p", {}, assertion.description),
    assertion.traces ? plots(assertion) : el("p", { class: "quiet" }, `No results in the last ${counted(data.days, "day")}.`),
    assertion.groups && failingGroups(assertion),
    facts([
      ["Rule", assertion.rule],
      ["Warns unless", assertion.warnRule],
      ["Rows where", assertion.filter && el("code", {}, assertion.filter)],
      ["Latest", latest && `${latest.message} · ${instant(latest.at)} · ${readerName(latest.reader)}`],
      ["Schedule", assertion.schedule],
      ["Severity", assertion.warning && "warn: it blocks nothing"],
      ["Owner", assertion.owner],
      ["Runbook", assertion.runbook && linkOrText(assertion.runbook)],
      ["Downstream", assertion.downstream?.map((name) => el("code", { class: "tag" }, name))],
      ["Tags", assertion.tags?.map((tag) => el("span", { class: "tag" }, tag))],
      ["Id", el("code", {}, assertion.id)],
    ]),
    query("Query", assertion.sql),
    query("Failing rows", latest?.query),
    query("Failing rows of the partition", failedPart(assertion)?.query),
    readers && results("Latest from each source", "Source", readers, (row) => readerName(row.reader)),
    partitions && results("Latest partitions", "Partition", partitions, (row) => el("code", {}, row.partition)),
  );
}

function query(label, sql) {
  if (!sql) return null;
  const code = el("pre", {}, sql);
  return el("div", { class: "query" }, el("p", {}, label, copyButton(code, "the query")), code);
}

// Each reader has a series of its own, with its own baseline, so they are never joined into one line.
function plots(assertion) {
  const width = chartWidth();
  const holder = el("div", {}, chart(assertion, assertion.traces[0], width));
  if (assertion.traces.length === 1) return holder;
  const buttons = assertion.traces.map((trace, index) => {
    function choose(event) {
      for (const button of buttons) button.setAttribute("aria-pressed", button === event.currentTarget);
      holder.replaceChildren(chart(assertion, trace, width));
    }
    return el("button", { type: "button", "aria-pressed": String(!index), onclick: choose }, readerName(trace.reader));
  });
  return [el("div", { class: "readers", role: "group", "aria-label": "Measured by" }, buttons), holder];
}

function tableRow(assertions, open) {
  const counts = tally(assertions);
  const changes = assertions
    .filter(({ unit, latest }) => unit === "s" && latest?.value)
    .map(({ latest }) => latest.at - Number(latest.value));
  const states = [...counts].map(([state, count]) => `${count} ${STATES[state].label.replace(/^./, (c) => c.toLowerCase())}`);
  const words = [
    el("code", { class: "name" }, assertions[0].table),
    el("span", { class: "message" }, states.join(", "), changes.length > 0 && [" · last known change ", when(Math.max(...changes))]),
  ];
  const summary = [badge([...counts.keys()][0]), el("span", { class: "words" }, words), calendar(assertions)];
  return disclosure("table", summary, () => paged(assertions, 50, (one) => assertionRow(one, false), "assertion"), open);
}
