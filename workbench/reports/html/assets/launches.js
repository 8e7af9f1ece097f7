// The run's launches on one time axis, from launches.py's data. A drag zooms in, and a click opens the kernel.

const LANE_HEIGHT = 24;
const AXIS_HEIGHT = 20;
const LABEL_WIDTH = 150;
const CHARACTER_WIDTH = 6.7;
const NARROWEST_BOX = 3; // In pixels. Shorter events are summed into columns.
const SHORTEST_SPAN_NS = 200;

function shape(tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

function formatDuration(nanoseconds, digits = 3) {
  const power = Math.min(Math.max(Math.floor(Math.log10(nanoseconds) / 3), 0), 3);
  return `${Number((nanoseconds / 1000 ** power).toPrecision(digits))} ${["ns", "us", "ms", "s"][power]}`;
}

class LaunchTimeline {
  constructor(root, router) {
    Object.assign(this, JSON.parse(root.querySelector("script").textContent));
    this.picture = root.querySelector("svg");
    this.caption = root.querySelector(".pointed");
    const ends = this.lanes.map(({ events }) => events.reduce((end, [start, length]) => Math.max(end, start + length), 1));
    this.length = Math.max(...ends);
    [this.start, this.span] = this.opensOn ?? [0, this.length];
    this.picture.setAttribute("height", AXIS_HEIGHT + LANE_HEIGHT * this.lanes.length);
    new ResizeObserver(() => this.draw()).observe(root);

    const moves = {
      earlier: () => this.look(this.start - this.span / 2, this.span),
      later: () => this.look(this.start + this.span / 2, this.span),
      in: () => this.look(this.start + (this.span * 3) / 8, this.span / 4),
      out: () => this.look(this.start - (this.span * 3) / 2, this.span * 4),
      all: () => this.look(0, this.length),
    };
    for (const button of root.querySelectorAll("[data-move]")) button.onclick = moves[button.dataset.move];
    this.picture.onpointerdown = (event) => {
      this.dragFrom = this.xOf(event);
      this.picture.setPointerCapture(event.pointerId);
    };
    this.picture.onpointermove = (event) => this.pointed(event);
    this.picture.onpointercancel = () => this.draw();
    this.picture.onpointerup = (event) => {
      const [left, right] = [this.dragFrom, this.xOf(event)].sort((a, b) => a - b);
      const href = this.kinds[this.eventAt(event)?.[2]]?.[3];
      this.dragFrom = undefined;
      if (right - left > 4) this.look(this.timeAt(left), this.timeAt(right) - this.timeAt(left));
      else if (href) router.go(parseAddress(href));
    };
  }

  xOf(event) {
    return event.clientX - this.picture.getBoundingClientRect().left;
  }

  timeAt(x) {
    return this.start + ((x - LABEL_WIDTH) * this.span) / this.width;
  }

  xAt(time) {
    return LABEL_WIDTH + Math.min(Math.max((time - this.start) / this.span, 0), 1) * this.width;
  }

  look(start, span) {
    this.span = Math.min(Math.max(span, SHORTEST_SPAN_NS), this.length);
    this.start = Math.min(Math.max(start, 0), this.length - this.span);
    this.draw();
  }

  /** Return the longest event within a pixel of the pointer. */
  eventAt(pointer) {
    const lane = Math.floor((pointer.clientY - this.picture.getBoundingClientRect().top - AXIS_HEIGHT) / LANE_HEIGHT);
    const x = this.xOf(pointer);
    const [from, to] = [this.timeAt(x - 1), this.timeAt(x + 1)];
    const near = this.lanes[lane]?.events.filter(([start, length]) => start <= to && from <= start + length) ?? [];
    return x < LABEL_WIDTH ? undefined : near.sort((a, b) => b[1] - a[1])[0];
  }

  pointed(pointer) {
    if (this.dragFrom !== undefined) {
      this.band.setAttribute("x", Math.min(this.dragFrom, this.xOf(pointer)));
      this.band.setAttribute("width", Math.abs(this.dragFrom - this.xOf(pointer)));
    }
    const [start, length, kind] = this.eventAt(pointer) ?? [];
    const [name, about, , href] = this.kinds[kind] ?? [];
    this.picture.style.cursor = href ? "pointer" : "";
    if (name) this.caption.textContent = `${formatDuration(length)} at ${formatDuration(start, 7)}: ${name} (${about})`;
  }

  draw() {
    this.dragFrom = undefined;
    this.width = this.picture.clientWidth - LABEL_WIDTH;
    if (this.width <= 0) return; // Another view is on show.
    this.band = shape("rect", { class: "band", height: "100%", width: 0 });
    const lanes = this.lanes.flatMap((lane, number) => this.drawLane(lane, AXIS_HEIGHT + LANE_HEIGHT * number));
    this.picture.replaceChildren(...this.drawAxis(), ...lanes, this.band);
  }

  /** The axis counts from the picture's left edge, which the first label gives. */
  drawAxis() {
    const wanted = this.span / Math.max(this.width / 140, 1);
    const power = 10 ** Math.floor(Math.log10(wanted));
    const step = [1, 2, 5, 10].find((factor) => factor * power >= wanted) * power;
    const parts = [];
    for (let time = 0; time < this.span; time += step) {
      const x = this.xAt(this.start + time);
      const text = time ? `+${formatDuration(time)}` : formatDuration(Math.round(this.start), 7);
      const fits = x + 4 + text.length * CHARACTER_WIDTH <= LABEL_WIDTH + this.width;
      parts.push(shape("line", { x1: x, x2: x, y1: 0, y2: "100%" }));
      if (fits) parts.push(shape("text", { class: "tick", x: x + 4, y: 12 }, text));
    }
    return parts;
  }

  /** A column of short events is as high as the part of its time that they fill, so that idle time stays in sight. */
  drawLane({ name, events }, y) {
    const height = LANE_HEIGHT - 4;
    const parts = [shape("text", { class: "name", x: LABEL_WIDTH - 8, y: y + 14 }, name)];
    const columns = new Map();
    for (const [start, length, kind] of events) {
      if (start > this.start + this.span || start + length < this.start) continue;
      const [title, , style] = this.kinds[kind];
      const [x, end] = [this.xAt(start), this.xAt(start + length)];
      if (end - x >= NARROWEST_BOX) {
        const fits = Math.floor((end - x - 8) / CHARACTER_WIDTH);
        parts.push(shape("rect", { class: `event ${style}`, x, y, width: end - x, height }));
        if (fits > 3) parts.push(shape("text", { x: x + 4, y: y + 14 }, title.length > fits ? `${title.slice(0, fits - 1)}…` : title));
        continue;
      }
      for (let pixel = Math.floor(x); pixel <= end; pixel++) {
        const part = Math.min(end, pixel + 1) - Math.max(x, pixel);
        const column = columns.get(pixel) ?? { filled: 0, longest: -1 };
        if (part > column.longest) Object.assign(column, { longest: part, style });
        column.filled += part;
        columns.set(pixel, column);
      }
    }
    for (const [x, { filled, style }] of columns) {
      const high = Math.max(Math.min(filled, 1) * height, 2);
      parts.push(shape("rect", { class: `short ${style}`, x, y: y + height - high, width: 1, height: high }));
    }
    return parts;
  }
}
