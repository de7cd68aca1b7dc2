// Baidu's Qianfan: `qianfan:` is v2, and `qianfan-v1:` the older ERNIE API.
import { chatDialect } from "../chat/index.ts";
import type { HostedOptions } from "../hosted.ts";
import { baseUrlFrom, routeUrl } from "../http/environment.ts";
import { type Api, httpModel } from "../http/model.ts";
import { httpOptions } from "../http/options.ts";
import { embedder } from "../other-routes.ts";
import type { Provider } from "../provider.ts";
import { CHINESE } from "../text-calls/guide.ts";
import { withTextCalls } from "../text-calls/index.ts";
import { COMPATIBLE, overridden, type Profile, profileShape } from "../wire/profile.ts";
import { signInV1, signInV2 } from "./auth.ts";
import { v1Dialect } from "./v1-dialect.ts";
import { v1Model } from "./v1-models.ts";
import { v2Dialect } from "./v2-dialect.ts";

const options = { ...httpOptions, profile: profileShape };

const V2: Profile = {
  ...COMPATIBLE,
  // A temperature of 0 is refused.
  minTemperature: 0.01,
  maxTemperature: 1,
  efforts: [],
  hints: ["top_p", "seed", "frequency_penalty", "presence_penalty", "repetition_penalty", "penalty_score"],
  forcedChoice: "named",
};

const V1: Profile = {
  ...V2,
  images: false,
  reasons: "never",
  maxOutputTokens: 2048,
  hints: ["top_p", "penalty_score"],
};

export const qianfan: Provider<HostedOptions> = {
  options,
  create(name, given, path) {
    const base = given.baseUrl ?? baseUrlFrom("QIANFAN_V2_BASE_URL", path) ?? "https://qianfan.baidubce.com";
    const { auth, hint } = signInV2(given.apiKey, path);
    const profile = overridden(V2, given.profile);
    const dialect = v2Dialect(chatDialect(name, profile));
    const url = v2Url(base);
    const otherRoutes: Api["otherRoutes"] = (post) => {
      const embed = embedder(post, url, name);
      // Qianfan is not known to take base64, and numbers are its default.
      return { embed: ({ encoding_format: _format, ...body }, signal) => embed(body, signal) };
    };
    const api = { id: given.id, url, dialect, auth, hints: { auth: hint }, otherRoutes };
    return httpModel({ ...api, acceptsUnsignedCalls: profile.unsignedCalls }, given);
  },
};

/** `base` is an origin, the whole URL, or the `/v2` that Baidu gives to users of OpenAI's SDK. */
function v2Url(base: string): URL {
  const isVersioned = /\/(v2|chat\/completions)\/*$/.test(new URL(base).pathname);
  return routeUrl(base, isVersioned ? "/chat/completions" : "/v2/chat/completions");
}

export const qianfanV1: Provider<HostedOptions> = {
  options,
  create(name, given, path) {
    const base = given.baseUrl ?? baseUrlFrom("QIANFAN_BASE_URL", path) ?? "https://aip.baidubce.com";
    const model = v1Model(name);
    const url = routeUrl(base, `/rpc/2.0/ai_custom/v1/wenxinworkshop/chat/${model.endpoint}`);
    const { auth, hint } = signInV1(given.apiKey, base, url, path);
    const profile = overridden({ ...V1, forcedChoice: model.toolChoice ? "named" : "never" }, given.profile);
    const dialect = v1Dialect(model, profile);
    const api = { id: given.id, url, dialect, auth, contextWindow: model.tokens, hints: { auth: hint } };
    const made = httpModel({ ...api, acceptsUnsignedCalls: profile.unsignedCalls }, given);
    return model.functions ? made : withTextCalls(made, CHINESE);
  },
};
