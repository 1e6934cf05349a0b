const GRACE = 60_000; // milliseconds for the browser to read the file

/** Hands bytes to the browser as a download. */
export function save(name, bytes) {
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), GRACE);
}
