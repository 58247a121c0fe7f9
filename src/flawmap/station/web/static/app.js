import { about, addNavigation, guarded } from "./shared.js";

const screen = addNavigation(location.pathname), name = screen.toLowerCase();
document.title = `${screen} · ${about.name}`;
$("station-name").textContent = about.name;
const main = Object.assign(document.querySelector("main"), { className: name });
guarded(async () => (await import(`./${name}.js`)).default(main))();
