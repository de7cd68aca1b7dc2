/** The gateway's paths that also answer without `/v1`. SDKs disagree on whether a base URL includes that. */
export const UNVERSIONED = ["/chat", "/responses", "/messages", "/embeddings", "/models"];

/** Qianfan's console API. */
export const CONSOLE_PATH = "/wenxinworkshop";
