import { BylawError } from "../../base/errors.ts";

export type Failure = { status: number; message: string; code?: string | undefined; param?: string | undefined };

/** A request that is refused. It is also a `Failure`, whose `param` is the field at fault. */
export class RequestError extends BylawError implements Failure {
  override name = "RequestError";
  readonly status: number;
  readonly param: string | undefined;

  constructor(message: string, details: { param?: string; code?: string; status?: number } = {}) {
    super(details.code ?? "invalid_request", message);
    this.status = details.status ?? 400;
    this.param = details.param;
  }
}
