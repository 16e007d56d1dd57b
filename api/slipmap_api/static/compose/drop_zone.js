// Take dropped or chosen files, and group each with its sidecars.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { showError } from "../parts.js";

/** `onLayers` gets one list of files for each layer, with the main file first. */
export function dropZone(onLayers) {
  const leftOut = h("div.note", { role: "status" });

  async function take(pending) {
    try {
      const files = (await pending).sort((one, other) => one.name.localeCompare(other.name));
      const groups = group(files, await get("static/sidecars.json"));
      const used = new Set(groups.flat());
      const others = files.filter((file) => !used.has(file)).map((file) => file.name);
      fill(
        leftOut,
        others.length > 0 && `Left out, since no layer needs them: ${others.join(", ")}`,
      );
      onLayers(groups);
    } catch (error) {
      showError(leftOut, error);
    }
  }

  const input = h("input.unseen", {
    type: "file",
    multiple: true,
    onchange() {
      take([...input.files]);
      input.value = "";
    },
  });
  const zone = h(
    "label.drop",
    {
      ondragover(event) {
        event.preventDefault();
        zone.classList.add("over");
      },
      ondragleave: () => zone.classList.remove("over"),
      ondrop(event) {
        event.preventDefault();
        zone.classList.remove("over");
        take(droppedFiles(event.dataTransfer));
      },
    },
    input,
    h("b", "Drop files or a folder here, or ", h("u", "choose files")),
    h("small", "GeoTIFF, shapefile with its sidecars, GeoPackage, CSV, Excel, zip and more"),
  );
  return h("div", zone, leftOut);
}

/** `sidecars` has each readable extension, with the endings of the files that belong to it. */
function group(files, sidecars) {
  const pathOf = (file) => (file.path ?? file.name).toLowerCase();
  return files.flatMap((main) => {
    const [, stem, extension] = pathOf(main).match(/^(.*)(\.[^.]*)$/) ?? [];
    // Hidden files include the `._dem.tif` that macOS leaves beside the real one.
    if (!sidecars[extension] || main.name.startsWith(".")) return [];
    const names = sidecars[extension].flatMap((end) => [stem + end, stem + extension + end]);
    return [[main, ...files.filter((file) => names.includes(pathOf(file)))]];
  });
}

async function droppedFiles({ items }) {
  const found = [...items].map((item) => {
    const entry = item.webkitGetAsEntry();
    return entry ? filesIn(entry) : (item.getAsFile() ?? []);
  });
  return (await Promise.all(found)).flat();
}

async function filesIn(entry) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) => entry.file(resolve, reject));
    return [Object.assign(file, { path: entry.fullPath })];
  }
  const [reader, files] = [entry.createReader(), []];
  for (;;) {
    const some = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!some.length) return files;
    files.push(...(await Promise.all(some.map(filesIn))).flat());
  }
}
