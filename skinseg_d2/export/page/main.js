// The page starts here, and shows the screen that the browser's history names.
import { go, place, store } from "./ui/app.js";
import { byId } from "./ui/dom.js";
import { home } from "./ui/home.js";
import { measureWaiting } from "./ui/intake.js";
import { photo } from "./ui/photo.js";
import { visit } from "./ui/visit.js";

const SCREENS = { home, photo, visit };

function exists() {
  const { screen, id } = place();
  return screen === "home" || store.all[screen === "photo" ? "entries" : "visits"].has(id);
}

function show() {
  if (!exists()) return place().behind ? history.back() : go("home", "", { replace: true });
  const { screen, id } = place();
  /** @type {HTMLDialogElement} */ (byId("dialog")).close();
  for (const [name, other] of Object.entries(SCREENS)) {
    other.close?.();
    byId(name).hidden = name !== screen;
  }
  SCREENS[screen].open?.(id);
  SCREENS[screen].update();
}

addEventListener("popstate", () => {
  show();
  scrollTo(0, 0);
  if (!document.activeElement?.closest("main:not([hidden])")) byId(place().screen).querySelector("h1")?.focus();
});
store.addEventListener("read", show);
store.addEventListener("change", () => (exists() ? SCREENS[place().screen].update() : show()));
store.addEventListener("unsafe", () => (byId("unsafe").hidden = false));
addEventListener(
  "beforeunload",
  (event) =>
    (store.writing || (store.isUnsafe && store.entries.length + store.visits.length)) && event.preventDefault(),
);

store.open().then(() => {
  if (store.isUnsafe) show();
  measureWaiting();
});
