// What every page of ours does when Airflow frames it, and what a notice does by itself. It runs before the body.

// The window of Airflow's UI, if that is what holds this page.
const airflowWindow = (() => {
  try {
    return parent !== window && parent.location.pathname.includes("/plugin/") ? parent : null;
  } catch {
    return null; // Another site's frame.
  }
})();

// Airflow opens the frame at the page's bare address, whatever its own address asks for.
if (airflowWindow && !location.search) {
  const { search, hash } = airflowWindow.location;
  if (search) location.replace(search + hash);
  else if (hash) history.replaceState(null, "", hash);
}

// Airflow's frame may not load another page in the window around it, so Airflow's own router is asked to show one.
function showInAirflow(href) {
  airflowWindow.history.pushState(null, "", href);
  airflowWindow.dispatchEvent(new PopStateEvent("popstate"));
}

addEventListener("DOMContentLoaded", () => {
  const login = document.getElementById("login");
  const next = location.pathname + location.search + location.hash;
  if (login && airflowWindow) login.replaceWith("Reload to log in again.");
  else if (login) location.replace(`${login.href}?${new URLSearchParams({ next })}`);
  if (document.querySelector("main[aria-busy]")) setTimeout(() => location.reload(), 1000);
});
