import { Gallery } from "./gallery.js";
import { about, button, card, choice, filters, labelled, may, muted, post, productNames, signature, tools } from "./shared.js";
import { Versions } from "./versions.js";

export default async function (main) {
  const versions = new Versions(), count = element("span", { id: "chosen", className: "muted" });
  const isChosen = (frame) => frame.button.ariaPressed === "true";
  const choose = (wanted) => {
    for (const frame of gallery.frames) frame.button.ariaPressed = !frame.misses.length && wanted(frame);
    count.textContent = `${number(gallery.frames.filter(isChosen).length)} chosen`;
  };
  const gallery = new Gallery((picked) => choose((frame) => isChosen(frame) !== (frame === picked)));
  const product = Object.assign(choice("product", await productNames()), { value: about.product });
  const target = element("input", { id: "target", size: 14, maxLength: 80 }), rate = element("input", { id: "rate", size: 3, inputMode: "decimal", value: "5" });
  const features = choice("features", [["pretrained"], ["builtin", "built-in"]]);

  async function show() {
    target.value = product.value;
    await Promise.all([versions.show(product.value), gallery.show(product.value).then(() => choose(() => false))]);
  }

  async function calibrate() {
    const frames = gallery.frames.filter(isChosen).map(({ id }) => id), name = target.value.trim();
    if (!frames.length) throw new Error("Choose some good frames first.");
    const job = await post("/api/calibrations", { product: name, frames, false_alarm_rate: typed(rate.value) / 100, features: features.value, name: signature() });
    if (![...product.options].some(({ value }) => value === name)) product.append(element("option", { value: name }, name));
    await versions.show((product.value = name));
    await versions.follow(job);
  }

  main.append(
    card("Good frames", filters(show, labelled("Product", product)),
      muted("Choose frames that have no defect: 20 or more, from every camera. A badge is the verdict of the frame's coil."),
      tools(button("Those of passed coils", () => choose(({ verdict }) => verdict === "pass")), button("All", () => choose(() => true), { id: "all" }),
        button("None", () => choose(() => false)), count),
      gallery.element,
      may("manage") ? tools(labelled("For the product", target), labelled("False alarms, %", rate), labelled("Features", features), button("Calibrate", calibrate, { id: "calibrate" })) : ""),
    card("Recipe versions", versions.element));
  await show();
  await versions.resume();
}
