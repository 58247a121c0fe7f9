const { coil, scale } = data, rows = Math.max(coil.rows, 1), across = Math.max(coil.width, 1);
const FIELDS = 7, [X, Y, TOP, BOTTOM, SCORE, LEVEL, SHARE] = Array(FIELDS).keys();
const COLOURS = [[-1, "#86c9b1"], [0, "#4a90c9"], [1, "#e69f00"], [2, "#a11d16"]], LEFT = 68, RIGHT = 8, ABOVE = 8, BELOW = 22;
const text = atob(data.marks), bytes = new Uint8Array(text.length);
for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
const marks = new Float32Array(bytes.buffer), count = marks.length / FIELDS;
const field = (index, which) => marks[index * FIELDS + which];
const perRow = scale ? scale[1] / 1000 : 1, lengthUnit = scale ? "m" : "rows";
const along = (row, digits = scale ? 3 : 0) => `${number(row * perRow, digits)} ${lengthUnit}`;
const sideways = (x, digits = 0) => `${number(x * (scale ? scale[0] : 1), digits)} ${data.unit}`;
let from = 0, span = rows, chosen = -1, queued = false;

const map = $("map");
const plotWidth = () => map.clientWidth - LEFT - RIGHT;
function projection() {
  const perRow = plotWidth() / span, perColumn = (map.clientHeight - ABOVE - BELOW) / across;
  return [(row) => LEFT + (row - from) * perRow, (x) => ABOVE + x * perColumn];
}

function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * [1, 2, 5, 10].find((step) => step * power >= rough);
}

function drawAxes(context, height, left, top) {
  const step = roundStep((span * perRow * 110) / plotWidth()) / perRow;
  Object.assign(context, { fillStyle: MUTED, textAlign: "center" });
  for (let row = Math.ceil(from / step) * step; left(row) < LEFT + plotWidth() - 25; row += step) {
    context.fillRect(left(row), height - BELOW, 1, 4);
    context.fillText(along(row + 0), left(row), height - 5);
  }
  Object.assign(context, { textAlign: "right", textBaseline: "middle" });
  for (const share of [0, 0.5, 1]) context.fillText(sideways(share * across), LEFT - 6, top(share * across));
}

function drawStrip(context, height, left, top) {
  context.fillStyle = "#d5dbe2";
  context.fillRect(0, 0, map.clientWidth, height);
  if (coil.edges.length) {
    const edges = [[0, ...coil.edges[0].slice(1)], ...coil.edges, [rows, ...coil.edges.at(-1).slice(1)]];
    context.beginPath();
    for (const [row, x] of edges) context.lineTo(left(row), top(x));
    for (const [row, , x] of edges.reverse()) context.lineTo(left(row), top(x));
    Object.assign(context, { fillStyle: "#fafbfd", strokeStyle: "#8794a3" });
    context.fill();
    context.stroke();
  }
  context.fillStyle = "#59636e";
  for (const { start, stop } of coil.not_inspected) context.fillRect(left(start), 0, Math.max(2, left(stop) - left(start)), height);
  context.fillStyle = "#b48ad6aa";
  for (const { x, first_row, last_row } of coil.repeats) context.fillRect(left(first_row), top(x) - 5, left(last_row) - left(first_row), 10);
}

function drawMap() {
  queued = false;
  const { context, width, height } = surface(map), [left, top] = projection();
  drawAxes(context, height, left, top);
  context.beginPath();
  context.rect(LEFT, ABOVE, plotWidth(), height - ABOVE - BELOW);
  context.clip();
  drawStrip(context, height, left, top);
  // Each spot of the screen is drawn once, for its worst defect, so a crowded coil costs no more than a sparse one.
  const columns = (width >> 2) + 1, spots = new Int32Array(columns * ((height >> 2) + 1)).fill(-1), long = [];
  for (let index = 0; index < count; index++) {
    if (field(index, BOTTOM) < from || field(index, TOP) > from + span) continue;
    if (left(field(index, BOTTOM)) - left(field(index, TOP)) > 10) long.push(index);
    const spot = (top(field(index, X)) >> 2) * columns + (clamp(left(field(index, Y)), 0, width) >> 2);
    if (spots[spot] < 0 || field(index, LEVEL) > field(spots[spot], LEVEL)) spots[spot] = index;
  }
  const drawn = [...spots.filter((index) => index >= 0), ...long];
  COLOURS.forEach(([level, colour]) => {
    const size = (drawn.length > 3000 ? 2 : 5) + 1.5 * Math.max(level, 0);
    context.fillStyle = colour;
    for (const index of drawn.filter((index) => field(index, LEVEL) === level)) {
      const start = left(field(index, TOP)), end = left(field(index, BOTTOM)), length = Math.max(size, end - start);
      context.fillRect((start + end - length) / 2, top(field(index, X)) - size / 2, length, size);
    }
  });
  if (chosen >= 0) {
    context.beginPath();
    context.arc(left(field(chosen, Y)), top(field(chosen, X)), 10, 0, 2 * Math.PI);
    Object.assign(context, { strokeStyle: INK, lineWidth: 1.5 }).stroke();
  }
  drawCounts();
}

function drawCounts() {
  const step = roundStep((span * perRow) / 60) / perRow, first = Math.floor(from / step);
  const lengths = Array(Math.ceil((from + span) / step) - first).fill(0), lanes = Array(20).fill(0);
  for (let index = 0; index < count; index++) {
    const row = field(index, Y);
    if (row < from || row >= from + span) continue;
    lengths[Math.floor(row / step) - first]++;
    lanes[Math.min(19, Math.floor(20 * field(index, SHARE)))]++;
  }
  $("along-title").textContent = `Defects per ${along(step)}`;
  drawBars($("along"), lengths, [along(first * step), along((first + lengths.length) * step)]);
  drawBars($("lanes"), lanes, ["left", "right"]);
}

function look(start, length) {
  span = clamp(length, Math.min(rows, 200), rows);
  from = clamp(start, 0, rows - span);
  if (!queued) requestAnimationFrame(drawMap);
  queued = true;
}

async function choose(index) {
  if (index < 0 || index >= count) return;
  chosen = index;
  const row = field(index, Y), detail = await detailOf(index);
  if (chosen !== index) return;
  const { score, contrast, size, area, angle } = measures(detail), [id, fromEdge, name, suffix] = detail.slice(7);
  const facts = {
    ...(name && { Kind: nameOf(name) }),
    "From the head": along(row + 0.5), "From the tail": along(coil.rows - row - 0.5), "From the left edge": sideways(fromEdge, 1),
    Size: `${size} at ${angle}`, Area: area, Contrast: contrast, Score: score,
  };
  $("defect-name").textContent = `Defect ${id}`;
  Object.assign($("crop"), { src: `crops/${Math.floor(id / 1000)}/${id}.${suffix}`, hidden: false });
  $("facts").replaceChildren(...Object.entries(facts).flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]));
  look(row < from || row > from + span ? row - span / 2 : from, span);
}

async function listWorst() {
  const severity = (index) => 1e6 * field(index, LEVEL) + field(index, SCORE), worst = [];
  for (let index = 0; index < count; index++) {
    if (worst.length < 6 || severity(index) > severity(worst[5])) {
      worst.push(index);
      worst.sort((a, b) => severity(b) - severity(a)).splice(6);
    }
  }
  const line = (tag, cells, properties) => element("tr", properties, ...cells.map((cell) => element(tag, {}, cell)));
  const details = await Promise.all(worst.map(detailOf));
  const named = details.some((detail) => detail[9]);
  $("worst").append(line("th", ["No.", "From head", "From edge", "Size", "Score", ...(named ? ["Kind"] : [])]), ...worst.map((index, at) => {
    const { size, score } = measures(details[at]), [id, fromEdge, name] = details[at].slice(7);
    const kind = named ? [nameOf(name)] : [];
    return line("td", [id, along(field(index, Y) + 0.5), sideways(fromEdge), size, score, ...kind], { onclick: () => choose(index) });
  }));
  if (chosen < 0) choose(worst[0] ?? -1);
}

navigable(map, {
  zoom(factor, x) {
    const share = clamp((x - LEFT) / plotWidth(), 0, 1), length = clamp(span / factor, Math.min(rows, 200), rows);
    look(from + share * (span - length), length);
  },
  pan: (right) => look(from - (right * span) / plotWidth(), span),
  click(x, y) {
    const [left, top] = projection();
    let nearest = -1, least = 14;
    for (let index = 0; index < count; index++) {
      const distance = Math.hypot(x - clamp(x, left(field(index, TOP)), left(field(index, BOTTOM))), y - top(field(index, X)));
      if (distance < least) [nearest, least] = [index, distance];
    }
    choose(nearest);
  },
});
$("fit").onclick = () => look(0, rows);
$("print").onclick = () => print();
onKeys({ ArrowRight: () => choose(chosen + 1), ArrowLeft: () => choose(chosen - 1) });
addEventListener("resize", drawMap);
// A certificate always shows the whole coil.
const wholeCoil = () => { [from, span] = [0, rows]; drawMap(); };
addEventListener("beforeprint", wholeCoil);
matchMedia("print").addEventListener("change", wholeCoil);
drawMap();
listWorst();
