// What an open row says of a failure: its cause, its query, the task run behind it, and the partitions that fail.

function query(label, sql) {
  if (!sql) return null;
  const code = el("pre", {}, sql);
  return el("div", { class: "query" }, el("p", {}, label, copyButton(code, "the query")), code);
}

// Who measured a result. A task is a link to its run, or to the task itself where the run was not recorded.
function sourceOf({ reader, task }) {
  if (!task) return readerName(reader);
  const { dag_id: dag, task_id: name, run_id: run, map_index: index } = task;
  const words = [readerName(reader), run && `, run ${run}`].filter(Boolean).join("");
  if (!data.airflow) return words;
  const parts = ["dags", dag, ...(run ? ["runs", run] : []), "tasks", name, ...(run && index >= 0 && index !== null ? ["mapped", index] : [])];
  const link = el("a", { href: [data.airflow, ...parts.map(encodeURIComponent)].join("/"), class: "task" }, words);
  link.addEventListener("click", (event) => {
    if (!airflowWindow || !data.source) return;
    event.preventDefault();
    showInAirflow(link.href);
  });
  return link;
}

function cause({ explanation }) {
  if (!explanation) return null;
  const { at, lines } = explanation;
  const heading = el("p", {}, el("b", {}, "Explanation"), el("span", { class: "quiet" }, ` from ${minuteOf(at)} (`, when(at), ")"));
  return el("div", { class: "cause" }, heading, lines.map((line) => el("p", {}, line)));
}

const sinceWords = ({ since, at }) => since < at && `since ${minuteOf(since)}`;

function failedPartitions(assertion) {
  const { failedPartitions: failed = [], unlistedPartitions = 0, latest } = assertion;
  // The row itself tells all about a single one.
  if (!failed.some(({ partition }) => partition !== latest?.partition)) return null;
  function row(result) {
    const state = isMuted(assertion, result.partition) ? "muted" : softened(assertion, result.status);
    const words = [el("code", {}, result.partition), el("span", { class: "message" }, result.message)];
    const side = el("span", { class: "side" }, el("span", {}, when(result.at)), el("span", {}, sinceWords(result)));
    const body = () => el("div", {}, cause(result), facts([["Checked by", sourceOf(result)]]), query("Failing rows", result.query));
    return disclosure("partition", [badge(state), el("span", { class: "words" }, words), side], body);
  }
  const total = counted(failed.length + unlistedPartitions, "partition");
  const heading = el("p", {}, el("b", {}, `${total} did not pass`), unlistedPartitions > 0 && `${failed.length} are listed`);
  return el("div", { class: "partitions" }, heading, paged(failed, 10, row, "partition"));
}
