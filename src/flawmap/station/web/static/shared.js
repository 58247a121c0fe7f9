// What every screen uses: the station's API, the header, and a few controls.
const SCREENS = { "/": "Live", "/coils": "Coils", "/review": "Review", "/missed": "Missed", "/products": "Products", "/trends": "Trends" };
const RIGHTS = ["read", "decide", "manage"];

export const query = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value != null));
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

async function call(path, options) {
  // From the origin, since a page's own address may hold a password, which fetch refuses.
  const answer = await fetch(location.origin + path, options).catch(() => Promise.reject(new Error("The station does not answer.")));
  if (!answer.ok) throw new Error((await answer.json().catch(() => ({}))).detail ?? answer.statusText);
  return answer.status === 204 ? null : answer.json();
}

export const get = (path, values = {}) => call(`${path}?${query(values)}`);
export const post = (path, body = {}) => call(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
export const upload = (path, values, file) => call(`${path}?${query(values)}`, { method: "POST", body: file });
export const remove = (path) => call(path, { method: "DELETE" });

const problem = element("p", { className: "problem", role: "alert", hidden: true, onclick: () => (problem.hidden = true) });
document.body.append(problem);

// An action whose failure is shown, not lost.
export const guarded = (action) => async (...given) => {
  problem.hidden = true;
  try {
    return await action(...given);
  } catch (error) {
    Object.assign(problem, { textContent: error.message, hidden: false });
  }
};

export const about = await get("/api/station");
export const may = (right) => RIGHTS.indexOf(about.right) >= RIGHTS.indexOf(right);

const person = element("input", { id: "person", placeholder: "Your name", ariaLabel: "Your name", size: 12, maxLength: 80, hidden: !may("decide") });
person.value = localStorage.getItem("name") ?? about.login ?? "";
person.oninput = () => localStorage.setItem("name", person.value);

export function signature() {
  if (person.value.trim()) return person.value.trim();
  person.focus();
  throw new Error("Type your name at the top first: it goes into the history.");
}

export function addNavigation(current) {
  const links = Object.entries(SCREENS).map(([href, name]) => element("a", { href, ariaCurrent: href === current ? "page" : null }, name));
  document.querySelector("header").append(element("nav", { className: "screens" }, ...links, person));
  return SCREENS[current];
}

export const card = (title, ...children) => element("section", { className: "card" }, title && element("h2", {}, title), ...children);
export const tools = (...children) => element("div", { className: "tools" }, ...children);
export const muted = (...children) => element("p", { className: "muted" }, ...children);
export const button = (label, action, properties) => element("button", { type: "button", onclick: guarded(action), ...properties }, label);
export const labelled = (text, control) => element("label", {}, element("span", { className: "muted" }, text), " ", control);
export const line = (tag, ...cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell ?? "")));
export const coilLink = (id, name) => element("a", { href: `/coils/${id}/` }, name);
export const when = (time) => time.slice(0, 16).replace("T", " ");
export const lengthOf = (metres, rows) => (metres === null ? `${number(rows)} rows` : `${number(metres, 1)} m`);
export const decisionBadge = (decision) => element("span", { className: `badge decided ${decision}` }, { release: "released", hold: "held", reject: "rejected" }[decision]);

// `options` are pairs of a value and its words.
export function choice(name, options) {
  return element("select", { name }, ...options.map(([value, words]) => element("option", { value }, words ?? value)));
}

export const productNames = async () => (await get("/api/products")).items.map(({ name }) => [name]);

// A form whose values live in the page's address, so that a reload or a link keeps them. Empty ones are left out.
export function filters(onChange, ...controls) {
  const form = element("form", { className: "tools" }, ...controls);
  for (const [name, value] of new URLSearchParams(location.search)) if (form.elements[name]) form.elements[name].value = value;
  form.values = () => Object.fromEntries([...new FormData(form)].filter(([, value]) => value));
  let timer;
  form.onsubmit = (event) => event.preventDefault();
  form.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(() => {
      history.replaceState(null, "", `${location.pathname}?${query(form.values())}`);
      guarded(onChange)();
    }, 150);
  };
  return form;
}

// Gives a loader whose answer is null if a newer load has begun meanwhile.
export function latestOnly() {
  let turns = 0;
  return async (loading) => {
    const turn = ++turns, answer = await loading;
    return turn === turns ? answer : null;
  };
}

