// Try another threshold. Each image has its verdict at every threshold, worked out by the code that grades it.
class Trial {
  threshold = data.threshold;
  #lowest;
  #range;

  constructor(images, onChange) {
    Object.assign(this, { images, onChange });
    const most = (values, least) => values.reduce((a, b) => Math.max(a, b), least), own = data.threshold ?? 1;
    this.#lowest = most(images.map((image) => image.steps?.[0].from ?? 0), 0);
    this.#range = [(own || 1) / 8, 1.1 * most(images.map((image) => image.score), 3 * own || 3)];
    $("slider").oninput = () => {
      const [low, high] = this.#range, value = low * (high / low) ** ($("slider").value / 1000);
      this.set(Math.max(this.#lowest, Number(value.toFixed(2))), $("slider"));
    };
    // Once the hand lets go, the arrow keys are for the defects again.
    $("slider").onpointerup = () => setTimeout(() => $("list").focus({ preventScroll: true }));
    $("threshold").oninput = () => this.set(typed($("threshold").value), $("threshold"));
    $("reset").onclick = () => {
      this.set(data.threshold);
      $("list").focus({ preventScroll: true });
    };
    new ResizeObserver(() => this.#draw()).observe($("histogram"));
  }

  get moved() {
    return this.threshold !== data.threshold;
  }

  verdictOf(image) {
    return this.moved && image.steps ? image.steps.findLast((step) => step.from <= this.threshold).verdict : image.verdict;
  }

  changes(image) {
    return this.verdictOf(image) !== image.recorded;
  }

  // The control that it came from is left as the user has it.
  set(threshold, source) {
    const valid = data.threshold !== null && threshold >= this.#lowest;
    this.threshold = valid ? threshold : data.threshold;
    if (source !== $("threshold")) $("threshold").value = this.threshold ?? "";
    if (source !== $("slider")) $("slider").value = 1000 * this.#place(this.threshold);
    $("slider").ariaValueText = this.threshold;
    $("threshold").ariaInvalid = !valid;
    $("effect").textContent = this.#effect(threshold, valid);
    $("keep").hidden = $("reset").hidden = !this.moved;
    $("command").textContent = this.#command();
    $("setting").textContent = `threshold = ${this.threshold}`;
    this.#draw();
    this.onChange();
  }

  #effect(wanted, valid) {
    if (data.threshold === null) return "This method needs a new scan for another threshold.";
    if (Number.isNaN(wanted)) return "Type a number.";
    if (!valid) return `Nothing that scores under ${this.#lowest} was stored. That needs a new scan.`;
    if (!this.moved) return "Drag or type another, to see which verdicts would change.";
    const counts = new Map(), changed = this.images.filter((image) => this.changes(image));
    for (const image of changed) {
      const words = `${image.recorded} to ${this.verdictOf(image)}`.replaceAll("_", " ");
      counts.set(words, (counts.get(words) ?? 0) + 1);
    }
    const ways = [...counts].map(([words, count]) => `${number(count)} ${words}`).join(", ");
    return `${counted(changed.length, "verdict")} would change${ways && `: ${ways}`}.`;
  }

  #command() {
    // No quoting is safe in every shell, so a path with other characters than these is left to the user.
    const quoted = (path, otherwise) => (/^[\p{L}\p{N}\p{M} _.,:/\\#+@=~()-]+$/u.test(path) ? `"${path}"` : otherwise);
    let folder = "";
    try {
      folder = decodeURIComponent(location.pathname).replace(/\/[^/]*$/, "").replace(/^\/(?=[A-Za-z]:)/, "");
    } catch {}  // It is not UTF-8.
    folder = location.protocol === "file:" && folder ? (location.host && `//${location.host}`) + folder : "";
    const recipe = data.recipe_file ? ` --recipe ${quoted(data.recipe_file, "RECIPE")}` : "";
    return `flawmap report ${quoted(folder, "FOLDER")}${recipe} --threshold ${this.threshold}`;
  }

  // Scores span decades, so the axis is logarithmic.
  #place(score) {
    const [low, high] = this.#range;
    return clamp(Math.log(Math.max(score, low) / low) / Math.log(high / low), 0, 1);
  }

  #draw() {
    const counts = Array(32).fill(0), cut = data.threshold === null ? 1 : this.#place(this.threshold);
    for (const { score } of this.images) if (score !== null) counts[Math.min(31, Math.floor(32 * this.#place(score)))]++;
    const colour = (bar) => ((bar + 0.5) / 32 > cut ? "#e69f00" : "#7fa6d9");
    const { context, width, floor } = drawBars($("histogram"), counts, this.#range.map((end) => number(end, 2)), colour);
    for (const [score, fill] of data.threshold === null ? [] : [[this.threshold, ACCENT], [data.threshold, INK]]) {
      context.fillStyle = fill;
      context.fillRect(width * this.#place(score) - 1, 10, 2, floor - 10);
    }
  }
}
