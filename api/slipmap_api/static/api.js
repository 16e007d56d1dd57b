// The REST API. Every address is relative, so the key goes only to the server that sent the page.

const KEY = "slipmap.key";
const UNREACHABLE = "The server did not answer. Check that it is running, and your connection.";

class ApiError extends Error {
  /** The status is 0 if there was no reply. */
  constructor(status, detail) {
    super(detail ?? (status ? `The server answered with status ${status}.` : UNREACHABLE));
    this.status = status;
  }

  get isPassing() {
    return this.status === 0 || this.status === 429 || this.status > 500;
  }
}

export const storedKey = () => sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);

/** Keep a key in `sessionStorage`, for this tab, or in `localStorage`, for all of them. */
export function storeKey(key, storage) {
  forgetKey();
  storage.setItem(KEY, key);
}

export function forgetKey() {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(KEY);
}

/**
 * Send a request, and return its JSON or, with `type: "blob"`, its bytes.
 *
 * `onProgress` hears the share of a form that is sent, or else of the reply that has come. That
 * is why this is no `fetch`, which cannot follow an upload.
 */
export function request(method, path, { body, signal, onProgress, type = "json", key } = {}) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const call = new XMLHttpRequest();
    const isForm = body instanceof FormData;
    const secret = key ?? storedKey();
    const abort = () => call.abort();
    call.open(method, path);
    call.responseType = type;
    if (secret) call.setRequestHeader("Authorization", `Bearer ${secret}`);
    if (body && !isForm) call.setRequestHeader("Content-Type", "application/json");
    (isForm ? call.upload : call).onprogress = ({ loaded, total }) =>
      total && onProgress?.(loaded / total);
    call.onload = async () => {
      if (call.status < 400) return resolve(call.response);
      if (call.status === 401 && key === undefined) dispatchEvent(new Event("keyrefused"));
      reject(new ApiError(call.status, (await problemIn(call.response))?.detail));
    };
    call.onerror = () => reject(new ApiError(0));
    call.onabort = () => reject(signal?.reason ?? new ApiError(0));
    call.onloadend = () => signal?.removeEventListener("abort", abort);
    signal?.addEventListener("abort", abort);
    call.send(body && !isForm ? JSON.stringify(body) : body);
  });
}

const problemIn = (reply) =>
  reply instanceof Blob ? new Response(reply).json().catch(() => null) : reply;

export const get = (path, signal) => request("GET", path, { signal });
export const post = (path, body, signal) => request("POST", path, { body, signal });
export const remove = (path) => request("DELETE", path);

const COLLECTIONS = {
  layer: "layers",
  experiment: "experiments",
  map: "maps",
  analysis: "analyses",
};

export const itemPath = ({ kind, id }) => `v1/${COLLECTIONS[kind]}/${id}`;

/** The URLs in replies carry the server's public address, which need not be this page's. */
export const relative = (url) => url.match(/v1\/(jobs|schedules)\/.*/)[0];

/** Read up to `count` items of a collection, over as many pages as that takes. */
export async function list(path, query, count, signal) {
  const items = [];
  let cursor;
  do {
    const limit = Math.min(count - items.length, 500);
    const search = new URLSearchParams({ ...query, limit, ...(cursor && { cursor }) });
    const page = await get(`${path}?${search}`, signal);
    items.push(...page.items);
    cursor = page.next_cursor;
  } while (cursor && items.length < count);
  return { items, hasMore: Boolean(cursor) };
}

/** Upload a file and its sidecars as one layer, and return the job that imports it. */
export function uploadLayer(files, { name, ...options }) {
  const body = new FormData();
  for (const file of files) body.append("file", file, file.name);
  return request("POST", `v1/layers?${new URLSearchParams(name && { name })}`, {
    body,
    ...options,
  });
}
