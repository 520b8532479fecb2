"use strict";
// What all pictures share. Text from a measurement only ever goes into text nodes.

function shape(parent, tag, attributes = {}, text = null) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  if (text !== null) node.textContent = text;
  return parent ? parent.appendChild(node) : node;
}

const LETTER_WIDTH = 7;

function fitted(text, width) {
  const letters = Array.from(text), room = Math.floor(width / LETTER_WIDTH);
  return letters.length <= room ? text : room < 3 ? "" : letters.slice(0, room - 1).join("") + "…";
}

function prefixOf(value, unit) {
  const size = Math.abs(value);
  const scales = unit === "s" ? [[7200, 3600, "h"], [300, 60, "min"], [1, 1, "s"], [1e-3, 1e-3, "ms"], [0, 1e-6, "µs"]]
    : [[1e10, 1e9, "G"], [1e7, 1e6, "M"], [1e4, 1e3, "k"], [1, 1, ""], [1e-3, 1e-3, "m"], [0, 1e-6, "µ"]];
  const [, factor, name] = scales.find(([least]) => (size || 1) >= least);
  return [factor, unit === "s" ? name : name + unit];
}

function amount(value, unit, digits = 4) {
  const [factor, name] = prefixOf(value, unit);
  return `${+(value / factor).toPrecision(digits)} ${name}`;
}

// Round values between the two, each with its label.
function ticks(from, to, count, unit) {
  const [factor, name] = unit ? prefixOf(Math.max(Math.abs(from), Math.abs(to)), unit) : [1, ""];
  const rough = (to - from) / factor / Math.max(count, 2), decade = 10 ** Math.floor(Math.log10(rough));
  const step = decade * [1, 2, 5, 10].find(times => times * decade >= rough);
  const found = [];
  for (let n = Math.ceil(from / factor / step); n * step * factor <= to && found.length < 40; n++) {
    found.push([n * step * factor, `${+(n * step).toPrecision(10)} ${name}`.trim()]);
  }
  return found;
}

function scale([from, to], [start, end]) {
  const place = value => +(start + (end - start) * (value - from) / (to - from)).toFixed(1);
  return Object.assign(place, {from, to, start, end, at: pixel => from + (to - from) * (pixel - start) / (end - start)});
}

function regionBox(parent, name, box, kind = "region") {
  let hash = 0;
  for (const letter of name) hash = (hash * 131 + letter.codePointAt(0)) % 9973;
  const rect = shape(parent, "rect", {...box, class: kind, style: `--hue:${hash * 47 % 360}`});
  const label = fitted(name, box.width - 6);
  if (label) shape(parent, "text", {x: box.x + 3, y: box.y + box.height - 5, "pointer-events": "none"}, label);
  return rect;
}

class Figure {
  constructor(element, data, draw) {
    Object.assign(this, {element, data});
    this.tools = element.appendChild(Object.assign(document.createElement("div"), {className: "tools"}));
    this.svg = shape(element, "svg", {role: "img", "aria-label": data.title.replaceAll("-", " ")});
    this.caption = element.appendChild(document.createElement("figcaption"));
    this.redraw = draw(this);
    this.button("Save as SVG", () => this.save());
    this.redraw();
    addEventListener("resize", () => element.clientWidth === this.width || this.redraw());
  }

  button(text, act, title = text) {
    this.tools.append(Object.assign(document.createElement("button"), {textContent: text, onclick: act, title, ariaLabel: title}));
  }

  // Empties the picture, and returns its width.
  clear(height) {
    this.width = Math.max(this.element.clientWidth, 240);
    this.svg.replaceChildren();
    this.svg.setAttribute("viewBox", `0 0 ${this.width} ${height}`);
    shape(this.svg, "rect", {width: this.width, height, class: "paper"});
    return this.width;
  }

  pointer(event) {
    const box = this.svg.getBoundingClientRect(), times = this.width / box.width;
    return [(event.clientX - box.left) * times, (event.clientY - box.top) * times];
  }

  say(text) { this.caption.textContent = text; }

  xAxis(x, top, bottom, unit) {
    for (const [value, label] of ticks(x.from, x.to, (x.end - x.start) / 95, unit)) {
      if (top < bottom) shape(this.svg, "line", {x1: x(value), x2: x(value), y1: top, y2: bottom, class: "grid"});
      const anchor = x(value) > this.width - 30 ? "end" : "middle";
      shape(this.svg, "text", {x: x(value), y: bottom + 16, "text-anchor": anchor, class: "faint"}, label);
    }
  }

  axes(x, y, xUnit, yUnit) {
    this.xAxis(x, y.end, y.start, xUnit);
    for (const [value, label] of ticks(y.from, y.to, 6, yUnit)) {
      shape(this.svg, "line", {x1: x.start, x2: x.end, y1: y(value), y2: y(value), class: "grid"});
      shape(this.svg, "text", {x: x.start - 6, y: y(value) + 4, "text-anchor": "end", class: "faint"}, label);
    }
  }

  legend(entries) {
    let x = 4;
    for (const [kind, label] of entries) {
      if (kind === "band") shape(this.svg, "rect", {x, y: 5, width: 14, height: 10, class: kind});
      else if (kind === "measured") shape(this.svg, "circle", {cx: x + 7, cy: 10, r: 3, class: kind});
      else shape(this.svg, "path", {d: `M${x} 10h14`, class: kind});
      shape(this.svg, "text", {x: x + 18, y: 14}, label);
      x += 28 + LETTER_WIDTH * label.length;
    }
  }

  // The copy has its colours written out, so that it needs no style sheet.
  save() {
    const copy = this.svg.cloneNode(true), copies = copy.querySelectorAll("*");
    this.svg.querySelectorAll("*").forEach((node, i) => {
      const style = getComputedStyle(node);
      for (const key of ["fill", "fill-opacity", "stroke", "stroke-opacity", "stroke-width", "stroke-dasharray"]) {
        copies[i].setAttribute(key, style.getPropertyValue(key));
      }
      for (const key of ["class", "style"]) copies[i].removeAttribute(key);
    });
    const {width, height} = this.svg.viewBox.baseVal;
    for (const [key, value] of Object.entries({width, height, "font-family": "sans-serif", "font-size": 12})) copy.setAttribute(key, value);
    const file = new Blob([new XMLSerializer().serializeToString(copy)], {type: "image/svg+xml"});
    Object.assign(document.createElement("a"), {href: URL.createObjectURL(file), download: `${this.data.title}.svg`}).click();
  }
}
