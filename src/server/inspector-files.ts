// The type of the module `#inspector`, which scripts/embed-inspector.js writes at build time.

/** The text of each of the inspector's files, by its path in a URL. */
export declare const files: ReadonlyMap<string, string>;
