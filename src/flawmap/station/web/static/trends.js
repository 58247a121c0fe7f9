import { card, choice, filters, get, labelled, latestOnly, muted, productNames, query, tools } from "./shared.js";

const CHARTS = { day: "By day", lane: "By lane, from the left edge to the right", product: "By product", kind: "By kind" };
const UPRIGHT = ["day", "lane"];

const rate = ({ per_km }) => (per_km === null ? "-" : quantity(per_km));

function bar(point, most, upright, named, valued) {
  const fill = element("i"), name = point.key || "no kind";
  fill.style[upright ? "height" : "width"] = `${(100 * (point.per_km ?? 0)) / most}%`;
  const title = `${name}: ${rate(point)} a km; ${counted(point.defects, "defect")} in ${quantity(point.km)} km`;
  const label = upright ? (named ? name.replace(/^\d{4}-/, "") : "") : name;
  return element("div", { title }, element("span", {}, label), element("p", {}, fill), element("b", {}, valued || point.per_km === most ? rate(point) : ""));
}

function chart({ by, items }) {
  const most = Math.max(...items.map(({ per_km }) => per_km)) || 1, upright = UPRIGHT.includes(by);
  const every = Math.ceil(items.length / (by === "day" ? 8 : 10));
  return items.length ? element("div", { className: upright ? "columns" : "bars" }, ...items.map((point, at) => bar(point, most, upright, at % every === 0, !upright || items.length <= 15))) : muted("Nothing to show.");
}

export default async function (main) {
  const scope = muted(), newest = latestOnly(), kind = element("input", { name: "kind", size: 10, placeholder: "any" });
  const form = filters(load, labelled("Product", choice("product", [["", "any"], ...(await productNames())])), labelled("Kind", kind),
    labelled("From", element("input", { name: "since", type: "date" })), labelled("to", element("input", { name: "until", type: "date" })));
  const cards = Object.keys(CHARTS).map((by) => Object.assign(card(""), { id: `by-${by}` }));

  async function load() {
    const trends = await newest(Promise.all(Object.keys(CHARTS).map((by) => get("/api/trends", { ...form.values(), by }))));
    trends?.forEach((trend, at) => {
      const csv = element("a", { className: "end", href: `/api/trends.csv?${query({ ...form.values(), by: trend.by })}`, download: `defects-by-${trend.by}.csv` }, "CSV");
      cards[at].replaceChildren(tools(element("h2", {}, CHARTS[trend.by]), csv), chart(trend));
      scope.textContent = `Defects in a kilometre of inspected strip, over ${counted(trend.coils, "closed coil")}. Harmless kinds count only by kind.` +
        (trend.unscaled_coils ? ` ${counted(trend.unscaled_coils, "coil")} with no pixel_size in the recipe cannot be counted.` : "");
    });
  }

  main.append(Object.assign(card("", form, scope), { className: "card wide" }), ...cards);
  await load();
}
