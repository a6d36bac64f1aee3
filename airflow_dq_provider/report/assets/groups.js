// The groups that failed in an assertion's latest result: each one's value against its bounds, and over time.

const GROUPS_AT_FIRST = 10;

// NULL and the empty text are set apart, so that neither is taken for a text that spells it.
function keyOf({ key }) {
  const parts = key.map((part) => (part ? el("bdi", {}, part) : el("i", {}, part === null ? "NULL" : "empty text")));
  return el("span", { class: "key" }, parts);
}

// Under fixed bounds the groups share one scale. Learned bounds are each group's own, and so is its scale.
function gaugeRange(groups, unit) {
  const numbers = groups
    .flatMap(({ value, lower, upper, warn }) => [value, lower, upper, warn?.lower, warn?.upper])
    .filter(Boolean)
    .map(Number);
  if (!isTime(unit)) numbers.push(0);
  const [low, high] = [Math.min(...numbers), Math.max(...numbers)];
  const margin = (high - low) * 0.08 || 1;
  return [low - margin, high + margin];
}

function gauge(group, [low, high]) {
  const drawing = svg("svg", { class: "gauge", "aria-hidden": "true" });
  if (!group.value) return drawing;
  const share = (value) => ((Number(value) - low) / (high - low)) * 100;
  const x = (value) => `${share(value)}%`;
  const tick = (value, kind) => value && svg("line", { class: kind, x1: x(value), x2: x(value), y1: 0, y2: 20 });
  const [from, to] = [group.lower ?? low, group.upper ?? high];
  return fill(drawing, {}, [
    svg("line", { class: "rule", x1: 0, x2: "100%", y1: 10, y2: 10 }),
    (group.lower || group.upper) && svg("rect", { class: "band", x: x(from), width: `${share(to) - share(from)}%`, height: 20 }),
    [group.lower, group.upper].map((bound) => tick(bound, "edge")),
    [group.warn?.lower, group.warn?.upper].map((bound) => tick(bound, "edge warn")),
    svg("circle", { class: `dot ${STATES[group.status].tone}`, cx: x(group.value), cy: 10, r: 5 }),
  ]);
}

function groupBody(group) {
  const { trace } = group;
  const note = (words) => el("p", { class: "quiet" }, words);
  if (!trace) return note("Only the worst groups of a recent result are charted over time.");
  return el("div", {}, chart(group, trace), trace.failuresOnly && note("Its values are recorded only when it fails."));
}

function failingGroups(assertion) {
  const { by, ...scale } = assertion.grouping;
  const name = ({ key }) => `group ${key.map((part) => part ?? "NULL").join(", ")}`;
  const groups = assertion.groups.map((group) => ({ ...scale, ...group, warning: assertion.warning, status: softened(assertion, group.status), name: name(group) }));
  const learned = assertion.groups.some(({ lower, upper }) => lower || upper);
  const shared = gaugeRange(groups, scale.unit);
  function row(group) {
    const amount = group.value ? el("b", {}, figure(group.value, scale.unit)) : badge(group.status);
    const words = el("span", { class: "words" }, keyOf(group), learned && el("span", { class: "message" }, expectedText(group)));
    const summary = [words, gauge(group, learned ? gaugeRange([group], scale.unit) : shared), el("span", { class: "amount" }, amount)];
    // An earlier value is drawn against the bounds that it had, and not against the latest.
    return disclosure("group", summary, () => groupBody({ ...group, lower: scale.lower, upper: scale.upper }));
  }
  const total = Number(assertion.latest.value);
  const which = total > groups.length ? `The worst ${groups.length} of ${counted(total, "group")}` : counted(total, "group");
  const verb = assertion.state === "warn" ? "with a warning" : "failing";
  const heading = [el("b", {}, `${which} ${verb}`), [`by ${by.join(", ")}`, !learned && expectedText(scale)].filter(Boolean).join(" · ")];
  return el("div", { class: "groups" }, el("p", {}, heading), paged(groups, GROUPS_AT_FIRST, row, "group"));
}
