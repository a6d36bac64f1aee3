// The rows of publications.

const isRunning = ({ runs }) => runs[0]?.status === "running";

// The latest run that has ended, if it did not publish.
function failedRun({ runs }) {
  const ended = runs.find(({ status }) => status !== "running");
  return ended?.status === "published" ? null : ended;
}

const isBehind = (publication) => publication.state === "out_of_sync" || Boolean(failedRun(publication));
const needsLook = (publication) => isBehind(publication) || publication.state === "unknown";

// All that is true of it, the most pressing first. Green alone would hide that readers did not get the latest data.
function statesOf(publication) {
  const failure = failedRun(publication)?.status;
  const own = publication.state !== "in_sync" || !failure;
  return [isRunning(publication) && "running", failure, own && publication.state].filter(Boolean);
}

function publicationRow(publication, open) {
  const { target, kind, reasons, published, runs } = publication;
  const failure = failedRun(publication);
  const [first, ...others] = statesOf(publication);
  const kept = runs.find(({ status }) => status === "published")?.quarantined;
  const line = (tone, ...words) => el("span", { class: `message ${tone}` }, words);
  const words = [
    el("span", { class: "name" }, el("code", {}, target), el("span", { class: "tag" }, kind ? `publication · ${kind}` : "publication"), others.map(badge)),
    isRunning(publication) && line("", "A run started ", when(runs[0].started), "."),
    failure && line("part", `Its ${isRunning(publication) ? "previous" : "latest"} run ${failure.status === "blocked" ? "was blocked" : "failed"}. ${failure.error ?? ""}`),
    reasons.map((reason) => line("", reason)),
    kept && line("", `It was published without ${counted(Number(kept), "quarantined row")}.`),
  ];
  const side = el("span", { class: "side" }, published != null && el("span", {}, "published ", when(published)));
  return disclosure("publication", [badge(first), el("span", { class: "words" }, words), side], () => runHistory(runs), open);
}

function runHistory(runs) {
  const columns = Object.entries({
    Started: (run) => instant(run.started),
    Status: (run) => badge(run.status),
    Trigger: (run) => run.trigger,
    Rows: (run) => run.rows && figure(run.rows),
    Quarantined: (run) => run.quarantined && figure(run.quarantined),
    Took: (run) => run.ended != null && duration(run.ended - run.started),
    Warehouse: (run) => run.warehouse,
    Error: (run) => run.error,
  }).filter(([, of]) => runs.some(of));
  const rows = runs.map((run) => columns.map(([, of]) => of(run)));
  const empty = el("p", { class: "quiet" }, "No run has been recorded.");
  return el("div", { class: "body" }, runs.length > 0 ? grid("History", columns.map(([name]) => name), rows) : empty);
}
