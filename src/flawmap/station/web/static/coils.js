import { button, card, choice, coilLink, decisionBadge, filters, get, labelled, latestOnly, lengthOf, line, muted, productNames, tools, when } from "./shared.js";

const PAGE = 50, VERDICTS = ["reject", "hold", "not_inspected", "pass"];

function coilRow(coil) {
  const name = element("span", {}, coilLink(coil.id, coil.coil_id), coil.pass_number > 1 ? element("span", { className: "muted" }, ` pass ${coil.pass_number}`) : "");
  const verdict = element("span", {}, badge(coil.verdict), coil.open ? element("span", { className: "muted" }, " so far") : "");
  return line("td", verdict, coil.decision && decisionBadge(coil.decision), name, coil.product, element("p", { className: "reason" }, coil.reason),
    coil.score ? coil.score.toFixed(2) : "", lengthOf(coil.length_m, coil.rows), number(coil.defects), when(coil.started));
}

async function partsCard() {
  const { items } = await get("/api/parts", { limit: 20 });
  const row = (part) => line("td", badge(part.verdict), element("a", { href: `/api/parts/${part.id}/overlay` }, part.source), part.product, part.reason, when(part.time));
  return items.length ? card("Latest parts", element("table", { id: "parts" }, line("th", "Verdict", "Part", "Product", "Reason", "Time"), ...items.map(row))) : "";
}

export default async function (main) {
  const table = element("table", { id: "coils" }), count = muted(), newest = latestOnly();
  const form = filters(() => load(0),
    element("input", { name: "text", type: "search", placeholder: "Search ids and reasons", ariaLabel: "Search" }),
    labelled("Verdict", choice("verdict", [["", "any"], ...VERDICTS.map((verdict) => [verdict, verdict.replace("_", " ")])])),
    labelled("Decision", choice("decision", [["", "any"], ["none", "none yet"], ["release", "released"], ["hold", "held"], ["reject", "rejected"]])),
    labelled("Product", choice("product", [["", "any"], ...(await productNames())])),
    labelled("From", element("input", { name: "since", type: "date" })), labelled("to", element("input", { name: "until", type: "date" })),
    Object.assign(choice("order", [["", "newest first"], ["worst", "worst first"]]), { ariaLabel: "Order" }));
  let offset = 0;
  const [back, on] = [["Previous", -PAGE], ["Next", PAGE]].map(([label, step]) => button(label, () => load(offset + step)));

  async function load(from) {
    const found = await newest(get("/api/coils", { ...form.values(), limit: PAGE, offset: from }));
    if (!found) return;
    offset = from;
    table.replaceChildren(line("th", "Verdict", "Decision", "Coil", "Product", "Reason", "Worst score", "Length", "Defects", "Started"), ...found.items.map(coilRow));
    count.textContent = found.total ? `${number(offset + 1)} to ${number(offset + found.items.length)} of ${number(found.total)}` : "No coil fits.";
    [back.disabled, on.disabled] = [!offset, offset + PAGE >= found.total];
  }

  main.append(card("", form, element("div", { className: "scroll" }, table), tools(count, back, on)));
  await load(0);
  main.append(await partsCard());
}
