// States, numbers and times as the page says them.

// The worst come first.
const STATES = {
  fail: { label: "Failing", tone: "bad", mark: "✕" },
  error: { label: "Error", tone: "fault", mark: "!" },
  no_data: { label: "No data", tone: "fault", mark: "∅" },
  silent: { label: "Silent DMF", tone: "unknown", mark: "?" },
  warn: { label: "Warning", tone: "warn", mark: "▲" },
  overdue: { label: "Overdue", tone: "unknown", mark: "?" },
  unchecked: { label: "No result", tone: "unknown", mark: "?" },
  muted: { label: "Muted", tone: "muted", mark: "◌" },
  learning: { label: "Learning", tone: "learn", mark: "…" },
  pass: { label: "Passing", tone: "good", mark: "✓" },
  disabled: { label: "Disabled", tone: "idle", mark: "–" },
  blocked: { label: "Blocked", tone: "bad", mark: "✕" },
  out_of_sync: { label: "Out of sync", tone: "warn", mark: "▲" },
  unknown: { label: "Unknown", tone: "unknown", mark: "?" },
  running: { label: "Running", tone: "learn", mark: "…" },
  unpublished: { label: "Unpublished", tone: "idle", mark: "–" },
  in_sync: { label: "In sync", tone: "good", mark: "✓" },
  published: { label: "Published", tone: "good", mark: "✓" },
};
const RANK = Object.fromEntries(Object.keys(STATES).map((state, index) => [state, index]));
const VERDICTS = { p: "pass", f: "fail", w: "warn", n: "no_data", l: "learning", e: "error" };
const DAY = 86400;

// Under "severity: warn", a failure is shown as a warning.
const softened = ({ warning }, status) => (warning && (status === "fail" || status === "no_data") ? "warn" : status);

const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function duration(seconds) {
  const units = [[2 * DAY, DAY, "d"], [3600, 3600, "h"], [60, 60, "min"], [-Infinity, 1, "s"]];
  const [, size, unit] = units.find(([least]) => seconds >= least);
  return `${Number((seconds / size).toFixed(seconds < 10 * size ? 1 : 0))} ${unit}`;
}

// The unit of a value in seconds since 1970 is "time" and a zone. It is written as the assertion's own messages have it.
const isTime = (unit) => Boolean(unit?.startsWith("time "));

function moment(seconds, unit) {
  const date = new Date(seconds * 1000);
  if (Number.isNaN(date.getTime())) return `${seconds} seconds since 1970`;
  try {
    // Swedish writes ISO 8601.
    return date.toLocaleString("sv-SE", { timeZone: unit.slice("time ".length) }).replace(/ 00:00:00$/, "");
  } catch {
    return date.toISOString(); // The browser does not know the zone.
  }
}

// From text, since a JavaScript number would lose digits.
function figure(text, unit) {
  if (unit === "s") return duration(Number(text));
  if (unit === "groups") return counted(Number(text), "group");
  if (isTime(unit)) return moment(Number(text), unit);
  return text.replace(/\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ",")) + (unit ?? "");
}

const present = () => Math.max(data.now, Date.now() / 1000);
const ago = (seconds) => (present() - seconds < 60 ? "just now" : `${duration(present() - seconds)} ago`);

const formatter = (options) => {
  const format = new Intl.DateTimeFormat("en-GB", options);
  return (seconds) => format.format(seconds * 1000);
};
const CLOCK = { hour: "2-digit", minute: "2-digit" };
const DATE = { day: "numeric", month: "short" };
const instant = formatter({ weekday: "short", ...DATE, year: "numeric", ...CLOCK, timeZoneName: "short" });
const dayOf = formatter(DATE);
const minuteOf = formatter({ ...DATE, ...CLOCK });

const readerName = (reader) => ({ dmf: "DMF", cli: "command line", partitions: "by partition" })[reader] ?? reader.replace(":", " ");

function boundsText({ lower, upper, strict }, unit) {
  if (lower && upper) return lower === upper ? figure(lower, unit) : `${figure(lower, unit)} to ${figure(upper, unit)}`;
  if (!lower && !upper) return null;
  const bound = figure(lower || upper, unit);
  if (isTime(unit)) return strict ? `${lower ? "after" : "before"} ${bound}` : `${bound} or ${lower ? "later" : "earlier"}`;
  return strict ? `${lower ? "more" : "less"} than ${bound}` : `at ${lower ? "least" : "most"} ${bound}`;
}

function expectedText(scale) {
  if (scale.unit === "groups") return "expected none to fail";
  const [own, stricter] = [scale, scale.warn ?? {}].map((bounds) => boundsText(bounds, scale.unit));
  return [own && `expected ${own}`, stricter && `warns unless ${stricter}`].filter(Boolean).join(", ");
}
