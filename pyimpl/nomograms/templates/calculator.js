"use strict";
// The formula's functions on one patient. A value is a number, a logical, text, or an ordered level {label, order}.
// A missing number is NaN, and any other missing value is null.

const element = (id) => document.getElementById(id);
const model = JSON.parse(element("model").textContent, (_, value) => (value && value.number ? Number(value.number) : value));

class Unknown extends Error {}

const missing = (x) => x === null || Number.isNaN(x);
const number = (x) => (x === null ? NaN : Number(x));
const isText = (x) => x !== null && (typeof x === "string" || typeof x === "object");
const list = (x) => (Array.isArray(x) ? x : [x]);
const sum = (values) => values.reduce((a, b) => a + b, 0);
const expit = (x) => 1 / (1 + Math.exp(-x));

// As Python names a level: a number has 15 significant digits.
function label(x) {
  if (missing(x)) return null;
  if (typeof x === "boolean") return x ? "TRUE" : "FALSE";
  if (typeof x !== "number") return typeof x === "string" ? x : x.label;
  const rounded = Number(x.toPrecision(15));
  const plain = rounded === 0 || (Math.abs(rounded) >= 1e-4 && Math.abs(rounded) < 1e15);
  return plain ? String(rounded) : rounded.toExponential().replace(/e([-+])(\d)$/, "e$10$2");
}

function place(x, levels) {
  if (missing(x)) return NaN;
  if (!levels.includes(label(x))) throw new Unknown(`The model does not know the value ${label(x)}.`);
  return levels.indexOf(label(x));
}

function recoded(x, levels, labels, ordered) {
  if (missing(x)) return null;
  const text = labels[place(x, levels)];
  return ordered ? { label: text, order: labels } : text;
}

const numeric = (f) => (...values) => f(...values.map(number));
const comparison = (f, equality) => (a, b) => {
  if (missing(a) || missing(b)) return null;
  if (!isText(a) && !isText(b)) return f(number(a), number(b));
  const order = a.order || b.order;
  return equality ? f(label(a), label(b)) : f(place(a, order), place(b, order));
};
const strata = (...values) => (values.some(missing) ? null : values.map(label).join(", "));

const FUNCTIONS = {
  "(": (x) => x,
  I: (x) => x,
  c: (...items) => items.flat(),
  log: (x, base) => Math.log(number(x)) / Math.log(base ?? Math.E),
  log2: numeric(Math.log2),
  log10: numeric(Math.log10),
  log1p: numeric(Math.log1p),
  exp: numeric(Math.exp),
  sqrt: numeric(Math.sqrt),
  abs: numeric(Math.abs),
  qlogis: numeric((p) => Math.log(p / (1 - p))),
  plogis: numeric(expit),
  pmin: numeric(Math.min),
  pmax: numeric(Math.max),
  ifelse: (test, yes, no) =>
    missing(test) ? null : (isText(yes) || isText(no) ? label : number)(number(test) !== 0 ? yes : no),
  "as.numeric": number,
  offset: number,
  factor(x, levels, labels, ordered) {
    if (!levels) return x && x.order ? x : label(x);
    return recoded(x, list(levels).map(label), list(labels ?? levels).map(label), ordered);
  },
  "as.factor": (x) => (x && x.order ? x : label(x)),
  strata,
  strat: strata,
  "+": numeric((a, b = 0) => a + b),
  "-": numeric((a, b) => (b === undefined ? -a : a - b)),
  "*": numeric((a, b) => a * b),
  "/": numeric((a, b) => a / b),
  "^": numeric(Math.pow),
  "==": comparison((a, b) => a === b, true),
  "!=": comparison((a, b) => a !== b, true),
  "<": comparison((a, b) => a < b),
  "<=": comparison((a, b) => a <= b),
  ">": comparison((a, b) => a > b),
  ">=": comparison((a, b) => a >= b),
  "%in%": (x, table) => !missing(x) && list(table).map(label).includes(label(x)),
  "&": numeric((a, b) => (a === 0 || b === 0 ? false : missing(a + b) ? null : true)),
  "|": numeric((a, b) => (Math.abs(a) > 0 || Math.abs(b) > 0 ? true : missing(a + b) ? null : false)),
  "!": numeric((x) => (missing(x) ? null : x === 0)),
};

// Each gives a list of columns.
const TRANSFORMS = {
  rcs(x, { knots }) {
    const [before, last] = knots.slice(-2);
    const cube = (knot) => Math.max(x - knot, 0) ** 3 / (last - knots[0]) ** 2;
    const term = (knot) => cube(knot) - (cube(before) * (last - knot) - cube(last) * (before - knot)) / (last - before);
    return [number(x), ...knots.slice(0, -2).map(term)];
  },
  lsp: (x, { knots }) => [number(x), ...knots.map((knot) => Math.max(x - knot, 0))],
  poly(x, { degree, alpha, norm2 }) {
    if (!alpha.length) return Array.from({ length: degree }, (_, j) => x ** (j + 1));
    const p = [0, 1];
    alpha.forEach((a, j) => p.push((x - a) * p[j + 1] - (norm2[j + 1] / norm2[j]) * p[j]));
    return p.slice(2).map((value, j) => value / Math.sqrt(norm2[j + 2]));
  },
  pieces(x, { starts, taylor }) {
    const piece = starts.slice(1).filter((start) => x >= start).length;
    return taylor[piece].map((powers) => powers.reduceRight((total, c) => total * (x - starts[piece]) + c, 0));
  },
  scale: (x, { center, scale }) => [(x - center) / scale],
  cut(x, { breaks, labels, include_lowest, right, ordered_result }) {
    let code = breaks.filter((end) => (right ? x > end : x >= end)).length - 1;
    if (include_lowest && number(x) === breaks[right ? 0 : breaks.length - 1]) code = right ? 0 : breaks.length - 2;
    if (code < 0 || code === breaks.length - 1) return [null];
    return [labels ? recoded(labels[code], labels, labels, ordered_result) : code + 1];
  },
  relevel: (x) => [label(x)],
  ordered: (x, { order, labels }) => [recoded(x, order, labels, true)],
};

// The upper tail by Laplace's continued fraction, and the middle by its series.
function normal(x) {
  const density = Math.exp((-x * x) / 2) / Math.sqrt(2 * Math.PI);
  let total = Math.abs(x);
  if (total > 2) {
    for (let k = 300; k > 0; k--) total = Math.abs(x) + k / total;
    return x > 0 ? 1 - density / total : density / total;
  }
  total = 0;
  for (let k = 1, term = x; k < 100; k += 2, term *= (x * x) / k) total += term;
  return 0.5 + density * total;
}

const LINKS = {
  logit: expit,
  probit: normal,
  cloglog: (x) => -Math.expm1(-Math.exp(x)),
  cauchit: (x) => Math.atan2(1, -x) / Math.PI,
};

function evaluate(node, values) {
  if ("constant" in node) return node.constant;
  if ("input" in node) return values[node.input];
  const given = node.arguments.map((argument) => evaluate(argument, values));
  if (node.function) return FUNCTIONS[node.function](...given);
  if (missing(given[0])) return null;
  const columns = TRANSFORMS[node.transform](given[0], node.learnt);
  return columns.length > 1 ? columns : columns[0];
}

function basis(variable, values) {
  const value = evaluate(variable.node, values);
  const columns = variable.levels ? variable.levels.map((level) => Number(level === label(value))) : list(value).map(number);
  const known = !variable.levels || (columns.includes(1) && !variable.unseen.includes(label(value)));
  if (!known || !columns.every(Number.isFinite)) throw new Unknown(`The model has no value of ${variable.label} for these entries.`);
  return columns;
}

function predict(values) {
  const bases = model.variables.map((variable) => basis(variable, values));
  const x = model.columns.map((parts) => parts.reduce((product, [variable, part]) => product * bases[variable][part], 1));
  const weighted = (terms) => sum(terms.map(([column, weight]) => weight * x[column]));
  const stratum = model.strata.reduce((code, variable) => code * bases[variable].length + bases[variable].indexOf(1), 0);
  if (model.relations.some(({ terms, constants, tolerance }) => Math.abs(weighted(terms) - constants[stratum]) > tolerance))
    throw new Unknown("No patient in the development data had this combination of values.");
  const readings = model.readings.filter((reading) => reading.stratum === stratum);
  if (!readings.length) throw new Unknown("No patient in the development data was in this stratum.");
  const points = model.axes.map((axis) => (weighted(axis.terms) - axis.zero) * axis.scale);
  const total = sum(points);
  return { points, total, risks: readings.map(({ outcome, link, shift, slope }) => [outcome, LINKS[link](shift + slope * total)]) };
}

function percent(risk) {
  if (Number.isNaN(risk)) return "follow-up too short";
  return risk < 0.001 ? "below 0.1%" : risk > 0.999 ? "above 99.9%" : `${(100 * risk).toFixed(1)}%`;
}

// The exact number stays in data-value.
function show(id, text, value = "") {
  element(id).textContent = text;
  element(id).dataset.value = value;
}

function read({ choices, limits }, position) {
  const field = element(`input-${position}`);
  const value = field.value === "" ? null : choices ? choices[field.value] : Number(field.value);
  const outside = !choices && value !== null && (value < limits[0] || value > limits[1]);
  const flag = field.validity.badInput ? "This is not a number." : outside ? "Outside the development range." : "";
  show(`flag-${position}`, flag);
  field.setAttribute("aria-invalid", Boolean(flag));
  return { value, outside };
}

function update() {
  const entries = model.inputs.map(read);
  const blank = entries.filter(({ value }) => value === null).length;
  let found = null;
  let status = blank ? `Enter ${blank} more ${blank > 1 ? "values" : "value"} to see the risk.` : "";
  // No earlier patient's result may outlast a failure.
  for (const { outcome } of model.readings) show(`risk-${outcome}`, "\u2013");
  show("total", "\u2013");
  try {
    if (!blank) found = predict(entries.map(({ value }) => value));
  } catch (error) {
    status = `No risk can be given. ${error instanceof Unknown ? error.message : "The calculation failed."}`;
  }
  show("status", status);
  const outside = entries.some((entry) => entry.outside);
  show("warning", outside ? "A value is outside the range in which the model was developed. Check it and its unit: a risk from it may be far off." : "");
  model.axes.forEach(({ input }, position) => {
    const points = found ? found.points[position] : 0;
    show(`points-${input}`, found ? `${(Math.round(10 * points) / 10).toFixed(1)} points` : "", found ? points : "");
    Object.assign(element(`bar-${input}`), { hidden: !found, value: points / model.longest });
  });
  if (!found) return;
  show("total", found.total.toFixed(1), found.total);
  for (const [outcome, risk] of found.risks) show(`risk-${outcome}`, percent(risk), risk);
}

element("patient").addEventListener("input", update);
element("patient").addEventListener("change", update);
element("patient").addEventListener("submit", (event) => event.preventDefault());
element("clear").addEventListener("click", () => {
  element("patient").reset();
  update();
});
addEventListener("pageshow", update);
update();
