// Verdicts by day, in the browser's zone: a strip beside each table, and months of days or partitions in an open row.

const STRIP_DAYS = 30;
const MOST_MONTHS = 12;

// Days are numbered from 1970, so that the next is one more even when the clocks change.
const dayNumber = (seconds) => Math.floor((seconds - new Date(seconds * 1000).getTimezoneOffset() * 60) / DAY);
const dateOfDay = (day) => new Date(day * DAY * 1000);
const dayFormatter = (options) => (day) => dateOfDay(day).toLocaleDateString("en-GB", { ...options, timeZone: "UTC" });
const monthName = dayFormatter({ month: "long", year: "numeric" });
const dayName = dayFormatter({ weekday: "short", ...DATE, year: "numeric" });
const worstOf = (statuses) => statuses.reduce((worst, status) => (RANK[status] < RANK[worst] ? status : worst));

// The worst verdict of each recent day, among a table's assertions.
function dayStrip(assertions) {
  const worst = Array(Math.min(STRIP_DAYS, data.days)).fill(null);
  const today = dayNumber(data.now);
  for (const assertion of assertions) {
    for (const trace of assertion.traces ?? []) {
      for (const { at, status } of pointsOf(assertion, trace, data.now - (worst.length + 1) * DAY)) {
        const back = Math.max(0, today - dayNumber(at));
        if (back < worst.length) worst[back] = worstOf([worst[back] ?? status, status]);
      }
    }
  }
  const days = worst.map((status, back) => {
    const title = `${dayOf(data.now - back * DAY)}: ${STATES[status ?? "unchecked"].label}`;
    return el("span", { class: status && STATES[status].tone, title });
  });
  const bad = worst.filter((status) => status === "fail").length;
  const label = `Failures on ${bad} of the last ${counted(worst.length, "day")}`;
  return el("span", { class: "strip", role: "img", "aria-label": label }, days.reverse());
}

// A chart's results as months. Choosing a day calls back with the place of its worst result among the points.
function calendar(points, choose) {
  const byDay = groupBy(points.keys(), (index) => dayNumber(points[index].at));
  if (byDay.size < 2) return null;
  const buttons = new Map();

  function select(day) {
    for (const [own, button] of buttons) {
      button.tabIndex = own === day ? 0 : -1;
      button.setAttribute("aria-pressed", own === day);
    }
  }
  function cell(day) {
    const number = String(dateOfDay(day).getUTCDate());
    if (!byDay.has(day)) return el("span", { "aria-hidden": "true" }, number);
    const status = worstOf(byDay.get(day).map((index) => points[index].status));
    const worst = byDay.get(day).findLast((index) => points[index].status === status);
    const label = `${dayName(day)}: ${STATES[status].label}`;
    const button = el("button", { type: "button", class: STATES[status].tone, title: label, "aria-label": label }, number);
    button.addEventListener("click", () => choose(worst));
    button.addEventListener("keydown", (event) => move(event, day));
    buttons.set(day, button);
    return button;
  }
  function move(event, from) {
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -7, ArrowDown: 7 }[event.key];
    if (!step) return;
    event.preventDefault();
    const days = [...buttons.keys()];
    const next = buttons.get(step > 0 ? days.find((day) => day >= from + step) : days.findLast((day) => day <= from + step));
    next?.focus();
    next?.click();
  }
  function month(first) {
    const days = Array.from({ length: 31 }, (_, index) => first + index).filter((day) => monthStart(day) === first);
    const [weekdays, cells] = [[..."MTWTFSS"].map((letter) => el("i", { "aria-hidden": "true" }, letter)), days.map(cell)];
    cells[0].style.gridColumnStart = dateOfDay(first).getUTCDay() || 7;
    return el("div", { class: "month" }, el("b", {}, monthName(first)), weekdays, cells);
  }
  const monthStart = (day) => day - dateOfDay(day).getUTCDate() + 1;
  const months = [...new Set([...byDay.keys()].map(monthStart))].slice(-MOST_MONTHS).map(month);
  const node = el("div", { class: "calendar", role: "group", "aria-label": "Worst result of each day" }, months);
  // A day that is further back than the months shown leaves the selection where it is.
  return { node, follow: ({ at }) => buttons.has(dayNumber(at)) && select(dayNumber(at)) };
}
