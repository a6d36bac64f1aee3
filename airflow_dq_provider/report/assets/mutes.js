// Mutes: who set one, why and until when. In Airflow, those who may edit DAGs also get buttons to set and lift them.

const MAY_MUTE = document.documentElement.hasAttribute("data-may-mute");
const MUTE_LENGTHS = ["1 hour", "4 hours", "1 day", "3 days", "7 days", "30 days", "365 days"];

const mutesOf = (assertion) => (assertion.mutes ?? []).filter(({ until }) => until > present());
const isMuted = (assertion, partition) => mutesOf(assertion).some((mute) => !mute.partition || mute.partition === partition);

function muteWords({ partition, until, by, reason }) {
  return `${partition ? `Partition ${partition} is muted` : "Muted"} by ${by} until ${minuteOf(until)}: ${reason}`;
}

// A page may be kept for longer than a mute lasts. This returns whether a failure has come back for that reason.
function endMutes(assertion) {
  if (!(assertion.unmuted?.at <= present())) return false;
  assertion.state = assertion.unmuted.state;
  delete assertion.unmuted;
  return true;
}

// The page is loaded again afterwards, so that it shows what history now holds.
async function sendMute(route, assertion, members, button, problem) {
  button.disabled = true;
  problem.textContent = "";
  try {
    const response = await fetch(route, {
      method: "POST",
      headers: { "Content-Type": "application/json", "X-Requested-With": "airflow-dq" },
      body: JSON.stringify({ project: data.source, assertion: assertion.id, ...members }),
      signal: AbortSignal.timeout(90_000),
    });
    if (response.ok) return location.reload();
    const { detail } = await response.json();
    const refusal = typeof detail === "string" ? detail : "The request was refused.";
    problem.textContent = response.status === 401 ? "Your login has ended. Reload to log in again." : refusal;
  } catch {
    problem.textContent = "Airflow did not answer. Reload to see whether the change was made.";
  }
  button.disabled = false;
}

function muteForm(assertion, problem) {
  const field = (label, control, kind) => el("label", { class: kind }, el("span", {}, label), control);
  const failed = (assertion.failedPartitions ?? []).map(({ partition }) => new Option(`Partition ${partition}`, partition));
  const scope = el("select", {}, new Option("The whole assertion", ""), failed);
  const length = el("select", {}, MUTE_LENGTHS.map((one) => new Option(one, one)), new Option("Until…", ""));
  const end = el("input", { type: "datetime-local" });
  const reason = el("input", { type: "text", required: "", maxlength: 1000, placeholder: "A few words, or a ticket" });
  const endField = field("Until", end);
  const button = el("button", { type: "submit", class: "primary" }, "Mute");
  function chooseLength() {
    endField.hidden = Boolean(length.value);
    end.required = !length.value;
  }
  function submit(event) {
    event.preventDefault();
    const until = length.value || new Date(end.value).toISOString();
    sendMute("mute", assertion, { partition: scope.value || null, until, reason: reason.value }, button, problem);
  }
  length.value = "1 day";
  length.addEventListener("change", chooseLength);
  chooseLength();
  // Where only a partition fails, muting the whole assertion would also hide tomorrow's failure.
  scope.value = assertion.latest?.partition ?? "";
  scope.selectedIndex = Math.max(0, scope.selectedIndex);
  const fields = [failed.length > 0 && field("What", scope), field("For", length), endField, field("Reason", reason, "wide")];
  return el("form", { class: "mute-form", onsubmit: submit }, fields, button);
}

function muteControls(assertion) {
  const mutes = mutesOf(assertion);
  const mayAdd = MAY_MUTE && assertion.state !== "disabled";
  if (!mutes.length && !mayAdd) return null;
  const problem = el("p", { class: "problem", role: "alert" });
  const lines = mutes.map((mute) => {
    const lift = el("button", { type: "button" }, "Unmute");
    lift.addEventListener("click", () => sendMute("unmute", assertion, { partition: mute.partition }, lift, problem));
    return el("p", { class: "mute" }, el("span", {}, muteWords(mute), el("span", { class: "quiet" }, " (set ", when(mute.at), ")")), MAY_MUTE && lift);
  });
  const add = el("button", { type: "button" }, mutes.some(({ partition }) => !partition) ? "Change the mute…" : "Mute…");
  add.addEventListener("click", () => {
    const form = muteForm(assertion, problem);
    add.replaceWith(form);
    form.querySelector(".wide input").focus();
  });
  return el("div", { class: "mutes" }, lines, mayAdd && add, problem);
}
