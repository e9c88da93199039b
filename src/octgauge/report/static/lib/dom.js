// Views are functions from state to virtual nodes. Rendering patches the existing elements, so that focus,
// scroll positions and a click in progress survive it. Strings only ever become text nodes, never markup.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

/** An event handler returns this when it changed no state. */
export const SKIP_RENDER = Symbol("skip render");

/**
 * Create a virtual node. Besides attributes, `attributes` takes `on<event>` handlers, `key` (another key
 * gives a new element), `ref` (called with the element after each render), `value` and `checked`.
 * `class` may be an array, whose falsy items are dropped.
 */
export function h(tag, attributes, ...children) {
  return { tag, attributes: attributes ?? {}, children: children.flat(Number.POSITIVE_INFINITY) };
}

const isAbsent = (value) => value == null || value === false;

function setAttribute(element, name, value) {
  if (Array.isArray(value)) element.setAttribute(name, value.filter(Boolean).join(" "));
  else if (name.startsWith("aria-") && value != null) element.setAttribute(name, value);
  else if (isAbsent(value)) element.removeAttribute(name);
  else element.setAttribute(name, value === true ? "" : value);
}

/** Renders views into their root elements, and again after each event that a view handles. */
export class Renderer {
  #views;
  #virtualNodes = new WeakMap();
  #pendingRefs = null;

  /** @param {[Element, () => unknown][]} views each root element with the function that gives its children */
  constructor(views) {
    this.#views = views;
  }

  render = () => {
    // Removing a focused input fires `change` in the middle of a render.
    if (this.#pendingRefs) return queueMicrotask(this.render);
    this.#pendingRefs = [];
    try {
      for (const [root, view] of this.#views) this.#patchChildren(root, h("", null, view()).children);
      for (const callRef of this.#pendingRefs) callRef();
    } finally {
      this.#pendingRefs = null;
    }
  };

  #dispatch = (event) => {
    const handler = this.#virtualNodes.get(event.currentTarget).attributes[`on${event.type}`];
    if (handler && handler(event) !== SKIP_RENDER) this.render();
  };

  #patchChildren(parent, children) {
    const nodes = [...parent.childNodes];
    for (const node of nodes.splice(children.length)) node.remove();
    children.forEach((child, index) => {
      // An absent child keeps its index as an empty text node, so that its siblings keep their elements.
      const text = child?.tag ? null : isAbsent(child) ? "" : String(child);
      let node = nodes[index];
      if (!this.#canReuse(node, child)) {
        const created = text === null ? createElement(parent, child.tag) : new Text();
        if (node) node.replaceWith(created);
        else parent.append(created);
        node = created;
      }
      if (text === null) this.#patchElement(node, child);
      else if (node.data !== text) node.data = text;
    });
  }

  #canReuse(node, child) {
    if (!child?.tag) return node instanceof Text;
    const previous = node && this.#virtualNodes.get(node);
    return previous?.tag === child.tag && previous.attributes.key === child.attributes.key;
  }

  #patchElement(element, virtualNode) {
    const previous = this.#virtualNodes.get(element)?.attributes ?? {};
    const { attributes, children } = virtualNode;
    this.#virtualNodes.set(element, virtualNode);
    this.#patchChildren(element, children);
    // A disabled element that kept the focus would swallow the keyboard shortcuts.
    if (attributes.disabled && element === document.activeElement) element.blur();
    for (const name of Object.keys({ ...previous, ...attributes })) {
      const value = attributes[name];
      if (name === "key") continue;
      if (name === "ref") this.#pendingRefs.push(() => value?.(element));
      else if (name.startsWith("on"))
        element.addEventListener(name.slice(2), this.#dispatch, { passive: false });
      else if (name === "checked") element.checked = value;
      else if (name === "value" && element.localName !== "option") {
        const isBeingTyped = element === document.activeElement && value === previous.value;
        if (!isBeingTyped && element.value !== String(value)) element.value = value;
      } else if (String(value) !== String(previous[name])) setAttribute(element, name, value);
    }
  }
}

function createElement(parent, tag) {
  const isSvg = tag === "svg" || parent.namespaceURI === SVG_NAMESPACE;
  return isSvg ? document.createElementNS(SVG_NAMESPACE, tag) : document.createElement(tag);
}

/** Return a pointer event's position as fractions of the width and height of the element that handles it. */
export function getPointerFractions({ currentTarget, clientX, clientY }) {
  const box = currentTarget.getBoundingClientRect();
  return [(clientX - box.left) / box.width, (clientY - box.top) / box.height];
}
