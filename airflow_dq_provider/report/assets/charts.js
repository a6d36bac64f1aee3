// An assertion's values against its bounds: small in a row, and large with axes and a readout.

// A partition that names a date is drawn on that date, and any other at the time of its check.
function timeOfPartition(partition) {
  const [, month, day = "-01", clock = "00:00"] = /\b(\d{4}-\d\d)(-\d\d)?(?:[ T](\d\d:\d\d)|\b)/.exec(partition) ?? [];
  const at = new Date(`${month}${day}T${clock}`) / 1000;
  return at <= data.now + 2 * DAY ? at : null;
}
const PARTITION_TIMES = data.partitionNames.map(timeOfPartition);

// Leaving out the results before "from" is quicker.
function pointsOf(assertion, trace, from = -Infinity) {
  const [values, lowers, uppers, partitions] = [trace.values, trace.lowers, trace.uppers, trace.partitions].map((text) => text?.split(",") ?? []);
  const points = [];
  let checked = 0;
  trace.steps.split(",").forEach((step, index) => {
    if ((checked += Number(step)) < from) return;
    points.push({
      at: PARTITION_TIMES[partitions[index]] ?? checked,
      checked,
      partition: data.partitionNames[partitions[index]],
      status: softened(assertion, VERDICTS[trace.statuses[index]]),
      value: values[index] || null,
      lower: lowers[index] || assertion.lower,
      upper: uppers[index] || assertion.upper,
      message: trace.messages?.[index],
      warnLower: assertion.warn?.lower,
      warnUpper: assertion.warn?.upper,
    });
  });
  return trace.partitions ? points.sort((one, other) => one.at - other.at) : points;
}

function rangeOf(points) {
  const numbers = (...names) => points.flatMap((point) => names.map((name) => point[name])).filter(Boolean).map(Number);
  const values = numbers("value");
  if (!values.length) return [0, 1];
  const [least, most] = [Math.min(...values), Math.max(...values)];
  // A bound that is far away would flatten the line, so it is left off the chart.
  const reach = most > least ? 3 * (most - least) : Infinity;
  const near = numbers("lower", "upper", "warnLower", "warnUpper").filter((bound) => bound >= least - reach && bound <= most + reach);
  const [low, high] = [Math.min(least, ...near), Math.max(most, ...near)];
  const margin = (high - low) * 0.1 || Math.abs(high) * 0.1 || 1;
  return [low - margin, high + margin];
}

// Time runs up to now, so that results which have stopped leave a gap on the right.
function scales(points, { left, right, top, bottom }) {
  const end = Math.max(data.now, points.at(-1).at);
  const start = Math.min(points[0].at, end - 3600);
  const [low, high] = rangeOf(points);
  const round = (position) => Math.round(position * 10) / 10;
  const x = (at) => round(left + ((at - start) / (end - start)) * (right - left));
  const y = (value) => round(Math.min(bottom, Math.max(top, bottom - ((value - low) / (high - low)) * (bottom - top))));
  return { x, y, start, end, low, high, left, right, top, bottom };
}

function runsOf(points, belongs) {
  const runs = [[]];
  for (const point of points) belongs(point) ? runs.at(-1).push(point) : runs.push([]);
  return runs.filter((run) => run.length);
}

function marks(points, scale, size, joined = true) {
  const { x, y, low, high } = scale;
  const path = (pairs) => `M${pairs.map(([across, value]) => `${across} ${y(Number(value))}`).join("L")}`;
  const shapes = [];
  for (const run of runsOf(points, (point) => point.lower || point.upper)) {
    const spots = run.map((point) => [x(point.at), point]);
    if (run.length === 1) spots.unshift([Math.max(scale.left, spots[0][0] - 8 * size), run[0]]);
    const area = [...spots.map(([at, p]) => [at, p.upper ?? high]), ...spots.map(([at, p]) => [at, p.lower ?? low]).reverse()];
    shapes.push(svg("path", { class: "band", d: `${path(area)}Z` }));
    for (const side of ["lower", "upper"]) {
      const edge = spots.map(([at, point]) => [at, point[side]]).filter(([, bound]) => bound > low && bound < high);
      if (edge.length) shapes.push(svg("path", { class: "edge", d: path(edge) }));
    }
  }
  for (const bound of [points[0].warnLower, points[0].warnUpper].filter((one) => one > low && one < high)) {
    shapes.push(svg("path", { class: "edge warn", d: path([[scale.left, bound], [scale.right, bound]]) }));
  }
  for (const run of runsOf(points, (point) => joined && point.value)) {
    shapes.push(svg("path", { class: "line", d: `${path(run.map((point) => [x(point.at), point.value]))}h0` }));
  }
  for (const point of points) {
    const { tone } = STATES[point.status];
    const broke = point.status === "fail" || point.status === "warn";
    if (!point.value) {
      shapes.push(svg("rect", { class: `dot ${tone}`, x: x(point.at) - 1, y: scale.bottom - 3 * size, width: 2, height: 3 * size }));
    } else if (broke || point === points.at(-1) || points.length < 12) {
      const radius = broke ? size * 1.25 : size;
      shapes.push(svg("circle", { class: `dot ${tone}`, cx: x(point.at), cy: y(Number(point.value)), r: radius }));
    }
  }
  return shapes;
}

function sparkline(assertion) {
  const chart = svg("svg", { class: "spark", viewBox: "0 0 180 36", "aria-hidden": "true" });
  if (!assertion.traces) return chart;
  const points = pointsOf(assertion, assertion.traces[0]);
  return fill(chart, {}, marks(points, scales(points, { left: 3, right: 176, top: 2, bottom: 34 }), 2));
}

function tickLabel(value, unit, step, format) {
  if (unit === "s") return duration(value);
  if (!isTime(unit)) return format.format(value) + (unit === "%" ? unit : "");
  const [day, clock = "00:00:00"] = moment(value, unit).split(/[ T]/);
  return step >= DAY ? day : step >= 60 ? `${day.slice(5)} ${clock.slice(0, 5)}` : clock;
}

function valueTicks(low, high, unit) {
  const extent = isTime(unit) ? high - low : unit === "s" ? high : 0;
  const base = [DAY, 3600, 60].find((size) => extent >= 3 * size) ?? 1;
  const rough = (high - low) / 5 / base;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = base * power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough * 0.999);
  const first = Math.ceil(low / step);
  const digits = Math.min(8, Math.max(1, Math.ceil(Math.log10(Math.max(-low, high) / step)) + 1));
  const notation = high >= 1e15 || low <= -1e15 ? "scientific" : Math.max(-low, high) >= 1e5 ? "compact" : "standard";
  const format = new Intl.NumberFormat("en", { notation, maximumSignificantDigits: digits });
  return Array.from({ length: 6 }, (_, index) => (first + index) * step + 0)
    .filter((value) => value <= high)
    .map((value) => [value, tickLabel(value, unit, step, format)]);
}

function axes(points, scale, unit) {
  const { x, y, start, end, left, right, bottom } = scale;
  const values = points.filter((point) => point.value).map((point) => Number(point.value));
  const whole = values.every(Number.isInteger);
  const signed = values.some((value) => value < 0);
  const ticks = values.length ? valueTicks(scale.low, scale.high, unit) : [];
  const rows = ticks
    .filter(([value]) => (signed || value >= 0) && (!whole || Number.isInteger(value)))
    .map(([value, label]) => [
      svg("path", { class: "rule", d: `M${left} ${y(value)}H${right}` }),
      svg("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, label),
    ]);
  const count = Math.max(1, Math.floor((right - left) / 170));
  const labels = Array.from({ length: count + 1 }, (_, index) => {
    const at = start + ((end - start) * index) / count;
    const anchor = index === 0 ? "start" : index === count ? "end" : "middle";
    return svg("text", { x: x(at), y: bottom + 18, "text-anchor": anchor }, (end - start > 7 * DAY ? dayOf : minuteOf)(at));
  });
  return [...rows, ...labels];
}

function chart(assertion, trace, { withCalendar = false } = {}) {
  const width = Math.max(300, document.querySelector("main").clientWidth - 90);
  const points = pointsOf(assertion, trace);
  const months = withCalendar && calendar(points, show);
  const scale = scales(points, { left: isTime(assertion.unit) ? 80 : 68, right: width - 10, top: 8, bottom: 178 });
  const cursor = svg("path", { class: "cursor" });
  const readout = el("figcaption");
  const drawing = svg(
    "svg",
    { viewBox: `0 0 ${width} 202`, tabindex: 0, role: "slider", "aria-valuemin": 1, "aria-valuemax": points.length },
    axes(points, scale, assertion.unit),
    cursor,
    marks(points, scale, 3, !trace.failuresOnly),
  );
  drawing.setAttribute("aria-label", `History of ${assertion.name}. The arrow keys move through it`);
  let current;
  function show(index) {
    current = Math.min(points.length - 1, Math.max(0, index));
    const { at, checked, partition, status, value, lower, upper, message } = points[current];
    const time = partition ? [partition, `checked ${minuteOf(checked)}`] : [instant(at)];
    const words = [...time, value ? expectedText({ ...assertion, lower, upper }) : message].filter(Boolean).join(" · ");
    if (months) months.follow(points[current]);
    const amount = value && figure(value, assertion.unit);
    readout.replaceChildren(badge(status), amount ? el("b", {}, amount) : "", el("span", {}, words));
    cursor.setAttribute("d", `M${scale.x(at)} ${scale.top}V${scale.bottom}`);
    drawing.setAttribute("aria-valuenow", current + 1);
    drawing.setAttribute("aria-valuetext", [STATES[status].label, amount, words].filter(Boolean).join(", "));
  }
  function point(event) {
    const box = drawing.getBoundingClientRect();
    const across = ((event.clientX - box.left) / box.width) * width;
    const distances = points.map((point) => Math.abs(scale.x(point.at) - across));
    show(distances.lastIndexOf(Math.min(...distances)));
  }
  // A finger that taps does not move.
  drawing.addEventListener("pointerdown", point);
  drawing.addEventListener("pointermove", point);
  drawing.addEventListener("keydown", (event) => {
    const moves = { ArrowLeft: -1, ArrowRight: 1, PageDown: -10, PageUp: 10, Home: -Infinity, End: Infinity };
    if (!(event.key in moves)) return;
    event.preventDefault();
    show(current + moves[event.key]);
  });
  // Among partitions, the one that the row is about need not be the last.
  const own = trace.partitions ? points.findIndex(({ partition }) => partition === assertion.latest?.partition) : -1;
  show(own < 0 ? Infinity : own);
  return el("figure", {}, drawing, readout, months && months.node);
}
