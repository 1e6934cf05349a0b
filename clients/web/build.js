// Writes the page into the Python package, or into the folder given as an argument.

import { copyFile, readFile, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const here = fileURLToPath(new URL(".", import.meta.url));
const outdir = resolve(process.argv[2] ?? join(here, "../../runtime/motionchain/server/page"));

await build({
  absWorkingDir: here,
  entryPoints: ["src/app.js", "src/style.css"],
  outdir,
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  legalComments: "none",
  banner: { js: "// Built from clients/web. Includes three.js: see licenses.txt." },
});
await copyFile(join(here, "src/index.html"), join(outdir, "index.html"));
const licence = await readFile(join(here, "node_modules/three/LICENSE"), "utf8");
await writeFile(join(outdir, "licenses.txt"), `app.js includes three.js, under this licence.\n\n${licence}`);
