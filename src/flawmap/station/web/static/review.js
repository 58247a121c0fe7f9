import { about, button, card, choice, filters, get, guarded, labelled, latestOnly, may, muted, post, productNames, signature, tools } from "./shared.js";
import { Versions } from "./versions.js";

const PAGE = 120, NO_KIND = "\n";
const keyOf = ({ coil, id }) => ({ coil, number: id });

export default async function (main) {
  const grid = element("div", { id: "grid", className: "crops", tabIndex: 0, role: "listbox", ariaMultiSelectable: true, ariaLabel: "Defects" });
  const canvas = element("canvas", { id: "crop", className: "picture" }), facts = element("p", { id: "facts" }), state = muted();
  const viewer = new Viewer(canvas), versions = new Versions(), newest = latestOnly();
  const names = element("div", { id: "labels", className: "lines" }), harmless = new Set(), selected = new Set();
  const fresh = element("input", { id: "new-label", placeholder: "A new label", ariaLabel: "A new label", maxLength: 80 });
  const kind = choice("kind", [["", "any"], [NO_KIND, "no kind"]]), anew = element("input", { type: "checkbox" });
  const product = Object.assign(choice("product", await productNames()), { value: about.product });
  const form = filters(start, labelled("Product", product), labelled("Machine's kind", kind),
    labelled("Show", choice("labelled", [["", "all"], ["no", "without a label"], ["yes", "with a label"]])),
    labelled("Coil no.", element("input", { name: "coil", inputMode: "numeric", size: 5 })));
  let defects = [], at = 0, labels = [], like = null, shownProduct;

  async function load(offset = 0) {
    const wanted = { ...form.values(), limit: PAGE, offset, like_coil: like?.coil, like_number: like?.id };
    const found = await newest(get("/api/defects", { ...wanted, kind: kind.value === NO_KIND ? "" : wanted.kind }));
    if (!found) return;
    const known = new Set(defects.map(({ crop }) => crop));
    defects = offset ? [...defects, ...found.items.filter(({ crop }) => !known.has(crop))] : found.items;
    if (!offset) selected.clear();
    more.hidden = found.items.length < PAGE;
    state.textContent = !defects.length ? "No defect fits." : like ? "Those most like the first, in size, shape and contrast." : "The newest first.";
    grid.replaceChildren(...defects.map((defect) => (defect.figure ??= element("figure", { role: "option", onclick: (event) => click(defect, event) },
      element("img", { src: defect.crop, alt: "", loading: "lazy" }), element("figcaption")))));
    move(offset ? at : 0);
  }

  function click(defect, { shiftKey }) {
    const to = defects.indexOf(defect);
    if (!shiftKey && !selected.delete(defect)) selected.add(defect);
    move(to, shiftKey);
  }

  function move(to, selecting = false) {
    to = clamp(to, 0, Math.max(defects.length - 1, 0));
    if (selecting) for (const defect of defects.slice(Math.min(at, to), Math.max(at, to) + 1)) selected.add(defect);
    const defect = defects[(at = to)];
    for (const one of defects) {
      one.figure.ariaSelected = selected.has(one);
      one.figure.className = `${one === defect ? "current" : ""} ${one.label ? "has-label" : ""}`;
      one.figure.lastChild.textContent = one.label ?? (one.kind ? `${one.kind}?` : "\u00a0");
    }
    if (defect) bringIntoView(grid, defect.figure.offsetTop - 4, defect.figure.offsetHeight + 8);
    const words = defect && inWords(defect);
    facts.replaceChildren(...(defect ? [[words.kind, words.size, words.contrast, `score ${words.score}`].filter(Boolean).join(" · "), " · ",
      element("a", { href: `/coils/${defect.coil}/` }, "its coil")] : []), selected.size ? ` · ${number(selected.size)} selected` : "");
    viewer.showCrop(defect);
  }

  async function label(name) {
    const chosen = selected.size ? [...selected] : defects.slice(at, at + 1);
    if (!chosen.length) return;
    const asked = { defects: chosen.map(keyOf), label: name, name: signature() };
    // The cursor moves on at once, so that a quick hand labels the next one and not this one again.
    selected.clear();
    move(Math.max(...chosen.map((defect) => defects.indexOf(defect))) + 1);
    await post("/api/labels", asked);
    for (const defect of chosen) defect.label = name;
    move(at);
    await listLabels();
  }

  // A label keeps its key for as long as the page is open.
  async function listLabels(taught = []) {
    const { counts } = await get("/api/labels/counts", { product: product.value });
    labels = [...new Set([...labels, ...taught, ...Object.keys(counts)])];
    names.replaceChildren(...labels.map((name, place) => {
      const excuse = element("input", { type: "checkbox", checked: harmless.has(name), onchange: () => (excuse.checked ? harmless.add(name) : harmless.delete(name)) });
      return tools(element("kbd", {}, place < 9 ? `${place + 1}` : " "), button(name, () => label(name), { disabled: !may("decide") }),
        muted(number(Object.hasOwn(counts, name) ? counts[name] : 0)), element("label", { className: "end" }, excuse, " harmless"));
    }));
  }

  async function start() {
    like = null;
    if (shownProduct !== product.value) {
      shownProduct = product.value;
      await versions.show(product.value);
      const active = versions.active ? await get(`/api/versions/${versions.active}`) : { kinds: [], harmless: [] };
      labels = [];
      harmless.clear();
      active.harmless.forEach((name) => harmless.add(name));
      kind.length = 2;
      kind.append(...active.kinds.map((name) => element("option", { value: name }, name)));
      await listLabels(active.kinds);
    }
    await load();
  }

  async function teach() {
    await versions.follow(await post("/api/teachings", { product: product.value, harmless: [...harmless], anew: anew.checked, name: signature() }));
  }

  const alike = () => ((like = defects[at]), load());
  const more = button("More", () => load(defects.length));
  const columns = () => getComputedStyle(grid).gridTemplateColumns.split(" ").length;
  const keys = {
    l: alike, n: () => fresh.focus(), Delete: () => label(null), Escape: () => (selected.clear(), move(at), grid.focus()),
    s: () => defects[at] && click(defects[at], {}), a: () => ((at = defects.length - 1), move(0, true)),
  };
  for (const [name, step] of Object.entries({ Left: () => -1, Right: () => 1, Up: () => -columns(), Down: columns })) {
    keys[`Arrow${name}`] = () => move(at + step());
    keys[`Shift+Arrow${name}`] = () => move(at + step(), true);
  }
  for (let digit = 1; digit <= 9; digit++) keys[digit] = () => labels[digit - 1] && label(labels[digit - 1]);
  onKeys(Object.fromEntries(Object.entries(keys).map(([key, action]) => [key, guarded(action)])));
  const naming = element("form", { className: "tools", hidden: !may("decide") }, fresh, element("button", {}, "Label"));
  naming.onsubmit = (event) => {
    event.preventDefault();
    const name = fresh.value.trim();
    fresh.value = "";
    grid.focus();
    if (name) guarded(label)(name);
  };

  const help = [["← → ↑ ↓", "move, and with Shift select"], ["s", "select"], ["a", "all"], ["l", "like this"], ["1 to 9", "label"], ["n", "new label"], ["Del", "no label"]];
  main.append(
    card("", form, tools(state, button("Find like this", alike, { className: "end", id: "alike" }), more), grid,
      element("p", { className: "muted keys" }, ...help.flatMap(([key, words]) => [element("kbd", {}, key), ` ${words} `]))),
    card("", canvas, facts, names, naming,
      may("manage") ? tools(button("Teach", teach, { id: "teach" }), element("label", {}, anew, " forget earlier teaching")) : ""),
    Object.assign(card("Recipe versions", versions.element), { className: "card wide" }));
  await start();
  grid.focus({ preventScroll: true });
  await versions.resume();
}
