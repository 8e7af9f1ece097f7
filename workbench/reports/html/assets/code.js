// One function's instructions, places and heats, as places.py and heats.py write them.

/**
 * @typedef {object} Place
 * @property {string} name
 * @property {string} title
 * @property {number[]} code    Its instructions, by their index.
 * @property {?number[]} own    Of a line of source or TTGIR: those whose heat it gets.
 * @property {number[]} facts
 * @property {?string} text     Of a line in a pane.
 * @property {?string} lead     Of a finding or a loop: the offset to look at first.
 * @property {?string[][]} titles  Of a box in the graph: the lines of its title in each frame.
 * @property {?Array} steps     Of a spilled value: [index, stage, note] for each step of its history.
 *
 * @typedef {object} Heat
 * @property {number[]} values  For each instruction.
 * @property {object} called    For a call, its part of a subroutine that has no source line.
 * @property {?number} total    Where values are shown as shares.
 */

/** Return the instruction indexes in runs such as "0-12,40". */
function indexesOf(runs) {
  const indexes = [];
  for (const run of runs ? runs.split(",") : []) {
    const [first, last = first] = run.split("-").map(Number);
    for (let index = first; index <= last; index++) indexes.push(index);
  }
  return indexes;
}

class Code {
  constructor(root) {
    const data = JSON.parse(root.querySelector('script[type="application/json"]').textContent);
    this.heats = data.heats;
    this.frames = data.frames;
    this.facts = data.facts;
    this.rows = [...root.querySelectorAll(".sass .row")];
    this.offsets = this.rows.map((row) => parseInt(row.querySelector("i").textContent, 16));
    this.places = new Map();
    for (const [name, place] of data.places) {
      const own = "own" in place ? indexesOf(place.own) : null;
      this.places.set(name, { ...place, name, code: indexesOf(place.code), own });
    }
    for (const row of root.querySelectorAll(".row[data-at]")) {
      this.places.get(row.dataset.at).text = row.querySelector("code").textContent.trim();
    }
    this.instructions = data.instructions.map((facts, index) => {
      return { name: `0x${this.offsets[index].toString(16)}`, code: [index], facts, isInstruction: true };
    });
  }

  /** Return the place of that name, offset or range of offsets, if there is one. */
  find(name) {
    const range = /^(0x[0-9a-f]+)(?:-(0x[0-9a-f]+))?$/i.exec(name ?? "");
    if (!range) return this.places.get(name);
    const [first, last] = [Number(range[1]), Number(range[2] ?? range[1])];
    const code = this.offsets.flatMap((offset, index) => (first <= offset && offset <= last ? [index] : []));
    return code.length > 1 ? { name, title: name, code, facts: [] } : this.instructions[code[0]];
  }

  /** Give each source line the instructions that count under it in one of `frames`. */
  attribute(frame, lines) {
    const runs = new Map(frame.lines);
    for (const place of lines) place.own = indexesOf(runs.get(place.name));
  }

  text(index) {
    return this.rows[index].querySelector("code").textContent;
  }

  /** Return the spilled value in whose history an instruction has a part, if any. */
  spillAt(index) {
    return [...this.places.values()].find((place) => place.steps && place.code.includes(index));
  }

  /** Return a place's instructions in the order in which the cursor visits them. */
  walk(place, heat) {
    if (place.steps) return place.steps.map(([index]) => index);
    const cost = (index) => heat.values[index] + (heat.called[index] ?? 0);
    const lead = place.lead && this.find(place.lead)?.code;
    const first = new Set(lead ?? place.own ?? []);
    return place.code.toSorted((a, b) => first.has(b) - first.has(a) || cost(b) - cost(a));
  }
}

/** A source line is also charged for its part of the subroutines that it calls. */
function heatOf(heat, place, isSource) {
  const code = place.own ?? place.code;
  if (heat.isPeak) return code.reduce((most, index) => Math.max(most, heat.values[index]), 0);
  return code.reduce((sum, index) => sum + heat.values[index] + (isSource ? (heat.called[index] ?? 0) : 0), 0);
}

const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

function formatHeat(heat, value) {
  if (!value) return "";
  if (heat.total === null) return COMPACT.format(value).replace("B", "G").replace("K", "k"); // As the tables do.
  const percent = (100 * value) / heat.total;
  if (percent < 0.05) return "";
  return (heat.isEstimate ? "~" : "") + percent.toFixed(percent < 9.95 ? 1 : 0) + "%";
}
