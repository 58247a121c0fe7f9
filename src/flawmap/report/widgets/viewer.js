// One picture with its defects' outlines, to zoom, pan and pick from. Defects are as `DefectView` in views.py.
// One may be marked `trial`, if it is a defect only at a threshold being tried, or `dropped`, if it is none at that.
class Viewer {
  layer = "outline";
  defects = [];
  chosen = null;
  scale = 1;
  #box = [0, 0, 1, 1];
  #pictures = {};
  #note = "";
  #wanted = null;
  #x = 0;  // The image's point at the middle of the canvas.
  #y = 0;
  #framed = null;  // What was last fitted to the canvas, until the user moves it.

  constructor(canvas, { onPick = () => {}, onDraw = () => {} } = {}) {
    Object.assign(this, { canvas, onDraw });
    onGestures(canvas, {
      zoom: (factor, left, top) => this.zoom(factor, left, top),
      pan: (right, down) => this.pan(right, down),
      tap: (left, top, reach) => onPick(this.defectAt(left, top, reach), this.#pointAt(left, top)),
    });
    new ResizeObserver(() => (this.#framed ? this.frame(...this.#framed) : this.draw())).observe(canvas);
  }

  // The pictures `view`, `heat` and `left_out` each cover `box`. The note is shown if there is none.
  show({ box = [0, 0, 1, 1], pictures = {}, defects = [], chosen = null, note = "" }) {
    [this.#box, this.#pictures, this.#note] = [box, pictures, note];
    Object.assign(this, { defects, chosen });
    this.fit();
  }

  // A defect with its `crop` and `crop_box`. Says whether the picture is there.
  async showCrop(defect, note = "") {
    this.#wanted = defect;
    const view = await loadPicture(defect?.crop);
    // 0.1.0 did not store where a crop lies, so its outline cannot be placed.
    const outlined = Boolean(view && defect.crop_box), box = outlined ? defect.crop_box : [0, 0, view?.width ?? 1, view?.height ?? 1];
    if (this.#wanted === defect) this.show({ box, pictures: { view }, defects: outlined ? [defect] : [], note });
    return Boolean(view);
  }

  fit() {
    this.frame(this.#box, 0);
  }

  frame(box, margin) {
    const [x0, y0, x1, y1] = box, { clientWidth, clientHeight } = this.canvas;
    this.scale = Math.min(clientWidth / (x1 - x0 + margin), clientHeight / (y1 - y0 + margin));
    [this.#x, this.#y, this.#framed] = [(x0 + x1) / 2, (y0 + y1) / 2, [box, margin]];
    this.draw();
  }

  zoom(factor, left = this.canvas.clientWidth / 2, top = this.canvas.clientHeight / 2) {
    const [x, y] = this.#pointAt(left, top);
    this.scale = clamp(this.scale * factor, 0.01, 64);
    const [nowLeft, nowTop] = this.placeOf(x, y);
    this.pan(left - nowLeft, top - nowTop);
  }

  pan(right, down) {
    const [x0, y0, x1, y1] = this.#box;
    [this.#x, this.#y] = [clamp(this.#x - right / this.scale, x0, x1), clamp(this.#y - down / this.scale, y0, y1)];
    this.#framed = null;
    this.draw();
  }

  // Where a point of the image is on the canvas. The context's own transform is too coarse far down a coil.
  placeOf(x, y) {
    const { clientWidth, clientHeight } = this.canvas;
    return [clientWidth / 2 + (x - this.#x) * this.scale, clientHeight / 2 + (y - this.#y) * this.scale];
  }

  #pointAt(left, top) {
    const { clientWidth, clientHeight } = this.canvas;
    return [this.#x + (left - clientWidth / 2) / this.scale, this.#y + (top - clientHeight / 2) / this.scale];
  }

  // The smallest defect that holds the point, or else the nearest. A ragged one reaches into its own bays.
  defectAt(left, top, reach) {
    const [x, y] = this.#pointAt(left, top), near = reach / this.scale;
    let best = null, least = 1;
    for (const defect of this.defects) {
      const [x0, y0, x1, y1] = defect.box;
      if (x < x0 - near || x > x1 + near || y < y0 - near || y > y1 + near) continue;
      // An outline runs through the centres of its pixels.
      const distance = Viewer.#distance(defect.outline, x - 0.5, y - 0.5) - 0.5;
      const breadth = Math.min(x1 - x0, y1 - y0), size = (x1 - x0) * (y1 - y0);
      const cost = distance <= 0 ? -1 / size : distance / (near + breadth / 4);
      if (cost < least) [best, least] = [defect, cost];
    }
    return best;
  }

  // From a point to a polygon, and 0 within it.
  static #distance(outline, x, y) {
    let inside = false, least = Infinity, [x0, y0] = outline.at(-1);
    for (const [x1, y1] of outline) {
      const dx = x1 - x0, dy = y1 - y0, along = clamp(((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy || 1), 0, 1);
      least = Math.min(least, Math.hypot(x0 + along * dx - x, y0 + along * dy - y));
      if (y0 > y !== y1 > y && x < x0 + ((y - y0) * dx) / dy) inside = !inside;
      [x0, y0] = [x1, y1];
    }
    return inside ? 0 : least;
  }

  draw() {
    const { context, width, height } = surface(this.canvas);
    const picture = this.#pictures[this.layer === "heat" ? "heat" : "view"];
    if (picture) {
      const [x0, y0, x1, y1] = this.#box, place = [...this.placeOf(x0, y0), (x1 - x0) * this.scale, (y1 - y0) * this.scale];
      Object.assign(context, { imageSmoothingEnabled: this.scale < 3, imageSmoothingQuality: "high" });
      context.drawImage(picture, ...place);
      if (this.#pictures.left_out && this.layer !== "original") context.drawImage(this.#pictures.left_out, ...place);
      if (this.layer === "outline") {
        const marked = new Set();
        for (const defect of this.defects) if (defect !== this.chosen) this.#outline(context, defect, marked);
        if (this.chosen) this.#outline(context, this.chosen, new Set());
      }
    } else {
      Object.assign(context, { fillStyle: "#c3ccd6", textAlign: "center", font: "14px system-ui, sans-serif" });
      context.fillText(this.#note, width / 2, height / 2, width - 16);
    }
    this.onDraw(Boolean(picture));
  }

  // `marked` gathers the places on the canvas that already catch the eye.
  #outline(context, defect, marked) {
    const [x0, y0, x1, y1] = defect.box, [left, top] = this.placeOf((x0 + x1) / 2, (y0 + y1) / 2);
    context.beginPath();
    for (const [x, y] of defect.outline) context.lineTo(...this.placeOf(x + 0.5, y + 0.5));
    context.closePath();
    // A lone speck would be lost at this zoom, so it gets a ring. Rings in a crowd would hide the picture.
    const cell = (dx, dy) => `${Math.round(left / 16) + dx},${Math.round(top / 16) + dy}`;
    const lone = !marked.has(cell(0, 0));
    if (lone) for (const dx of [-1, 0, 1]) for (const dy of [-1, 0, 1]) marked.add(cell(dx, dy));
    if (lone && Math.max(x1 - x0, y1 - y0) * this.scale < 10) {
      context.moveTo(left + 10, top);
      context.arc(left, top, 10, 0, 2 * Math.PI);
    }
    const colour = defect === this.chosen ? "#ffe14d" : defect.harmless ? "#35d0a0" : defect.trial ? "#e879f9" : "#ff5a2d";
    context.setLineDash(defect.dropped ? [4, 3] : []);
    Object.assign(context, { strokeStyle: colour, lineWidth: 1.6, lineJoin: "round" }).stroke();
  }
}
