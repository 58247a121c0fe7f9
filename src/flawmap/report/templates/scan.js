const VERDICTS = ["reject", "hold", "not_inspected", "pass"], CHANGED = "changed";
const ROW = 76, LISTED_DEFECTS = 300, LONGEST_NAME = 30;
const images = JSON.parse($("images").textContent)
  .map((image, index) => Object.assign(image, { index }))
  .sort((a, b) => VERDICTS.indexOf(a.recorded) - VERDICTS.indexOf(b.recorded) || b.score - a.score);
let shown = images, filter = "", current = null, details = null, picture = null, wasMoved = false;

const viewer = new Viewer($("canvas"), {
  onPick: (defect) => choose(defect, { frame: false }),
  onDraw: (seen) => ($("fit").textContent = seen ? `${number(100 * viewer.scale)}%` : "Fit"),
});
const trial = new Trial(images, () => {
  if (trial.moved !== wasMoved) filter = trial.moved ? CHANGED : "";
  wasMoved = trial.moved;
  applyFilters();
  describe();
});

function save() {
  const defect = viewer.chosen && details.regions.indexOf(viewer.chosen) + 1, threshold = trial.moved && `${trial.threshold}`;
  remember({ image: current && current.index + 1, defect, layer: viewer.layer, threshold, filter, search: $("search").value });
}

function badges(image) {
  return [badge(image.recorded), ...(trial.changes(image) ? [badge(trial.verdictOf(image), true)] : [])];
}

// Cameras' names differ at either end, so a long one loses its middle.
function nameParts(path) {
  const at = Math.max(path.lastIndexOf("/"), path.lastIndexOf("\\")) + 1, letters = [...path.slice(at)];
  if (letters.length > LONGEST_NAME) letters.splice(9, letters.length - LONGEST_NAME + 1, "…");
  return { folder: path.slice(0, at), name: path.slice(at), short: letters.join("") };
}

// A folder loses its start instead.
const folderLine = (folder) => element("p", { className: "muted folder" }, element("bdi", { dir: "ltr" }, folder));

function imageRow(image, at) {
  const { folder, short } = nameParts(image.name);
  const score = image.score === null ? image.reason : `score ${image.score.toFixed(2)}`;
  const summary = trial.changes(image) || !image.defects ? score : `${score} · ${counted(image.defects, "defect")}`;
  const row = element("div", { className: "row", id: `row-${at}`, role: "option", title: `${image.name}\n${image.reason}`, onclick: () => show(image) },
    element("img", { alt: "", ...(image.small && { src: image.small }) }),
    element("div", {}, element("b", {}, short), folderLine(folder), element("p", { className: "muted" }, ...badges(image), summary)));
  row.ariaSelected = image === current;
  row.style.top = `${at * ROW}px`;
  return row;
}

// Only the rows in sight exist, so a long list costs no more than a short one.
function drawList() {
  const first = Math.max(0, Math.floor($("list").scrollTop / ROW) - 3), count = Math.ceil($("list").clientHeight / ROW) + 7;
  $("rows").style.height = `${shown.length * ROW}px`;
  $("rows").replaceChildren(...shown.slice(first, first + count).map((image, offset) => imageRow(image, first + offset)));
  $("list").setAttribute("aria-activedescendant", $("rows").querySelector("[aria-selected=true]")?.id ?? "");
}

function applyFilters() {
  const words = $("search").value.toLowerCase();
  const passes = (image, by) => (by === CHANGED ? trial.changes(image) : !by || image.recorded === by);
  shown = images.filter((image) => passes(image, filter) && (!words || `${image.name} ${image.reason} ${image.kinds.join(" ")}`.toLowerCase().includes(words)));
  for (const button of $("filters").children) {
    const count = images.reduce((sum, image) => sum + passes(image, button.value), 0);
    button.lastChild.textContent = number(count);
    button.hidden = button.value === CHANGED && !count && !trial.moved;
    button.ariaPressed = button.value === filter;
  }
  $("no-rows").hidden = shown.length > 0;
  $("list").scrollTop = 0;
  drawList();
}

function refilter() {
  applyFilters();
  if (shown.includes(current)) revealRow();
  else show(shown[0]);
  save();
}

function revealRow() {
  bringIntoView($("list"), shown.indexOf(current) * ROW, ROW);
  drawList();
}

async function show(image = null) {
  [current, details, picture] = [image, null, null];
  viewer.show({});
  drawList();
  describe();
  if (!image) return;
  const found = await detailOf(image.index), sources = found?.pictures ?? {};
  const [view, heat, left_out] = await Promise.all([sources.view, sources.heat, sources.left_out].map(loadPicture));
  if (current !== image) return;
  [details, picture] = [found ?? { regions: [], missing: true }, view];
  const note = found && !sources.view ? "No picture" : NO_FOLDER;
  viewer.show({ box: [0, 0, found?.width ?? 1, found?.height ?? 1], pictures: { view, heat, left_out }, note });
  describe();
}

// The heading and the defects, at the threshold that is being tried.
function describe() {
  const { folder, name } = nameParts(current?.name ?? (images.length ? "No image matches" : "No images"));
  $("verdict").replaceChildren(...(current ? badges(current) : []));
  Object.assign($("name"), { textContent: name, title: current?.name ?? "" });
  $("folder").replaceChildren(folderLine(folder));
  const share = details?.inspected_share, facts = [current?.reason];
  if (current?.score != null && !current.reason.includes("scoring")) facts.push(`score ${current.score.toFixed(2)}`);
  if (share > 0 && share < 1) facts.push(`${quantity(100 * (1 - share))}% left out${details.pictures.left_out ? ", shaded blue" : ""}`);
  $("reason").textContent = $("reason").title = facts.join(" · ");
  const own = details?.recorded_threshold, threshold = trial.moved && current?.steps ? trial.threshold : details?.threshold;
  const counts = ({ low, high }, at) => low <= at && at < high;
  // What a higher threshold would let through stays in sight, since that is what must be judged.
  for (const region of details?.regions ?? []) {
    region.trial = !counts(region, own);
    region.dropped = !region.trial && region.score <= threshold;
  }
  viewer.defects = (details?.regions ?? []).filter((region) => region.dropped || counts(region, threshold));
  $("defect-count").textContent = defectsHeading(threshold !== own && threshold);
  const listed = viewer.defects.slice(0, LISTED_DEFECTS);
  for (const defect of listed) defectRow(defect).classList.toggle("dropped", defect.dropped);
  $("defects").replaceChildren(...listed.map(defectRow));
  if (details?.missing) $("defects").append(element("p", { className: "empty" }, NO_FOLDER));
  choose(viewer.defects.includes(viewer.chosen) ? viewer.chosen : null, { frame: false });
}

function defectsHeading(tried) {
  if (!current) return "Defects";
  const known = details && !details.missing, dropped = viewer.defects.filter((defect) => defect.dropped).length;
  const count = known ? viewer.defects.length - dropped : current.defects;
  const unseen = (known ? trial.verdictOf(current) : current.verdict) === "not_inspected";
  if (unseen) return count ? `Not inspected; ${counted(count, "defect")} seen` : "Not inspected";
  return (count ? counted(count, "defect") : "No defects") + (tried === false ? "" : ` at ${tried}`) +
    (dropped ? `, and ${number(dropped)} under it` : "") + (count > LISTED_DEFECTS ? `; the worst ${LISTED_DEFECTS} are listed` : "");
}

// Each defect's row is made once, since the slider asks for them at every step.
function defectRow(defect) {
  if (defect.row) return defect.row;
  const { kind, score, contrast, size, area, angle } = inWords(defect), [x0, y0, x1, y1] = defect.box;
  const crop = element("canvas", { width: 104, height: 104 });
  if (picture) {
    const ratio = picture.width / details.width, side = (1.2 * Math.max(x1 - x0, y1 - y0) + 20) * ratio;
    crop.getContext("2d").drawImage(picture, ((x0 + x1) * ratio - side) / 2, ((y0 + y1) * ratio - side) / 2, side, side, 0, 0, 104, 104);
  }
  defect.row = element("div", { className: "defect", role: "option", onclick: () => choose(defect) }, crop, element("div", {},
    kind && element("p", { className: "kind" }, kind),
    element("p", {}, element("b", {}, `Score ${score}`), `, ${contrast}`),
    element("p", {}, `${size} at ${angle}`),
    element("p", { className: "muted" }, `${area} · x ${(x0 + x1) >> 1}, y ${(y0 + y1) >> 1}`)));
  return defect.row;
}

function choose(defect, { frame = true } = {}) {
  viewer.chosen = defect;
  if (defect && !defectRow(defect).isConnected) $("defects").append(defect.row);
  for (const row of $("defects").children) row.ariaSelected = row === defect?.row;
  if (defect) bringIntoView($("defects"), defect.row.offsetTop, defect.row.offsetHeight);
  if (defect && frame) viewer.frame(defect.box, 80);
  else viewer.draw();
  save();
}

function stepDefect(step) {
  const next = viewer.defects[viewer.defects.indexOf(viewer.chosen) + step];
  if (next) choose(next);
}

const toList = () => $("list").focus({ preventScroll: true });

function stepImage(step) {
  const next = shown[clamp(shown.indexOf(current) + step, 0, shown.length - 1)];
  toList();
  if (!next || next === current) return;
  show(next);
  revealRow();
}

function setLayer(layer) {
  viewer.layer = layer;
  for (const button of $("layers").children) button.ariaPressed = button.value === layer;
  $("legend").hidden = layer !== "heat";
  viewer.draw();
  save();
}

for (const value of ["", ...VERDICTS, CHANGED]) {
  const label = value === CHANGED ? element("span", { className: "badge trial" }, "trial: changed") : value ? badge(value) : "All";
  const onclick = () => { filter = value; refilter(); };
  $("filters").append(element("button", { value, onclick }, label, " ", element("b")));
}
for (const button of $("layers").children) button.onclick = () => setLayer(button.value);
for (const field of [$("search"), $("threshold")]) field.addEventListener("keydown", ({ key }) => key === "Enter" && toList());
$("search").oninput = refilter;
$("list").onscroll = drawList;
new ResizeObserver(drawList).observe($("list"));
const edit = (field) => () => { field.focus(); field.select(); };
onKeys({
  ...zoomControls((factor) => viewer.zoom(factor), () => viewer.fit()),
  ArrowDown: () => stepImage(1), ArrowUp: () => stepImage(-1), ArrowRight: () => stepDefect(1), ArrowLeft: () => stepDefect(-1),
  "Shift+ArrowDown": () => viewer.pan(0, -80), "Shift+ArrowUp": () => viewer.pan(0, 80),
  "Shift+ArrowRight": () => viewer.pan(-80, 0), "Shift+ArrowLeft": () => viewer.pan(80, 0),
  1: () => setLayer("original"), 2: () => setLayer("outline"), 3: () => setLayer("heat"),
  "/": edit($("search")), t: edit($("threshold")), Escape: toList,
});

async function restore({ image, defect, layer, threshold, filter: kept = "", search = "" }) {
  $("search").value = search;
  setLayer(["original", "heat"].includes(layer) ? layer : "outline");
  trial.set(threshold ? Number(threshold) : data.threshold);
  filter = kept;
  applyFilters();
  const loaded = show(images.find(({ index }) => index + 1 === Number(image)) ?? shown[0]), opened = current;
  revealRow();
  await loaded;
  const chosen = current === opened && details?.regions[defect - 1];
  if (viewer.defects.includes(chosen)) choose(chosen);
}
restore(remembered);
