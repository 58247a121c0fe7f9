// A strip's map: its length to the right, and its width down from its left edge. A strip is as `StripView` in views.py.
class StripMap {
  static COLOURS = ["#86c9b1", "#9db4c8", "#3f7fc4", "#e08a00", "#a11d16"];
  static #MARGIN = { left: 62, right: 8, top: 10, bottom: 30 };
  from = 0;  // The rows in sight.
  span = Infinity;
  chosen = -1;
  #queued = false;

  // A map that is not on the screen, such as one to print, needs a `size`. A `still` one takes no gestures.
  constructor(canvas, strip, { onPick = () => {}, onDraw = () => {}, size, still } = {}) {
    Object.assign(this, { canvas, onDraw, size });
    this.show(strip);
    if (size) return;
    new ResizeObserver(() => this.draw()).observe(canvas);
    if (still) return;
    onGestures(canvas, {
      zoom: (factor, left) => this.zoom(factor, this.from + clamp((left - this.#plot.left) / this.#plot.width, 0, 1) * this.span),
      pan: (right) => this.look(this.from - (right * this.span) / this.#plot.width, this.span),
      tap: (left, top, reach) => onPick(this.markAt(left, top, reach)),
    });
  }

  // The map is at least `ahead` rows long, so that a strip that is still coming keeps its scale.
  show(strip, { ahead = 1 } = {}) {
    Object.assign(this, { strip, rows: Math.max(strip.rows, ahead), count: strip.marks.level.length });
    this.breadth = strip.edges.reduce((most, { left, right }) => Math.max(most, right - left), 1);
    // Each side is a strip of its own, one under the other.
    this.pitch = 1.12 * this.breadth;
    this.depth = this.pitch * (strip.sides.length - 1) + this.breadth;
    const { left, right, side } = strip.marks;
    [this.left, this.right] = [left, right].map((places) => places.map((x, mark) => x + this.pitch * side[mark]));
    this.perRow = strip.scale ? strip.scale.along / 1000 : 1;
    this.lengthUnit = strip.scale ? "m" : "rows";
    this.digits = strip.scale ? Math.max(3, Math.ceil(-Math.log10(this.perRow)) - 1) : 0;
    this.look(this.from, this.span);
  }

  // Places in words, in the recipe's units.
  along(...rows) {
    return `${rows.map((row) => number(row * this.perRow, this.digits, rows.length > 1 ? this.digits : 0)).join(" to ")} ${this.lengthUnit}`;
  }

  across(...columns) {
    const { scale } = this.strip, size = scale?.across ?? 1, digits = scale ? clamp(Math.ceil(-Math.log10(size)), 0, 4) : 0;
    return `${columns.map((x) => number(x * size, digits)).join(" to ")} ${scale ? "mm" : "px"}`;
  }

  look(from, span) {
    this.span = clamp(span, Math.min(this.rows, 50), this.rows);
    this.from = clamp(from, 0, this.rows - this.span);
    this.redraw();
  }

  // The row stays where it is on the screen. With none given, the chosen defect comes to the middle.
  zoom(factor, row) {
    const span = clamp(this.span / factor, Math.min(this.rows, 50), this.rows);
    if (row !== undefined) return this.look(row - ((row - this.from) * span) / this.span, span);
    this.look((this.chosen < 0 ? this.from + this.span / 2 : this.#middle(this.chosen)) - span / 2, span);
  }

  choose(mark) {
    const { start, stop } = this.strip.marks, unseen = stop[mark] <= this.from || start[mark] >= this.from + this.span;
    this.chosen = mark;
    this.look(unseen ? this.#middle(mark) - this.span / 2 : this.from, this.span);
  }

  #middle(mark) {
    return (this.strip.marks.start[mark] + this.strip.marks.stop[mark]) / 2;
  }

  get #plot() {
    const { left, right, top, bottom } = StripMap.#MARGIN;
    const { width = this.canvas.clientWidth, height = this.canvas.clientHeight } = this.size ?? {};
    return { left, top, width: Math.max(1, width - left - right), height: Math.max(1, height - top - bottom) };
  }

  // Two functions: from a row, and from a distance to the left edge, to the canvas.
  projection() {
    const { left, top, width, height } = this.#plot, { from } = this, perRow = width / this.span, perColumn = height / this.depth;
    return [(row) => left + (row - from) * perRow, (x) => top + x * perColumn];
  }

  // The nearest. Of several under the pointer, the smallest, and of like ones the worst. -1 if none is in reach.
  markAt(x, y, reach) {
    const [toX, toY] = this.projection(), { start, stop, level } = this.strip.marks, { left, right } = this;
    let best = -1, least = Infinity;
    for (let mark = 0; mark < this.count; mark++) {
      const x0 = toX(start[mark]), x1 = toX(stop[mark]), y0 = toY(left[mark]), y1 = toY(right[mark]);
      const distance = Math.hypot(x - clamp(x, x0, x1), y - clamp(y, y0, y1));
      const cost = distance + Math.min(Math.log1p((x1 - x0) * (y1 - y0)) / 2, 5) - level[mark] / 2;
      if (distance < reach && cost < least) [best, least] = [mark, cost];
    }
    return best;
  }

  redraw() {
    if (!this.#queued && !this.size) requestAnimationFrame(() => this.draw());
    this.#queued = true;
  }

  draw() {
    this.#queued = false;
    const { context } = surface(this.canvas, this.size), plot = this.#plot, [toX, toY] = this.projection();
    // Far outside the canvas, a place is too large to be drawn exactly.
    const nearX = (row) => clamp(toX(row), -50, plot.left + plot.width + 50);
    const bands = (colour, stretches, top, height, least = 3) => {
      context.beginPath();
      for (const stretch of stretches) {
        const start = nearX(stretch.start), stop = nearX(stretch.stop), length = Math.max(least, stop - start - 1);
        context.rect((start + stop - length) / 2, top, length, height);
      }
      Object.assign(context, { fillStyle: colour }).fill();
    };
    this.#drawAxes(context, plot, toX, toY);
    context.beginPath();
    context.rect(plot.left - 4, 0, plot.width + 8, plot.top + plot.height + 12);
    context.clip();
    this.strip.sides.forEach((_, side) => this.#drawSteel(context, toX, (x) => toY(x + side * this.pitch)));
    const { not_inspected, crowds, repeats, keep } = this.strip;
    bands("#f5b94255", crowds, plot.top, plot.height, 10);
    bands("#59636e", not_inspected, plot.top, plot.height);
    for (const repeat of repeats) bands("#b48ad6aa", [repeat], toY(repeat.from_edge + repeat.side * this.pitch) - 5, 10);
    bands("#1c9a68", keep, plot.top + plot.height + 5, 5);
    this.#drawMarks(context, plot, nearX, toY);
    this.onDraw(this);
  }

  static roundStep(rough) {
    const power = 10 ** Math.floor(Math.log10(rough));
    return power * [1, 2, 5, 10].find((step) => step * power >= rough);
  }

  #drawAxes(context, plot, toX, toY) {
    const rough = Math.max((this.span * this.perRow * 100) / plot.width, 10 ** -this.digits);
    const step = StripMap.roundStep(rough) / this.perRow, foot = plot.top + plot.height + 12;
    Object.assign(context, { fillStyle: MUTED, textAlign: "center" });
    for (let row = Math.ceil(this.from / step) * step; toX(row) < plot.left + plot.width - 25; row += step) {
      context.fillRect(toX(row), foot, 1, 4);
      context.fillText(this.along(row), toX(row), foot + 15);
    }
    Object.assign(context, { textAlign: "right", textBaseline: "middle" });
    const { sides } = this.strip;
    sides.forEach((name, side) => {
      const labels = sides.length > 1 ? [[0.5, name]] : [[0, "left edge"], [0.5, this.across(this.breadth / 2)]];
      for (const [share, text] of [...labels, [1, this.across(this.breadth)]]) {
        context.fillText(text, plot.left - 7, toY(share * this.breadth + side * this.pitch));
      }
    });
  }

  #drawSteel(context, toX, toY) {
    const { edges, outside_roi } = this.strip;
    const course = [{ ...edges[0], row: 0 }, ...edges, { ...edges.at(-1), row: this.strip.rows }];
    // The steel between two of the camera's columns.
    const fill = (first, last, colour) => {
      const side = (column) => course.map(({ row, left, right }) => [toX(row), toY(clamp(column, left, right) - left)]);
      context.beginPath();
      for (const place of [...side(first), ...side(last).reverse()]) context.lineTo(...place);
      context.closePath();
      Object.assign(context, { fillStyle: colour }).fill();
    };
    fill(-Infinity, Infinity, "#f4f6f9");
    Object.assign(context, { strokeStyle: "#8794a3" }).stroke();
    for (const [first, last] of outside_roi) fill(first, last, "#b9c2cc");
  }

  #drawMarks(context, plot, toX, toY) {
    const { start, stop, level } = this.strip.marks, { from, span, left, right } = this;
    const perRow = plot.width / span, perColumn = plot.height / this.depth;
    // Of those too small to show their shape, each spot of the screen draws its worst. So crowding costs little.
    const columns = (plot.width >> 2) + 1, lines = (plot.height >> 2) + 1, spots = new Int32Array(columns * lines).fill(-1);
    const drawn = [];
    for (let mark = 0; mark < this.count; mark++) {
      if (stop[mark] < from || start[mark] > from + span) continue;
      if ((stop[mark] - start[mark]) * perRow > 6 || (right[mark] - left[mark]) * perColumn > 6) {
        drawn.push(mark);
        continue;
      }
      const spot = clamp((left[mark] * perColumn) >> 2, 0, lines - 1) * columns + (Math.max(start[mark] - from, 0) * perRow >> 2);
      if (spots[spot] < 0 || level[mark] > level[spots[spot]]) spots[spot] = mark;
    }
    for (const mark of spots) if (mark >= 0) drawn.push(mark);
    const outline = (mark, least) => {
      const x0 = toX(start[mark]), x1 = toX(stop[mark]), y0 = toY(left[mark]), y1 = toY(right[mark]);
      // A crack is drawn thin, so that it is not taken for a broad mark.
      const side = Math.max(x1 - x0, y1 - y0) > 3 * least ? Math.min(least, 3) : least;
      const width = Math.max(side, x1 - x0), height = Math.max(side, y1 - y0);
      return [(x0 + x1 - width) / 2, (y0 + y1 - height) / 2, width, height];
    };
    StripMap.COLOURS.forEach((colour, own) => {
      const least = (drawn.length > 3000 ? 2 : 4) + Math.max(own - 1, 0);
      Object.assign(context, { fillStyle: colour, strokeStyle: colour });
      for (const mark of drawn) {
        if (level[mark] !== own) continue;
        const box = outline(mark, least), broad = Math.min(box[2], box[3]) > 10;
        context.globalAlpha = broad ? 0.25 : 1;
        context.fillRect(...box);
        context.globalAlpha = 1;
        if (broad) context.strokeRect(...box);
      }
    });
    if (this.chosen >= 0) {
      const [x, y, width, height] = outline(this.chosen, 6);
      Object.assign(context, { strokeStyle: INK, lineWidth: 1.5 }).strokeRect(x - 4, y - 4, width + 8, height + 8);
    }
  }
}
