// Building blocks. Every text goes in as a text node, so nothing in the data is ever read as markup.

const data = JSON.parse(document.getElementById("data").textContent);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  node.append(...children.flat(3).filter(Boolean));
  return node;
}

const el = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) (groups.get(keyOf(item)) ?? groups.set(keyOf(item), []).get(keyOf(item))).push(item);
  return groups;
}

// A row that builds its body when it is first opened.
function disclosure(className, summary, body, open = false) {
  const details = el("details", { class: className }, el("summary", {}, summary));
  const build = () => details.open && details.children.length === 1 && details.append(body());
  details.addEventListener("toggle", build);
  details.open = open;
  build();
  return details;
}

// A long list is drawn a part at a time. The items to keep in view are added to the first part, wherever they are.
function paged(all, size, draw, noun, keep = () => false) {
  const [kept, rest] = [all.slice(size).filter(keep), all.slice(size).filter((item) => !keep(item))];
  const items = [...all.slice(0, size), ...kept, ...rest];
  const list = el("div", { class: "list" });
  const more = el("button", { type: "button", class: "more" });
  let shown = 0;
  function extend() {
    const rows = items.slice(shown, (shown += shown ? size : size + kept.length)).map((item) => draw(item));
    more.before(...rows);
    more.textContent = `Show more (${counted(items.length - shown, noun)} left)`;
    if (shown >= items.length) more.remove();
    return rows;
  }
  more.addEventListener("click", () => extend()[0].querySelector("summary").focus());
  list.append(more);
  extend();
  return list;
}

function facts(pairs) {
  const known = pairs.filter(([, value]) => value);
  return el("dl", {}, known.map(([label, value]) => [el("dt", {}, label), el("dd", {}, value)]));
}

function grid(caption, headings, rows) {
  const head = el("tr", {}, headings.map((heading) => el("th", { scope: "col" }, heading)));
  const body = rows.map((cells) => el("tr", {}, cells.map((cell, index) => el("td", { "data-heading": headings[index] }, cell && el("span", {}, cell)))));
  const table = el("table", {}, el("caption", {}, caption), el("thead", {}, head), el("tbody", {}, body));
  return el("div", { class: "grid" }, table);
}

function copyButton(source, what) {
  const button = el("button", { type: "button", class: "copy", "aria-label": `Copy ${what}` }, "Copy");
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(source.textContent);
      button.textContent = "Copied";
    } catch {
      // Browsers keep the clipboard from pages that are served without TLS.
      getSelection().selectAllChildren(source);
      button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
  return button;
}

function linkOrText(text) {
  if (!/^https?:\/\/\S+$/i.test(text)) return text;
  const link = el("a", { href: text, target: "_blank", rel: "noopener noreferrer" }, text);
  // Airflow's frame may not open windows.
  return theme.framed ? [link, " ", copyButton(link, "the link")] : link;
}

function badge(state) {
  const { label, tone, mark } = STATES[state] ?? { label: state, tone: "idle", mark: "·" };
  return el("span", { class: `badge ${tone}` }, el("i", { "aria-hidden": "true" }, mark), label);
}

function when(seconds) {
  if (seconds == null) return null;
  return el("time", { datetime: new Date(seconds * 1000).toISOString(), title: instant(seconds) }, ago(seconds));
}

function shares(counts) {
  return [...counts].map(([state, count]) => {
    const part = el("span", { class: STATES[state].tone });
    part.style.flexGrow = count;
    return part;
  });
}
