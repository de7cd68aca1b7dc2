// The system chooses light or dark, until someone chooses the other.
const KEY = "bylaw.theme";
const root = document.documentElement;

export function restoreTheme(): void {
  root.dataset.theme = localStorage.getItem(KEY) ?? "";
}

export function toggleTheme(): void {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  if (root.dataset.theme && root.dataset.theme !== system) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, system === "dark" ? "light" : "dark");
  restoreTheme();
}
