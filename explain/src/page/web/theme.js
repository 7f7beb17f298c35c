// Light or dark: the system's setting, unless the button has chosen. The choice outlasts a reload.

const THEME_KEY = "warpline-theme";

/**
 * Some browsers deny storage to a local file. The choice then lasts as long as the page.
 * @param {(storage: Storage) => void} use
 */
function withStorage(use) {
  try {
    use(localStorage);
  } catch (error) {
    if (!(error instanceof DOMException)) throw error;
  }
}

/** @param {HTMLElement} toggle */
export function connectTheme(toggle) {
  const { style } = document.documentElement;
  withStorage((storage) => (style.colorScheme = storage.getItem(THEME_KEY) ?? ""));
  toggle.addEventListener("click", () => {
    const dark = style.colorScheme
      ? style.colorScheme === "dark"
      : matchMedia("(prefers-color-scheme: dark)").matches;
    style.colorScheme = dark ? "light" : "dark";
    withStorage((storage) => storage.setItem(THEME_KEY, style.colorScheme));
  });
}
