// A product's kept frames, with ways to add more.
import { about, button, choice, get, guarded, may, muted, post, tools, upload, when } from "./shared.js";

const PAGE = 120;

export class Gallery {
  frames = [];
  #grid = element("div", { id: "frames", className: "crops frames" });
  #more = button("Older", () => this.#load(this.frames.length));

  constructor(onPick) {
    const files = element("input", { id: "files", type: "file", multiple: true, ariaLabel: "Images to add" });
    files.onchange = guarded(async () => {
      const refused = [];
      for (const file of files.files) await upload("/api/uploads", { product: this.product }, file).catch(({ message }) => refused.push(`${file.name}: ${message}`));
      files.value = "";
      await this.show();
      if (refused.length) throw new Error(refused.join("; "));
    });
    const camera = Object.assign(choice("camera", about.cameras.map((name) => [name])), { ariaLabel: "Camera" });
    const keep = button("Keep its latest frame", async () => (await post(`/api/cameras/${camera.value}/keep`), this.show()), { id: "keep" });
    const adding = tools(files, ...(about.cameras.length ? [camera, keep] : []));
    Object.assign(this, { onPick, element: element("div", { className: "lines" }, this.#grid, tools(may("decide") ? adding : "", this.#more)) });
  }

  show(product = this.product) {
    this.product = product;
    return this.#load(0);
  }

  async #load(offset) {
    const { items } = await get("/api/frames", { product: this.product, limit: PAGE, offset });
    this.frames = [...this.frames.slice(0, offset), ...items];
    this.#more.hidden = items.length < PAGE;
    this.#grid.replaceChildren(...(this.frames.length ? this.frames.map((frame) => (frame.button ??= this.#button(frame))) : [muted("No frame has been kept yet.")]));
  }

  #button(frame) {
    const state = frame.misses.length ? element("span", { className: "badge reject" }, `${frame.misses.length} missed`) : frame.verdict ? badge(frame.verdict) : "";
    return element("button", { type: "button", ariaPressed: false, title: when(frame.time), onclick: guarded(() => this.onPick(frame)) },
      element("img", { src: `/api/frames/${frame.id}/small`, alt: "", loading: "lazy" }),
      element("span", {}, [frame.coil_id, frame.camera].filter(Boolean).join(", ") || when(frame.time)), state);
  }
}
