import { button, card, choice, coilLink, get, lengthOf, line, may, muted, pause, post, productNames, about, tools } from "./shared.js";

// The browser may share the line's processors, so it draws less often while the inspection is pressed.
const REFRESH = 500, PRESSED_REFRESH = 3000, PRESSED_LOAD = 0.5;
const SECONDS_IN_SIGHT = 4, LEAST_IN_SIGHT = 10000, EVENTS = 8;
const TOLD = {
  coil: (event) => `${event.coil_id} began, as ${event.product}`,
  verdict: (event) => `${event.coil_id}: ${event.verdict.replace("_", " ")}${event.final ? "" : " so far"}`,
  repeat: (event) => `${event.coil_id}: a mark repeats${event.roll ? `, from ${event.roll}` : ""}`,
  part: (event) => `${event.source}: ${event.verdict.replace("_", " ")}`,
  decision: (event) => `${event.coil_id}: ${event.decision} by ${event.name}`,
  recipe: (event) => `${event.product}: version ${event.version}, by ${event.name}`,
  fault: (event) => `${event.source}: ${event.message}`,
};

// A part is replaced only when it changes.
function fill(parent, state, make) {
  const key = JSON.stringify(state);
  if (parent.key !== key) parent.replaceChildren(...make());
  parent.key = key;
}

function heading(coil, last) {
  if (!coil) return [muted("No coil has come since the station started.")];
  const sound = coil.sound_so_far;
  const verdict = sound ? element("span", { className: "badge open" }, "nothing holds it so far") : badge(coil.verdict);
  if (coil.open && !sound) verdict.append(" so far");
  const before = last && last.id !== coil.id ? element("p", { className: "end" }, "Last: ", coilLink(last.id, last.coil_id), " ", badge(last.verdict)) : "";
  return [
    element("div", { className: "heading" }, verdict, element("h2", {}, coilLink(coil.id, coil.coil_id), " ", element("span", { className: "muted" }, coil.product)), before),
    element("p", { className: "reason" }, coil.reason),
  ];
}

function figures(coil) {
  const facts = {
    Length: lengthOf(coil.length_m, coil.rows), "Not inspected": lengthOf(coil.not_inspected_m, coil.rows_not_inspected),
    Defects: number(coil.defects), "Repeating marks": number(coil.repeats),
  };
  return Object.entries(facts).map(([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value)));
}

function cameraRow({ name, trouble, frames_a_second, seconds_behind, files_waiting, lost_frames }) {
  const state = element("span", { className: `badge ${trouble ? "reject" : "pass"}` }, trouble ? "absent" : "ready");
  const behind = `${seconds_behind.toFixed(1)} s${files_waiting ? `, ${counted(files_waiting, "file")}` : ""}`;
  const link = element("a", { href: `/api/cameras/${encodeURIComponent(name)}/frame`, target: "_blank", title: "Its latest frame" }, name);
  return line("td", link, state, number(frames_a_second), behind, number(lost_frames));
}

function cropOf(defect) {
  const { kind, size, score } = inWords(defect);
  return element("figure", {}, element("img", { src: defect.crop, alt: "" }),
    element("figcaption", {}, element("b", {}, kind || `Score ${score}`), element("br"), size, element("br"), element("span", { className: "muted" }, defect.side ?? "")));
}

async function commands() {
  const name = element("input", { id: "coil-id", placeholder: "Coil id", ariaLabel: "Coil id", size: 10 });
  const product = Object.assign(choice("product", await productNames()), { value: about.product, ariaLabel: "Product" });
  return element("details", {}, element("summary", {}, "Start or end a coil by hand"), tools(name, product,
    button("Start", () => post("/api/line/start", { coil_id: name.value, product: product.value }), { id: "start" }),
    button("End", () => post("/api/line/end"), { id: "end" })));
}

export default async function (main) {
  const alarms = element("div", { id: "alarms", className: "wide", role: "alert" }), title = element("div", { id: "now" }), facts = element("dl");
  const canvas = element("canvas", { id: "map", role: "img", ariaLabel: "The latest defects, by length and width" }), key = element("span", { className: "key" });
  const crops = element("div", { id: "latest", className: "crops" }), cameras = element("table", { id: "cameras" }), news = element("div", { id: "news" });
  main.append(alarms, Object.assign(card("", title, facts), { className: "card wide summary" }), Object.assign(card("", canvas, key), { className: "card wide" }),
    Object.assign(card("Latest defects", crops), { className: "card wide" }),
    card("Cameras", cameras, may("decide") && about.cameras.length ? await commands() : ""), card("Events", news));

  const tell = (event) => {
    news.prepend(element("p", {}, element("span", { className: "muted" }, event.time.slice(11, 19)), " ", TOLD[event.type](event)));
    news.children[EVENTS]?.remove();
  };
  let map, previous = { rows: 0, time: 0 }, speed = 0, pressed = false, told;
  const latest = [];

  function draw({ health, coil, last, strip, since, latest: newest }) {
    fill(alarms, health.alarms, () => Object.entries(health.alarms).map(([source, message]) => element("p", { className: "alarm" }, `${source}: ${message}`)));
    fill(title, [coil?.id, coil?.open, coil?.reason, last?.id], () => heading(coil, last));
    fill(facts, coil, () => (coil ? figures(coil) : []));
    fill(cameras, health.cameras, () => [line("th", "Camera", "State", "Frames a second", "Behind", "Frames lost"), ...health.cameras.map(cameraRow)]);
    // A new coil pushes the last one's crops out, but does not blank them.
    latest.unshift(...newest.filter(({ crop }) => !latest.some((known) => known.crop === crop)));
    latest.splice(8);
    fill(crops, latest.map(({ crop }) => crop), () => (latest.length ? latest.map((defect) => (defect.figure ??= cropOf(defect))) : [muted("None yet.")]));
    if (!strip) return;
    fill(key, strip.levels, () => [...strip.levels.map((name, level) => [name, `level${level}`]), ["repeating", "repeat"], ["not inspected", "lost"]]
      .filter(([name]) => name).map(([name, className]) => element("span", {}, element("i", { className }), name)));
    const now = performance.now(), rate = (1000 * (strip.rows - previous.rows)) / (now - previous.time);
    if (rate >= 0 && previous.time) speed += (rate - speed) / 10;
    previous = { rows: strip.rows, time: now };
    // Only so many defects come with it, so the map goes no further back than they do.
    const known = since ? strip.rows - since : Infinity;
    const span = Math.min(Math.max(LEAST_IN_SIGHT, StripMap.roundStep(1 + speed * SECONDS_IN_SIGHT)), Math.max(known, 2000));
    map ??= new StripMap(canvas, strip, { still: true });
    map.show(strip, { ahead: span });
    map.look(strip.rows - span, span);
  }

  for (;;) {
    try {
      if (!document.hidden) {
        const live = await get("/api/live");
        pressed = live.health.load > PRESSED_LOAD;
        const { items, last } = await get("/api/events", { after: told, defects: false, limit: 50 });
        draw(live);
        items.forEach(tell);
        told = last;
        main.classList.remove("stale");
      }
    } catch (error) {
      // A picture that has stopped must not look like a line that is sound.
      fill(alarms, error.message, () => [element("p", { className: "alarm" }, `${error.message} What is shown is out of date.`)]);
      main.classList.add("stale");
    }
    await pause(pressed ? PRESSED_REFRESH : REFRESH);
  }
}
