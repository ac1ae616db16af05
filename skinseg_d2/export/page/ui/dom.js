// Elements are found and built here. Text is only ever set as text.

/** @typedef {Node | string | false | null | undefined} Child */

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** The element is an input, a select or a button. @param {string} id */
export const control = (id) => /** @type {HTMLInputElement} */ (byId(id));

/** @param {Element} parent @param {...Child} children */
export const fill = (parent, ...children) => parent.replaceChildren(...children.flatMap((child) => child || []));

/** @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Partial<Omit<HTMLElementTagNameMap[Tag], "autocomplete">>} properties @param {...Child} children */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  if (tag === "input") element.setAttribute("autocomplete", "off"); // The browser must not remember patients.
  fill(element, ...children);
  return element;
}

/** @param {string} name */
export function icon(name) {
  const [svg, use] = ["svg", "use"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  use.setAttribute("href", `#icon-${name}`);
  svg.ariaHidden = "true";
  svg.append(use);
  return svg;
}

/** A field that cannot be read says why, and counts as empty. @param {HTMLInputElement} field */
export const numberIn = (field) => (field.reportValidity() && field.value ? field.valueAsNumber : null);

/** A message stays until it is closed, and news goes by itself. @param {string} text */
export function tell(text, isNews = false) {
  const close = make("button", { onclick: () => message.remove() }, "OK");
  const message = make(
    "div",
    { className: `row flag ${isNews ? "news" : "failed"}` },
    make("span", {}, text),
    !isNews && close,
  );
  byId("messages").append(message);
  if (isNews) setTimeout(() => message.remove(), 4000);
}

/** The result is whether the person agreed. The dialog stays open while `check` names a problem.
 * @param {string} title @param {string} agree @param {Child[]} content @returns {Promise<boolean>} */
export function ask(title, agree, content, { check = () => String(), isDangerous = false } = {}) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("dialog"));
  const problem = make("p", { className: "flag failed", role: "alert" });
  const buttons = [
    make("button", { className: isDangerous ? "danger" : "primary" }, agree),
    make("button", { type: "button", autofocus: isDangerous, onclick: () => dialog.close("") }, "Cancel"),
  ];
  const form = make(
    "form",
    {},
    make("h2", { id: "dialog-title" }, title),
    ...content,
    problem,
    make("div", { className: "buttons" }, ...buttons),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    problem.textContent = check();
    if (!problem.textContent) dialog.close("agreed");
  };
  fill(dialog, form);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "agreed")));
}

/** @param {string} title @param {string} agree @param {string} text */
export const confirmLoss = (title, agree, text) => ask(title, agree, [make("p", {}, text)], { isDangerous: true });
