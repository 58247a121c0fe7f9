// What a page needs because it is opened from disk: its data, the files in page/, and its state in its address.
const data = JSON.parse($("data").textContent);
const NO_FOLDER = "Open this page in its own folder: the files beside it are missing.";

const shards = new Map();
function shardLoaded(index, items) {
  shards.get(index).resolve(items);
}

// Null if its file is missing.
async function detailOf(item) {
  const index = Math.floor(item / data.shard);
  if (!shards.has(index)) {
    const shard = {};
    shard.items = new Promise((resolve) => (shard.resolve = resolve));
    shards.set(index, shard);
    // If the file has called shardLoaded, settling again does nothing.
    const settle = () => shard.resolve([]);
    document.head.append(element("script", { src: `page/${index}.js`, onload: settle, onerror: settle }));
  }
  return (await shards.get(index).items)[item % data.shard] ?? null;
}

const remembered = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
let unsaved = null, saving = false;

// Browsers refuse more than about twenty changes of the address a second.
function remember(state) {
  unsaved = new URLSearchParams(Object.entries(state).filter(([, value]) => value ?? false));
  if (!saving) saveState();
}

function saveState() {
  saving = Boolean(unsaved);
  if (!saving) return;
  if (location.hash.slice(1) !== `${unsaved}`) history.replaceState(null, "", `#${unsaved}`);
  unsaved = null;
  setTimeout(saveState, 100);
}

function zoomControls(zoom, fit) {
  const keys = { "+": () => zoom(1.6), "=": () => zoom(1.6), "-": () => zoom(1 / 1.6), 0: fit };
  [$("zoom-in").onclick, $("zoom-out").onclick, $("fit").onclick] = [keys["+"], keys["-"], fit];
  return keys;
}
