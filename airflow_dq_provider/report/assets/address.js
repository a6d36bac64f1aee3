// The view as an address: the search, the filters and the open rows, so that it can be reloaded and shared.
//
// It is read from the query, which alerts use, and from the fragment. It is written to the fragment, which no server
// sees, so that a file's signed address stays valid.

const VIEW_KEYS = ["search", "type", "platform", "owner", "tag", "state", "assertion", "publication"];

function readAddress() {
  const given = [...new URLSearchParams(location.search), ...new URLSearchParams(location.hash.slice(1))];
  return new URLSearchParams(given.filter(([key]) => VIEW_KEYS.includes(key)));
}

function writeAddress(pairs) {
  const others = location.search.slice(1).split("&").filter((pair) => pair && !VIEW_KEYS.includes(pair.split("=")[0]));
  // In Airflow the project may have been found by an assertion that is now closed, so it is named.
  const query = data.source ? new URLSearchParams({ project: data.source }).toString() : others.join("&");
  const view = new URLSearchParams(pairs.filter(([, value]) => value)).toString();
  const ending = (query && `?${query}`) + (view && `#${view}`);
  for (const own of [window, data.source && airflowWindow].filter(Boolean)) {
    try {
      own.history.replaceState(own.history.state, "", own.location.href.split(/[?#]/)[0] + ending);
    } catch {
      // Some viewers of files keep the address from changing, and Safari limits how often it may.
    }
  }
}
