// Wheel, drag, pinch and tap on a canvas, by mouse, finger or pen. Places are in the canvas's CSS pixels.
function onGestures(canvas, { zoom, pan, tap }) {
  const pointers = new Map();
  let travelled = 0;
  const placeOf = ({ offsetX, offsetY }) => ({ x: offsetX, y: offsetY });
  const grip = () => {
    const [first, second = first] = pointers.values();
    return { x: (first.x + second.x) / 2, y: (first.y + second.y) / 2, spread: Math.hypot(first.x - second.x, first.y - second.y) };
  };
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    zoom(Math.exp(-clamp(event.deltaY, -200, 200) / 400), event.offsetX, event.offsetY);
  }, { passive: false });
  canvas.onpointerdown = (event) => {
    if (event.button) return;
    travelled = pointers.size ? Infinity : 0;
    pointers.set(event.pointerId, placeOf(event));
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (!pointers.has(event.pointerId)) return;
    const before = grip();
    pointers.set(event.pointerId, placeOf(event));
    const after = grip();
    travelled += Math.hypot(after.x - before.x, after.y - before.y);
    if (before.spread && after.spread) zoom(after.spread / before.spread, before.x, before.y);
    pan(after.x - before.x, after.y - before.y);
  };
  canvas.onpointerup = (event) => {
    // A finger wobbles more than a mouse, and aims less well.
    const slack = event.pointerType === "touch" ? 14 : 6;
    if (pointers.delete(event.pointerId) && travelled < slack) tap(event.offsetX, event.offsetY, slack + 8);
  };
  canvas.onpointercancel = (event) => pointers.delete(event.pointerId);
}

// An action's key is as `event.key` names it; an arrow's may start with "Shift+". A field keeps the keys that it uses.
function onKeys(actions) {
  addEventListener("keydown", (event) => {
    const { key, target } = event, action = actions[event.shiftKey && key.startsWith("Arrow") ? `Shift+${key}` : key];
    if (target.matches?.("select, textarea")) return;
    const inField = target.tagName === "INPUT";
    const taken = target.type === "range" ? /^Arrow(Left|Right)/.test(key) : inField && !/^(Arrow(Up|Down)|Escape)/.test(key);
    if (!action || taken || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  });
}
