// The address `#VIEW?FIELDS` shows what the service draws at `ui/VIEW?FIELDS`. Only that markup is ever parsed as HTML.

const VIEWS = ["incidents", "incident", "trace", "lineage", "console"];
const REFRESH_MS = 10_000;
const REFRESH_PATIENCE_MS = 20_000; // a service that hangs must not pass for a quiet night

const $ = (selector) => document.querySelector(selector);
const main = $("main");
let visit = new AbortController(); // ends with the view, so that a late answer can't land in another
let saidAt = 0;

function route() {
  const [, name, fields] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  return { view: VIEWS.includes(name) ? name : "incidents", fields: new URLSearchParams(fields) };
}

function addressOf(view, fields) {
  const given = new URLSearchParams([...fields].filter(([, value]) => value));
  return `#${view}${given.size ? "?" : ""}${given}`;
}

function filled(form) {
  return [...new FormData(form)].map(([name, value]) => [name, value.trim()]).filter(([, value]) => value);
}

function say(text, kind = "") {
  Object.assign($("#notice"), { textContent: text, className: kind });
  delete $("#notice").dataset.waited;
  saidAt = performance.now();
}

function countWait() {
  const seconds = Math.round((performance.now() - saidAt) / 1000);
  if (seconds > 1) $("#notice.busy")?.setAttribute("data-waited", `${seconds} s`);
}

function fill(parent, markup) {
  parent.innerHTML = markup;
  for (const each of (parent.content ?? parent).querySelectorAll("[data-origin]")) each.textContent = location.origin;
}

function askForToken(problem = "") {
  visit.abort();
  sessionStorage.removeItem("token");
  main.replaceChildren();
  $("#sign-in").hidden = false;
  $("#sign-out").hidden = true;
  $("#sign-in input").focus();
  say(problem, "error");
}

class Unreachable extends Error {}

async function ask(path, body, patienceMs) {
  const { signal } = visit;
  const limited = patienceMs ? AbortSignal.any([signal, AbortSignal.timeout(patienceMs)]) : signal;
  const headers = { Authorization: `Bearer ${sessionStorage.getItem("token")}`, "Content-Type": "application/json" };
  const sent = body ? { method: "POST", body: JSON.stringify(body) } : {};
  const response = await fetch(path, { headers, signal: limited, ...sent }).catch((error) => {
    throw signal.aborted ? error : new Unreachable("The service can't be reached.");
  });
  const text = await response.text();
  if (response.ok) return text;
  const isOurs = response.headers.get("Content-Type")?.includes("json");
  const problem = (isOurs && JSON.parse(text).error) || `The service answered with status ${response.status}.`;
  if (response.status === 401) askForToken("The service refused this token.");
  if (response.status === 403 && !main.children.length) askForToken(problem);
  throw new Error(problem);
}

function fetchView(patienceMs) {
  const { view, fields } = route();
  fields.delete("query"); // it can be longer than a request line may be
  return ask(`ui/${view}?${fields}`, null, patienceMs);
}

// Runs `work` with a notice and without a second press of `button`, and shows what comes of it.
async function busy(text, button, work) {
  if (button?.ariaDisabled) return;
  const { signal } = visit;
  if (button) button.ariaDisabled = "true";
  say(text, "busy");
  try {
    const outcome = await work();
    if (!signal.aborted) say(outcome ?? "");
  } catch (error) {
    if (!signal.aborted) say(error.message, "error");
  } finally {
    if (button) button.ariaDisabled = null;
  }
}

function signIn(token) {
  if (!/^[ -~]+$/.test(token)) return askForToken("That is not a token.");
  sessionStorage.setItem("token", token);
  show();
}

async function show() {
  const given = location.hash.match(/[#?&]token=([^&]*)/);
  if (given) {
    history.replaceState(null, "", location.hash.replace(given[0], "") || location.pathname);
    return signIn(new URLSearchParams(`token=${given[1].replaceAll("+", "%2B")}`).get("token"));
  }
  if (!sessionStorage.getItem("token")) return askForToken();
  visit.abort();
  const { signal } = (visit = new AbortController());
  const { view, fields } = route();
  $("#sign-in").hidden = true;
  $("#sign-out").hidden = false;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash.startsWith(`#${view}`) ? "page" : null;
  main.inert = true;
  await busy("Loading…", null, async () => {
    try {
      fill(main, await fetchView());
    } catch (error) {
      if (!signal.aborted) showFailure(view, error);
      throw error;
    }
  });
  if (signal.aborted) return;
  main.inert = false;
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
  document.title = `${$("[data-title]")?.dataset.title ?? $("main h1")?.textContent ?? "Error"} · graphsvc`;
  prepare(fields);
}

// Keeps a form that holds what was mistyped, and nothing that could pass for the answer.
function showFailure(view, error) {
  const kept = $(`form[data-view=${view}]`) ? [$("main h1"), $("main form")] : [];
  const retry = Object.assign(document.createElement("button"), { textContent: "Try again", onclick: show });
  retry.toggleAttribute("data-retry", error instanceof Unreachable);
  main.replaceChildren(...kept, retry);
}

function prepare(fields) {
  for (const id of main.querySelectorAll(".gs-cause .gs-id")) {
    const href = addressOf("trace", [["id", id.textContent]]);
    id.replaceWith(Object.assign(document.createElement("a"), { href, textContent: id.textContent }));
  }
  if ($(".gs-node-cause")) centre($(".gs-node-cause"), $(".gs-graph"));
  if ($("#live")) markUpdated();
  // Someone else's link may hold a costly query, so only named ones run by themselves.
  if ($("textarea")) $("textarea").value = fields.get("query") ?? "";
  if ($("form[data-query]")?.checkValidity()) run($("form[data-query]"));
}

// On a narrow screen the graph scrolls sideways.
function centre(node, frame) {
  const [inner, outer] = [node, frame].map((each) => each.getBoundingClientRect());
  frame.scrollLeft += inner.left + inner.width / 2 - (outer.left + outer.width / 2);
}

function markUpdated() {
  $("#updated").textContent = `Refreshes by itself. Last updated at ${new Date().toISOString().slice(11, 19)} UTC.`;
}

async function refresh() {
  const fresh = document.createElement("template");
  fill(fresh, await fetchView(REFRESH_PATIENCE_MS));
  const [shown, next] = [$("#live"), fresh.content.querySelector("#live")];
  if (shown && !shown.isEqualNode(next)) {
    const focused = shown.contains(document.activeElement) && document.activeElement.hash;
    shown.replaceWith(next);
    [...next.querySelectorAll("a:not(.mark)")].find((link) => link.hash === focused)?.focus();
  }
  if (shown) markUpdated();
}

async function keepFresh() {
  const { signal } = visit;
  if ($("[data-retry]") && !main.inert) show();
  else if ($("#live") && !document.hidden && !main.inert) {
    try {
      await refresh();
      if ($("#notice.stale")) say("");
    } catch (error) {
      if (!signal.aborted) say(`This list may be out of date. ${error.message}`, "error stale");
    }
  }
  setTimeout(keepFresh, REFRESH_MS);
}

function search(button) {
  const bounds = [...route().fields].filter(([name]) => name === "start" || name === "end");
  busy("Searching for incidents…", button, async () => {
    const count = JSON.parse(await ask("rca", Object.fromEntries(bounds))).incidents.length;
    await refresh();
    return `The search found ${count || "no"} incident${count === 1 ? "" : "s"}.`;
  });
}

function judge(button) {
  const group = button.parentElement;
  busy("Saving…", button, async () => {
    const path = `incidents/${encodeURIComponent(group.dataset.incident)}/verdict`;
    await ask(path, { verdict: button.dataset.verdict }).catch((error) => {
      throw new Error(`Saving failed. ${error.message}`);
    });
    for (const each of group.children) each.ariaPressed = String(each === button);
    return `Saved: ${button.textContent.toLowerCase()}.`;
  });
}

function run(form) {
  const { language, query: name } = form.dataset;
  const fields = filled(form);
  const values = Object.fromEntries(fields);
  const question = name ? { query: name, parameters: values } : { query: values.query ?? "", parameters: {} };
  busy("Running…", form.querySelector("button"), async () => {
    history.replaceState(null, "", addressOf("console", [name ? ["name", name] : ["language", language], ...fields]));
    $("#rows").replaceChildren();
    fill($("#rows"), await ask("ui/rows", { language, ...question }));
  });
}

function go(address) {
  if (address === location.hash) show();
  else location.hash = address;
}

addEventListener("submit", (event) => {
  const form = event.target;
  event.preventDefault();
  if (form.dataset.view) go(addressOf(form.dataset.view, filled(form)));
  else if (form.dataset.language) run(form);
  else {
    signIn(form.token.value.trim());
    form.reset();
  }
});
addEventListener("click", ({ target }) => {
  if (target.matches("[data-search]")) search(target);
  if (target.matches("[data-verdict]")) judge(target);
  if (target.matches("[data-jump]")) document.getElementById(target.dataset.jump).focus({ focusVisible: true });
  if (target.matches("[data-open]")) go($("select").value);
  if (target.matches("#sign-out")) askForToken();
});
addEventListener("keydown", ({ key, ctrlKey, metaKey, target }) => {
  if (key === "Enter" && (ctrlKey || metaKey)) target.form?.requestSubmit();
});
addEventListener("hashchange", show);
show();
setTimeout(keepFresh, REFRESH_MS);
setInterval(countWait, 1000);
