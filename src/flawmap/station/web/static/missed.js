import { Gallery } from "./gallery.js";
import { about, button, card, choice, coilLink, filters, labelled, may, muted, post, productNames, remove, signature, tools } from "./shared.js";

const asDefect = (box, trial) => ({ box, trial, outline: [[box[0], box[1]], [box[2] - 1, box[1]], [box[2] - 1, box[3] - 1], [box[0], box[3] - 1]] });

export default async function (main) {
  const canvas = element("canvas", { id: "frame", className: "picture" }), list = element("div", { id: "misses", className: "lines" });
  const box = element("input", { id: "box", size: 18, placeholder: "x0 y0 x1 y1", oninput: outline }), label = element("input", { id: "label", size: 12, maxLength: 80 });
  const viewer = new Viewer(canvas, { onPick: (_, point) => frame && corner(point) }), gallery = new Gallery(open);
  let frame = null, first = null;
  const typedBox = () => box.value.match(/\d+/g)?.map(Number) ?? [];

  function corner([x, y]) {
    const point = [clamp(Math.floor(x), 0, frame.width - 1), clamp(Math.floor(y), 0, frame.height - 1)], other = first ?? point;
    box.value = [...point.map((at, k) => Math.min(at, other[k])), ...point.map((at, k) => Math.max(at, other[k]) + 1)].join(" ");
    first = first ? null : point;
    outline();
  }

  function outline() {
    viewer.defects = [...(frame?.misses ?? []).map((miss) => asDefect(miss.box)), ...(typedBox().length === 4 ? [asDefect(typedBox(), true)] : [])];
    viewer.draw();
    const unmark = (miss) => async () => (await remove(`/api/misses/${miss.id}`), frame.misses.splice(frame.misses.indexOf(miss), 1), outline());
    list.replaceChildren(...(frame?.misses ?? []).map((miss) => tools(`${miss.label}, by ${miss.name}`, may("decide") ? button("Remove", unmark(miss)) : "")),
      frame?.coil && frame.misses.length ? muted("This does not change the verdict. To hold the coil, open ", coilLink(frame.coil, frame.coil_id), ".") : "");
  }

  async function open(picked) {
    for (const one of gallery.frames) one.button.ariaPressed = one === picked;
    [frame, first, box.value] = [picked, null, ""];
    const view = await loadPicture(`/api/frames/${picked.id}/whole`);
    if (frame !== picked) return;
    viewer.show({ box: [0, 0, frame.width, frame.height], pictures: { view } });
    outline();
  }

  async function mark() {
    if (!frame || typedBox().length !== 4 || !label.value.trim()) throw new Error("Choose a frame, click two corners around the defect, and give it a label.");
    frame.misses.push(await post("/api/misses", { frame: frame.id, box: typedBox(), label: label.value, name: signature() }));
    box.value = "";
    outline();
  }

  const product = Object.assign(choice("product", await productNames()), { value: about.product });
  main.append(
    card("Mark a missed defect", muted("Choose a frame, and click two corners around the defect. The next calibration learns to find it, and the next teaching to name it."), canvas,
      may("decide") ? tools(labelled("Box", box), labelled("Label", label), button("Mark it", mark, { id: "mark" })) : "", list),
    card("Frames", filters(() => gallery.show(product.value), labelled("Product", product)), gallery.element));
  viewer.show({ note: "Choose a frame" });
  await gallery.show(product.value);
}
