// The entry point on workerd. `POST /NAME` calls that action with the body.
import * as library from "./library.js";
import * as policy from "./policy.js";

const actions = { ...library, ...policy };

export default {
  async fetch(request) {
    const action = actions[new URL(request.url).pathname.slice(1)];
    try {
      return Response.json(await action(await request.json()));
    } catch (error) {
      return new Response(error.stack, { status: 500 });
    }
  },
};
