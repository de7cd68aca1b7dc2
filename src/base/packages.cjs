// Packages that synchronous code loads on first use, so that `import "bylaw"` stays light.
// This file is CommonJS because a plain `require()` is the one lazy, synchronous import that bundlers follow.

/** @returns {typeof import("@marcbachmann/cel-js")} */
exports.loadCel = () => require("@marcbachmann/cel-js");

/** @returns {typeof import("re2js")} */
exports.loadRe2 = () => require("re2js");

/** @returns {typeof import("exsolve")} */
exports.loadResolver = () => require("exsolve");
