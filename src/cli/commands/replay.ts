export async function replay(): Promise<number> {
  throw new Error("x");
}
