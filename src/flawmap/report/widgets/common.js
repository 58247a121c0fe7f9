// Helpers for every page and widget. Nothing in widgets/ knows a page's ids or where its data comes from.
const $ = (id) => document.getElementById(id);
const INK = "#17212b", MUTED = "#5d6b7a", ACCENT = "#1f5fbf";
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

const formats = {};
function number(value, most = 0, least = 0) {
  formats[[most, least]] ??= new Intl.NumberFormat("en", { maximumFractionDigits: most, minimumFractionDigits: least });
  return formats[[most, least]].format(value + 0);
}

// At least three figures, however small the value.
const quantity = (value) => number(value, value ? clamp(2 - Math.floor(Math.log10(Math.abs(value))), 0, 12) : 0);
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

// A typed number, or NaN. A comma is a decimal one, unless it groups thousands as the pages do.
function typed(text) {
  const plain = /^[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/.test(text.trim()) ? text.replaceAll(",", "") : text.replace(",", ".");
  return /^(\d+\.?\d*|\.\d+)$/.test(plain.trim()) ? Number(plain) : NaN;
}

// Children are appended as text, so a file's name can never become markup.
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function badge(verdict, trial = false) {
  const words = verdict.replace("_", " ");
  return element("span", { className: `badge ${verdict}${trial ? " trial" : ""}` }, trial ? `trial: ${words}` : words);
}

// Null if there is none, or it cannot be loaded.
function loadPicture(source) {
  return new Promise((resolve) => {
    if (!source) return resolve(null);
    const picture = element("img", { src: source, onload: () => resolve(picture), onerror: () => resolve(null) });
  });
}

function inWords({ score, length, width, area, unit, angle, contrast, kind, confidence, harmless }) {
  const named = kind === null ? "no kind" : `${kind}${harmless ? " (harmless)" : ""}, ${number(100 * confidence)}%`;
  return {
    kind: confidence === null ? "" : named,
    score: score.toFixed(2),
    contrast: `${number(Math.abs(100 * contrast))}% ${contrast < 0 ? "darker" : "brighter"}`,
    size: `${quantity(length)} × ${quantity(width)} ${unit}`,
    area: `${quantity(area)} ${unit}²`,
    angle: `${number(angle)}°`,
  };
}

// A cleared context in CSS pixels, sharp on any screen.
function surface(canvas, { width = canvas.clientWidth, height = canvas.clientHeight, ratio = devicePixelRatio } = {}) {
  const [columns, rows] = [width, height].map((side) => Math.floor(side * ratio)), context = canvas.getContext("2d");
  if (canvas.width === columns && canvas.height === rows) context.reset();
  else [canvas.width, canvas.height] = [columns, rows];
  context.scale(ratio, ratio);
  context.font = "11px system-ui, sans-serif";
  return { context, width, height };
}

function drawBars(canvas, counts, [first, last], colour = () => "#7fa6d9") {
  const { context, width, height } = surface(canvas);
  const most = Math.max(1, ...counts), step = width / counts.length, floor = height - 16;
  counts.forEach((count, bar) => {
    const tall = count && Math.max(2, ((floor - 12) * count) / most);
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

// Scrolls the list alone. If the page moved under a finger, the tap would land on something else.
function bringIntoView(list, top, height) {
  list.scrollTop = clamp(list.scrollTop, top + height - list.clientHeight, top);
}
