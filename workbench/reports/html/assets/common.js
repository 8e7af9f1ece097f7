// The page's script is these files, one after another. All that it shows goes in as text: it builds no markup from data.
"use strict";

/**
 * What an address holds, as in `#gemm/code&at=gemm.cu:41&on=0x1a0&heat=executed`.
 * @typedef {object} Address
 * @property {string} id     The element to show: a view, or a section of one.
 * @property {?string} at    The selected place.
 * @property {?string} on    The instruction of that place that the cursor is on.
 * @property {?string} heat
 * @property {?string} frame Which of an instruction's inlined calls it counts under.
 */

/** @returns {Address} */
function parseAddress(hash) {
  const [id, ...rest] = hash.slice(1).split("&");
  const fields = new URLSearchParams(rest.join("&"));
  return { ...Object.fromEntries(fields), id };
}

function formatAddress({ id, at, on, heat, frame }) {
  const readable = (text) => encodeURIComponent(text).replace(/%3A|%2F|%40/g, decodeURIComponent);
  const fields = Object.entries({ at, on, heat, frame }).filter(([, value]) => value);
  return `#${id}` + fields.map(([key, value]) => `&${key}=${readable(value)}`).join("");
}

/** Return the item that is `step` places on in a list, going round at its ends. */
function after(item, list, step = 1) {
  return list.at((list.indexOf(item) + step) % list.length);
}

/** Return an element. A child may be text, an element or nothing. */
function make(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

/** Scroll a box until one of the elements in it is in sight. */
function reveal(box, node) {
  const [outer, inner] = [box.getBoundingClientRect(), node.getBoundingClientRect()];
  const margin = Math.min(box.clientHeight / 8, 40);
  if (inner.top < outer.top + margin || inner.bottom > outer.top + box.clientHeight - margin) {
    box.scrollTop += inner.top - outer.top - box.clientHeight / 3;
  }
  if (node.matches(".node") && (inner.left < outer.left || inner.right > outer.right)) {
    box.scrollLeft += inner.left - outer.left - (outer.width - inner.width) / 2;
  }
}
