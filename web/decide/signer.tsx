// Who approves from this page. A server with tokens knows that. On one with none, the person says, once for all cards.
import type { VNode } from "preact";
import { useContext, useId } from "preact/hooks";
import type { Signer } from "../../src/log/result.ts";
import { Viewer } from "../api/agent.ts";
import { Cell, useCell } from "../cell.ts";

const typedName = new Cell("");
const typedRoles = new Cell("");

/** `fields` is where the person types a name and roles, if they have to. */
export function useSigner(): { signer: Signer; fields?: VNode } {
  const me = useContext(Viewer);
  const by = useCell(typedName);
  const roles = useCell(typedRoles);
  const id = useId();
  if (me?.name !== undefined) return { signer: { by: me.name, roles: me.roles } };
  const listed = roles.split(",").map((role) => role.trim());
  const fields = (
    <div class="signer">
      <label class="label" for={`${id}-by`}>
        Your name
      </label>
      <input id={`${id}-by`} value={by} onInput={(event) => typedName.set(event.currentTarget.value)} />
      <label class="label" for={`${id}-roles`}>
        Your roles, with commas between
      </label>
      <input
        id={`${id}-roles`}
        autocapitalize="off"
        value={roles}
        onInput={(event) => typedRoles.set(event.currentTarget.value)}
      />
    </div>
  );
  return { signer: { by: by.trim() || undefined, roles: listed.filter(Boolean) }, fields };
}
