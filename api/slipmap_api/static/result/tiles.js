// Map tiles that are fetched with the key in a header, which an `img` cannot send.

import { request } from "../api.js";
import { h } from "../dom.js";

const SIZE = 256;
export const MAX_ZOOM = 22;

const Tiles = L.GridLayer.extend({
  createTile({ x, y, z }, done) {
    const tile = h("canvas", { width: SIZE, height: SIZE });
    const { signal } = (tile.loading = new AbortController());
    request("GET", `${this.options.path}/${z}/${x}/${y}.png`, { type: "blob", signal })
      .then((png) => createImageBitmap(png))
      .then((picture) => {
        tile.getContext("2d").drawImage(picture, 0, 0);
        picture.close();
        done(null, tile);
      })
      .catch((error) => signal.aborted || done(error, tile));
    return tile;
  },
});

export function boundsOf({ bounds: [west, south, east, north] }) {
  return L.latLngBounds([south, west], [north, east < west ? east + 360 : east]);
}

export const tileLayer = (path, tileJson, options) =>
  new Tiles({ path, bounds: boundsOf(tileJson), maxZoom: MAX_ZOOM, ...options }).on(
    "tileunload",
    ({ tile }) => tile.loading.abort(),
  );
