// The one way in which elements are made. Text is only ever appended, so it is never parsed.

/**
 * Make an element: `h("a.button", {href}, "Open")`.
 *
 * `onclick` and the like take listeners, and `style` takes an object. An attribute or a child
 * that is null, undefined or false is left out.
 */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (!isPresent(value)) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "class") element.classList.add(value);
    else if (name !== "style") element.setAttribute(name, value === true ? "" : value);
    else for (const property in value) element.style.setProperty(property, value[property]);
  }
  return fill(element, children);
}

/** Replace an element's children. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isPresent));
  return element;
}

/** Replace the children if they differ, and keep the keyboard on the control that it was on. */
export function refill(element, ...children) {
  const fresh = fill(element.cloneNode(), children);
  if (fresh.isEqualNode(element)) return;
  const controls = () => [...element.querySelectorAll("a, button, summary")];
  const focused = controls().find((control) => control === document.activeElement);
  fill(element, [...fresh.childNodes]);
  controls()
    .find((control) => control.isEqualNode(focused))
    ?.focus();
}

export const isPresent = (value) => value !== null && value !== undefined && value !== false;
