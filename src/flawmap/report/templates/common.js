const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const INK = "#17212b", MUTED = "#5d6b7a", ACCENT = "#1f5fbf";
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const number = (value, digits = 0) => value.toLocaleString("en", { maximumFractionDigits: digits });

// Children are appended as text, so a file's name can never become markup.
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const shards = new Map();
function shardLoaded(index, items) {
  shards.get(index).resolve(items);
}

async function detailOf(item) {
  const index = Math.floor(item / data.shard);
  if (!shards.has(index)) {
    const shard = {};
    shard.items = new Promise((resolve) => (shard.resolve = resolve));
    shards.set(index, shard);
    document.head.append(element("script", { src: `page/${index}.js` }));
  }
  return (await shards.get(index).items)[item % data.shard];
}

function measures([score, length, width, area, angle, contrast, box]) {
  return {
    score: score.toFixed(2),
    contrast: `${number(Math.abs(100 * contrast))}% ${contrast < 0 ? "darker" : "brighter"}`,
    size: `${number(length, 1)} × ${number(width, 1)} ${data.unit}`,
    area: `${number(area, 1)} ${data.unit}²`,
    angle: `${number(angle)}°`,
    box,
  };
}

function nameOf(name) {
  if (!name) return "";
  return name.kind === null ? "no kind" : `${name.kind}${name.harmless ? " (harmless)" : ""}, ${number(100 * name.confidence)}%`;
}

// A cleared context in CSS pixels, sharp on any screen.
function surface(canvas) {
  const width = canvas.clientWidth, height = canvas.clientHeight, ratio = devicePixelRatio;
  canvas.width = width * ratio;
  canvas.height = height * ratio;
  const context = canvas.getContext("2d");
  context.scale(ratio, ratio);
  context.font = "11px system-ui, sans-serif";
  return { context, width, height };
}

function drawBars(canvas, counts, [first, last], colour = () => "#7fa6d9") {
  const { context, width, height } = surface(canvas);
  const most = Math.max(1, ...counts), step = width / counts.length, floor = height - 16;
  counts.forEach((count, bar) => {
    const tall = count && Math.max(2, ((floor - 14) * count) / most);
    context.fillStyle = colour(bar);
    context.fillRect(bar * step, floor - tall, Math.max(1, step - 1.5), tall);
  });
  context.fillStyle = MUTED;
  context.fillRect(0, floor, width, 0.5);
  context.fillText(first, 0, height - 3);
  context.textAlign = "right";
  context.fillText(last, width, height - 3);
  context.fillText(`peak ${number(Math.max(...counts))}`, width, 9);
  return { context, width, floor };
}

// Wheel, drag and the two zoom buttons. A press that does not move is a click.
function navigable(canvas, { zoom, pan, click }) {
  let travelled = null;
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    zoom(Math.exp(-clamp(event.deltaY, -200, 200) / 400), event.offsetX, event.offsetY);
  }, { passive: false });
  canvas.onpointerdown = (event) => {
    travelled = 0;
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (travelled === null) return;
    travelled += Math.hypot(event.movementX, event.movementY);
    pan(event.movementX, event.movementY);
  };
  canvas.onpointerup = (event) => {
    if (travelled < 4) click(event.offsetX, event.offsetY);
    travelled = null;
  };
  canvas.onpointercancel = () => (travelled = null);
  for (const [id, factor] of [["zoom-in", 1.6], ["zoom-out", 1 / 1.6]]) {
    $(id).onclick = () => zoom(factor, canvas.clientWidth / 2, canvas.clientHeight / 2);
  }
}

function onKeys(actions) {
  actions = { "+": $("zoom-in").onclick, "-": $("zoom-out").onclick, 0: $("fit").onclick, ...actions };
  addEventListener("keydown", (event) => {
    if (event.target.tagName === "INPUT" || event.ctrlKey || event.metaKey || event.altKey || !actions[event.key]) return;
    event.preventDefault();
    actions[event.key]();
  });
}
