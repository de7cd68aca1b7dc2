import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Me } from "../src/server/api.ts";
import { request, setToken } from "./api/client.ts";
import { useAction } from "./ui/action.ts";
import { Problem, useTitle } from "./ui/parts.tsx";

export function SignIn(): VNode {
  useTitle("Sign in");
  const [typed, setTyped] = useState("");
  const { isBusy, error, attempt } = useAction([typed]);

  function submit(event: Event): void {
    event.preventDefault();
    attempt(async () => {
      const token = typed.trim();
      if (!/^[!-~]+$/.test(token)) throw new Error("A token is ASCII text with no spaces.");
      const { role } = await request<Me>("me", { token });
      if (role !== "operator") throw new Error("That is a caller's token. The inspector needs an operator's.");
      setToken(token);
    });
  }

  return (
    <main class="gate">
      <form onSubmit={submit}>
        <img src="icon.svg" alt="" width="36" height="36" />
        <h1>Sign in to Bylaw</h1>
        <p class="muted">
          Enter an operator's token, without its name, or a JWT from your identity provider. It is kept until you close
          this tab.
        </p>
        <label class="field">
          <span class="label">Token</span>
          <input
            type="password"
            autocomplete="current-password"
            required
            autofocus
            value={typed}
            onInput={(event) => setTyped(event.currentTarget.value)}
          />
        </label>
        <Problem message={error} />
        <button type="submit" class="button primary" aria-disabled={isBusy}>
          Sign in
        </button>
      </form>
    </main>
  );
}
