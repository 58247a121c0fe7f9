const { strip } = data, { marks } = strip;
const held = new Map(data.worst.map(({ place, defect }) => [place, defect]));
const crop = new Viewer($("crop"));
const map = new StripMap($("map"), strip, { onPick: choose, onDraw: describeRange });

const rowsOf = (mark) => [marks.start[mark], marks.stop[mark]];
const columnsOf = (mark) => [marks.left[mark], marks.right[mark]];
const sideOf = (mark) => (strip.sides.length > 1 ? `, ${strip.sides[marks.side[mark]]}` : "");

function describeRange() {
  const { from, span } = map, whole = span === map.rows;
  if (!$("range").matches(":focus-within")) showRange();
  const step = StripMap.roundStep(Math.max((span * map.perRow) / 60, 10 ** -map.digits)) / map.perRow, first = Math.floor(from / step);
  const lengths = Array(Math.ceil((from + span) / step) - first).fill(0), lanes = Array(data.lanes).fill(0);
  for (let mark = 0; mark < map.count; mark++) {
    const row = (marks.start[mark] + marks.stop[mark]) / 2;
    if (row < from || row >= from + span) continue;
    lengths[Math.floor(row / step) - first]++;
    lanes[marks.lane[mark]]++;
  }
  $("along-title").textContent = `Defects per ${map.along(step)}`;
  drawBars($("along"), lengths, [map.along(first * step), map.along((first + lengths.length) * step)]);
  drawBars($("lanes"), lanes, ["left", "right"]);
  remember({ defect: map.chosen + 1, from: !whole && Math.round(from), rows: !whole && Math.round(span) });
}

function showRange() {
  [$("from").value, $("to").value] = [map.from, map.from + map.span].map((row) => Number((row * map.perRow).toFixed(map.digits)));
  $("from").ariaInvalid = $("to").ariaInvalid = false;
}

$("range").onsubmit = (event) => {
  event.preventDefault();
  const [start, stop] = [$("from"), $("to")].map((field) => typed(field.value) / map.perRow);
  if (!(start < Math.min(stop, map.rows))) return ($("from").ariaInvalid = $("to").ariaInvalid = true);
  map.look(start, Math.min(stop, map.rows) - start);
  showRange();
  $("map").focus({ preventScroll: true });
};

function showFacts(mark, defect) {
  const [start, stop] = rowsOf(mark), words = defect ? inWords(defect) : {}, cause = data.causes[data.cause[mark]];
  const facts = {
    Grade: [strip.levels[marks.level[mark]], cause].filter(Boolean).join(": "),
    Side: strip.sides.length > 1 && strip.sides[marks.side[mark]],
    Kind: words.kind,
    "From the head": map.along(start, stop),
    "From the tail": map.along(strip.rows - stop, strip.rows - start),
    "From the left edge": map.across(...columnsOf(mark)),
    Size: defect && `${words.size} at ${words.angle}`,
    Area: words.area,
    Score: defect && `${words.score}, ${words.contrast}`,
  };
  $("defect-name").textContent = defect ? `Defect ${defect.id}` : "Defect";
  $("facts").replaceChildren(...Object.entries(facts).flatMap(([name, value]) => (value ? [element("dt", {}, name), element("dd", {}, value)] : [])));
}

async function choose(mark) {
  if (!(mark >= 0 && mark < map.count && Number.isInteger(mark))) return;
  map.choose(mark);
  for (const row of $("worst").querySelectorAll("[data-mark]")) row.classList.toggle("chosen", Number(row.dataset.mark) === mark);
  const defect = held.get(mark) ?? (await detailOf(mark));
  if (map.chosen !== mark) return;
  showFacts(mark, defect);
  $("missing").hidden = await crop.showCrop(defect, "The folder is missing");
}

function fillWorst(table, named) {
  for (const row of table.querySelectorAll("[data-mark]")) {
    const mark = Number(row.dataset.mark), { size, score, kind } = inWords(held.get(mark));
    const cells = [map.along(...rowsOf(mark)), map.across(...columnsOf(mark)) + sideOf(mark), size, score, ...(named ? [kind] : [])];
    row.lastElementChild.before(...cells.map((cell) => element("td", {}, cell)));
  }
}

// Whatever names a stretch or a defect shows it on the map.
document.querySelector("main").onclick = ({ target }) => {
  const { mark, start, stop } = target.closest("[data-mark], [data-start]")?.dataset ?? {};
  if (start) {
    const margin = Math.max((stop - start) / 8, Math.min(200, map.rows / 8));
    map.look(start - margin, stop - start + 2 * margin);
  }
  if (mark) choose(Number(mark));
  if (start || mark) $(mark ? "detail" : "map").scrollIntoView({ block: "nearest" });
};
$("outline").onclick = () => {
  crop.layer = crop.layer === "outline" ? "original" : "outline";
  $("outline").ariaPressed = crop.layer === "outline";
  crop.draw();
};
$("print").onclick = () => print();
$("missing").textContent = NO_FOLDER;
onKeys({
  ...zoomControls((factor) => map.zoom(factor), () => map.look(0, map.rows)),
  ArrowRight: () => choose(map.chosen + 1), ArrowLeft: () => choose(map.chosen - 1),
  "Shift+ArrowRight": () => map.look(map.from + map.span / 4, map.span),
  "Shift+ArrowLeft": () => map.look(map.from - map.span / 4, map.span),
  Escape: () => $("map").focus({ preventScroll: true }),
});

for (const table of document.querySelectorAll(".worst")) fillWorst(table, "named" in table.dataset);
// The certificate has its own map, which always shows the whole coil.
new StripMap($("printed-map"), strip, { size: { width: 720, height: 120, ratio: 3 } }).draw();
choose(remembered.defect <= map.count ? remembered.defect - 1 : data.worst[0]?.place);
if (remembered.rows > 0) map.look(Number(remembered.from) || 0, Number(remembered.rows));
