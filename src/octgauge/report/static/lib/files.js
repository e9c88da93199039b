// Reading and writing files. A page opened from disk cannot fetch, but it can load scripts and images.

/** Load a script of `encode_data_script`, which leaves its value on its own element; undefined if missing. */
export function loadDataScript(url) {
  return new Promise((resolve) => {
    const script = Object.assign(document.createElement("script"), { src: url });
    script.onload = script.onerror = () => {
      script.remove();
      resolve(script.payload);
    };
    document.head.append(script);
  });
}

/** Resolve to the loaded image, or to null if it is missing. */
export function loadImage(url) {
  return new Promise((resolve) => {
    const image = Object.assign(new Image(), { src: url });
    image.onload = () => resolve(image);
    image.onerror = () => resolve(null);
  });
}

/** The inverse of `pack_array` in script_data.py, as a flat Uint16Array. */
export async function unpackArray(base64) {
  const deflated = atob(base64);
  const bytes = new Uint8Array(deflated.length).map((_, index) => deflated.charCodeAt(index));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  const values = new Uint16Array(planes.length / 2);
  for (let index = 0, value = 0; index < values.length; index++) {
    const zigzag = planes[index] | (planes[values.length + index] << 8);
    value = (value + ((zigzag >>> 1) ^ -(zigzag & 1))) & 0xffff;
    values[index] = value;
  }
  return values;
}

/** The inverse of `convert_to_columns` in script_data.py: an array of objects. */
export function toRows(columns = {}) {
  const entries = Object.entries(columns);
  const getRow = (_, index) => Object.fromEntries(entries.map(([name, values]) => [name, values[index]]));
  return entries[0]?.[1].map(getRow) ?? [];
}

/** Resolve to a user's file as text: UTF-8, or what its byte order mark says. */
export function readText(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsText(file);
  });
}

export function downloadCsv(fileName, text) {
  // The byte order mark tells Excel that the text is UTF-8.
  const href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: fileName }).click();
}
