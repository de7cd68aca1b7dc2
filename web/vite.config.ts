import { defineConfig } from "vite";

export default defineConfig({
  // Every URL is relative, so that a proxy may serve the inspector under any path.
  base: "./",
  build: {
    outDir: "../dist/web",
    emptyOutDir: true,
    license: { fileName: "licenses.md" },
    modulePreload: false,
    reportCompressedSize: false,
  },
});
