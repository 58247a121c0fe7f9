// A product's recipe versions: follow the job that makes one, see what it would change, activate it or go back.
import { button, coilLink, get, line, may, muted, pause, post, signature, tools, when } from "./shared.js";

export class Versions {
  #job = element("div", { id: "job", role: "status" });
  #table = element("table", { id: "versions" });
  #detail = element("div", { id: "version", className: "lines" });
  element = element("div", { className: "lines" }, this.#job, element("div", { className: "scroll" }, this.#table), this.#detail);

  async show(name = this.product) {
    this.product = name;
    const product = (await get("/api/products")).items.find((one) => one.name === name) ?? { versions: [], activations: [] };
    const used = new Set(product.activations.map(({ version }) => version));
    this.active = product.active;
    this.#table.replaceChildren(line("th", "Version", "Made", ""), ...product.versions.map(({ id, origin, name, time }) => {
      const activate = button(used.has(id) ? "Go back to it" : "Activate", () => this.#activate(id), { className: "activate" });
      const actions = [button("Try on past coils", () => this.#try(id), { className: "try" }), activate];
      return line("td", button(`${id}`, () => this.#describe(id), { className: "link" }), `${origin === "file" ? "from the" : `${origin} by`} ${name}, ${when(time)}`,
        id === product.active ? element("span", { className: "badge pass" }, "active") : tools(...(may("manage") ? actions : [])));
    }));
    if (product.active) await this.#describe(product.active);
  }

  // Shows its progress, and gives its result.
  async follow(job) {
    const bar = element("progress", { max: 1, value: 0 });
    this.#job.replaceChildren(tools(job.what, bar));
    this.element.scrollIntoView({ block: "nearest" });
    for (; job.state === "waiting" || job.state === "running"; job = await get(`/api/jobs/${job.id}`)) {
      bar.value = job.progress;
      await pause(400);
    }
    this.#job.replaceChildren();
    if (job.error) throw new Error(job.error);
    if (job.result.version) await this.#made(job.result.version);
    return job.result;
  }

  // A job goes on when its page is left.
  async resume() {
    const job = (await get("/api/jobs")).items.find(({ state }) => state === "running");
    if (job) this.#showTrial(await this.follow(job));
  }

  async #made(id) {
    await this.show();
    await this.#describe(id);
  }

  async #activate(id) {
    await post(`/api/versions/${id}/activations`, { name: signature() });
    await this.show();
    this.#detail.replaceChildren(muted(`Version ${id} is used from the next coil on.`));
  }

  async #try(id) {
    this.#showTrial(await this.follow(await post(`/api/versions/${id}/trials`)));
  }

  #showTrial({ tried_version, coils, changes, unknown }) {
    if (!tried_version) return;
    const row = (one) => line("td", coilLink(one.coil, one.coil_id), badge(one.recorded), badge(one.verdict, true), one.reason);
    const told = coils - unknown.length;
    this.#detail.replaceChildren(
      element("h2", {}, `Version ${tried_version} would change ${number(changes.length)} of ${counted(told, "verdict")}`),
      unknown.length ? muted(`${counted(unknown.length, "more coil")} cannot be told: ${unknown[0].reason}.`) : "",
      element("div", { className: "scroll" }, element("table", { id: "changes" }, ...changes.map(row))));
  }

  async #describe(id) {
    const version = await get(`/api/versions/${id}`);
    const settings = element("textarea", { id: "settings", rows: 12, spellcheck: false, ariaLabel: "Settings, as TOML", value: version.settings });
    const save = async () => this.#made((await post(`/api/versions/${id}/edits`, { name: signature(), settings: settings.value })).id);
    this.#detail.replaceChildren(
      tools(element("h2", {}, `Version ${id}`), version.has_proof ? element("a", { id: "proof", href: `/versions/${id}/proof`, target: "_blank" }, "Its proof") : ""),
      ...version.notes.map((note) => element("p", { className: "notice" }, note)),
      version.kinds.length ? element("p", {}, `Kinds: ${version.kinds.join(", ")}.`) : "",
      ...version.rules.map((rule) => muted(rule)),
      may("manage") ? element("details", {}, element("summary", {}, "Change its settings"), settings, button("Save as a new version", save, { id: "save" })) : "");
  }
}
