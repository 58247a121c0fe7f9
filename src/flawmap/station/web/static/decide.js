// Added to a coil's own page: the station's links, the decisions made on it, and a way to make another.
import { addNavigation, button, decisionBadge, get, guarded, may, muted, post, signature, tools, when } from "./shared.js";

const id = location.pathname.split("/")[2], summary = document.querySelector("main .summary");
const history = element("div", { id: "decisions", className: "lines" }), printed = element("section", { className: "wide", hidden: true });
const note = element("input", { id: "note", placeholder: "Why?", ariaLabel: "A note on the decision", maxLength: 2000 });
// One key for one decision, so that a second click after a lost answer is recorded once.
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
let key = newKey();

const told = ({ decision, name, login, note, time }) =>
  element("p", {}, decisionBadge(decision), ` by ${name}${login && login !== name ? ` (${login})` : ""}, ${when(time)}: ${note}`);

async function load() {
  const coil = await get(`/api/coils/${id}`);
  history.replaceChildren(...(coil.decisions.length ? coil.decisions.toReversed().map(told) : [muted("No decision yet.")]));
  printed.replaceChildren(element("h2", {}, "Decisions"), ...coil.decisions.slice(-2).toReversed().map(told),
    coil.decisions.length > 2 ? muted(`And ${coil.decisions.length - 2} before these, on the coil's page.`) : "");
  printed.hidden = !coil.decisions.length;
  return coil;
}

async function decide(decision) {
  const name = signature();
  if (!note.value.trim()) {
    note.focus();
    throw new Error("Write a note first: it goes into the history.");
  }
  await post(`/api/coils/${id}/decisions`, { decision, name, note: note.value, key: `${decision}-${key}` });
  [note.value, key] = ["", newKey()];
  await load();
}

note.oninput = () => (key = newKey());
addNavigation("/coils");
const choices = [["Release", "release"], ["Hold", "hold"], ["Reject", "reject"]].map(([label, decision]) => button(label, () => decide(decision), { id: decision }));
const links = muted(element("a", { href: `/api/coils/${id}/defects.csv`, download: `coil-${id}.csv` }, "Defects as CSV"), " · ", element("a", { href: `/review?coil=${id}` }, "Label them"));
summary.append(element("div", { className: "deciding" }, history, tools(...(may("decide") ? [note, ...choices] : []), links)));
document.querySelector("#certificate .summary")?.after(printed);
guarded(async () => {
  const coil = await load();
  links.lastChild.search += `&${new URLSearchParams({ product: coil.product })}`;
  if (coil.expired) summary.prepend(element("div", { className: "heading" }, badge(coil.verdict), element("h2", {}, coil.coil_id), coil.reason));
})();
