const VERDICTS = ["reject", "hold", "not_inspected", "pass"], ROW = 88, LISTED_DEFECTS = 300;
const images = JSON.parse($("images").textContent)
  .map(([name, verdict, reason, score, threshold, width, height, pictures, small, share, kinds], index) => (
    { name, verdict, reason, score, threshold, width, height, pictures, small, share, kinds, index }))
  .sort((a, b) => VERDICTS.indexOf(a.verdict) - VERDICTS.indexOf(b.verdict) || b.score - a.score);
let shown = images, filter = null;

const badge = (verdict) => element("span", { className: `badge ${verdict}` }, verdict.replace("_", " "));

// Only the rows in sight exist, so a long list costs no more than a short one.
function drawList() {
  const first = Math.max(0, Math.floor($("list").scrollTop / ROW) - 3);
  const rows = shown.slice(first, first + Math.ceil($("list").clientHeight / ROW) + 7).map((image, offset) => {
    const row = element("div", { className: "row", role: "option", title: image.reason, onclick: () => show(image) },
      element("img", { alt: "", ...(image.pictures && { src: `${image.pictures}.${image.small}.jpg` }) }),
      element("div", {}, element("b", {}, image.name), element("p", { className: "muted" }, badge(image.verdict), image.reason)));
    row.ariaSelected = image === viewer.image;
    row.style.top = `${(first + offset) * ROW}px`;
    return row;
  });
  $("rows").style.height = `${shown.length * ROW}px`;
  $("rows").replaceChildren(...rows);
}

function applyFilters() {
  const words = $("search").value.toLowerCase();
  shown = images.filter((image) => (!filter || image.verdict === filter) && `${image.name} ${image.reason} ${image.kinds.join(" ")}`.toLowerCase().includes(words));
  for (const button of $("filters").children) button.ariaPressed = button.value === (filter ?? "");
  $("list").scrollTop = 0;
  if (shown.includes(viewer.image)) drawList();
  else show(shown[0]);
}

function load(source) {
  return new Promise((resolve) => {
    const picture = element("img", { src: source, onload: () => resolve(picture), onerror: () => resolve(null) });
  });
}

async function show(image) {
  Object.assign(viewer, { image, pictures: {}, defects: [], chosen: -1 });
  $("verdict").replaceChildren(image ? badge(image.verdict) : "");
  $("name").textContent = image?.name ?? "No image matches";
  const partly = image?.share > 0 && image.share < 1 ? ` · ${number(100 * image.share)}% of the frame inspected` : "";
  $("reason").textContent = image ? image.reason + partly : "";
  drawList();
  if (image?.pictures) {
    const [view, heat, defects] = await Promise.all(
      [load(`${image.pictures}.view.jpg`), load(`${image.pictures}.heat.jpg`), detailOf(image.index)]);
    if (viewer.image !== image) return;
    Object.assign(viewer, { pictures: { view, heat }, defects });
  }
  viewer.fit();
  const count = viewer.defects.length;
  $("defect-count").textContent = `${count ? number(count) : "No"} defect${count === 1 ? "" : "s"}` +
    (count > LISTED_DEFECTS ? `, the worst ${LISTED_DEFECTS} listed` : "");
  $("defects").replaceChildren(...viewer.defects.slice(0, LISTED_DEFECTS).map(defectRow));
}

function defectRow(defect, index) {
  const { score, contrast, size, area, angle, box: [x0, y0, x1, y1] } = measures(defect);
  const crop = element("canvas", { width: 120, height: 120 }), { view } = viewer.pictures;
  if (view) {
    const ratio = view.width / viewer.image.width, side = (1.2 * Math.max(x1 - x0, y1 - y0) + 20) * ratio;
    crop.getContext("2d").drawImage(view, ((x0 + x1) * ratio - side) / 2, ((y0 + y1) * ratio - side) / 2, side, side, 0, 0, 120, 120);
  }
  return element("div", { className: "defect", onclick: () => choose(index) }, crop, element("div", {},
    defect[8] ? element("p", { className: "kind" }, nameOf(defect[8])) : "",
    element("b", {}, `Score ${score} · ${contrast}`),
    element("p", {}, `${size} at ${angle}`),
    element("p", { className: "muted" }, `${area} · x ${(x0 + x1) >> 1}, y ${(y0 + y1) >> 1}`)));
}

function choose(index) {
  if (!viewer.defects[index]) return;
  viewer.chosen = index;
  [...$("defects").children].forEach((row, at) => (row.ariaSelected = at === index));
  $("defects").children[index]?.scrollIntoView({ block: "nearest" });
  viewer.frame(viewer.defects[index][6], 80);
}

function stepImage(step) {
  const at = clamp(shown.indexOf(viewer.image) + step, 0, shown.length - 1), list = $("list");
  list.scrollTop = clamp(list.scrollTop, (at + 1) * ROW - list.clientHeight, at * ROW);
  show(shown[at]);
}

function setLayer(layer) {
  viewer.layer = layer;
  for (const button of $("layers").children) button.ariaPressed = button.dataset.layer === layer;
  $("legend").hidden = layer !== "heat";
  viewer.draw();
}

// Scores span decades, so the histogram's axis is logarithmic.
const scored = images.filter((image) => image.score !== null);
const threshold = scored.map((image) => image.threshold).sort((a, b) => a - b)[scored.length >> 1] || 1;
const lowest = threshold / 8, highest = scored.reduce((most, image) => Math.max(most, image.score), 3 * threshold) * 1.1;
const place = (score) => clamp(Math.log(Math.max(score, lowest) / lowest) / Math.log(highest / lowest), 0, 1);
const start = Math.round(1000 * place(threshold));

function drawHistogram() {
  const moved = Number($("trial").value) !== start, counts = Array(32).fill(0);
  const trial = moved ? lowest * (highest / lowest) ** ($("trial").value / 1000) : threshold;
  for (const image of scored) counts[Math.min(31, Math.floor(32 * place(image.score)))]++;
  const colour = (bar) => ((bar + 0.5) / 32 > place(trial) ? "#e69f00" : "#7fa6d9");
  const { context, width, floor } = drawBars($("histogram"), counts, [number(lowest, 2), number(highest, 1)], colour);
  for (const [score, fill] of [[trial, ACCENT], [threshold, INK]]) {
    context.fillStyle = fill;
    context.fillRect(width * place(score) - 1, 12, 2, floor - 12);
  }
  context.textAlign = "center";
  context.fillText(`threshold ${number(threshold, 2)}`, width * place(threshold), floor + 13);
  const stricter = trial < threshold;
  const changed = scored.filter((image) => image.verdict !== "not_inspected" &&
    (stricter ? image.verdict === "pass" && image.score > trial : image.verdict !== "pass" && image.score <= trial)).length;
  $("effect").textContent = !moved ? "Drag the slider to see how many verdicts another threshold would change." :
    `At ${trial.toFixed(2)}, ${number(changed)} ${stricter ? "more would be flagged. A new scan would outline them." : "more would pass."}`;
}

for (const verdict of ["", ...VERDICTS]) {
  const count = images.filter((image) => !verdict || image.verdict === verdict).length;
  const onclick = () => { filter = verdict || null; applyFilters(); };
  $("filters").append(element("button", { value: verdict, onclick }, verdict ? badge(verdict) : "All", " ", element("b", {}, number(count))));
}
for (const button of $("layers").children) button.onclick = () => setLayer(button.dataset.layer);
$("list").onscroll = drawList;
$("search").oninput = applyFilters;
$("fit").onclick = () => viewer.fit();
Object.assign($("trial"), { value: start, oninput: drawHistogram });
navigable(viewer.canvas, {
  zoom: (...where) => viewer.zoom(...where),
  pan: (right, down) => viewer.pan(right, down),
  click(left, top) {
    const [x, y] = viewer.pointAt(left, top), reach = 10 / viewer.scale;
    choose(viewer.defects.findLastIndex(({ 6: [x0, y0, x1, y1] }) => x > x0 - reach && x < x1 + reach && y > y0 - reach && y < y1 + reach));
  },
});
onKeys({
  ArrowDown: () => stepImage(1), ArrowUp: () => stepImage(-1),
  ArrowRight: () => choose(viewer.chosen + 1), ArrowLeft: () => choose(viewer.chosen - 1),
  1: () => setLayer("original"), 2: () => setLayer("outline"), 3: () => setLayer("heat"),
});
addEventListener("resize", () => { drawList(); viewer.fit(); drawHistogram(); });
setLayer("outline");
applyFilters();
drawHistogram();
