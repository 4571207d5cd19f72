// Values as text.

function scaled(value, step, units, digits) {
  let index = 0;
  // Rounding comes first, so that 999.99 ns reads as 1 µs.
  if (step === 1000) value = Number(value.toPrecision(digits));
  for (; value >= step && index + 1 < units.length; ++index) value /= step;
  return `${Number(value.toPrecision(digits))} ${units[index]}`;
}

const formatTime = (ns, digits = 4) => scaled(ns, 1000, ["ns", "µs", "ms", "s"], digits);
const formatBytes = (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB"], 4);
const formatRate = (value, unit) =>
  scaled(value, 1000, ["", "k", "M", "G", "T", "P"].map((prefix) => `${prefix}${unit}/s`), 3);
const formatShare = (share) => `${(100 * share).toFixed(0)}%`;
const formatSpeed = (speed) => `${speed.toFixed(2)}×`;
const formatStatus = (status) => status.replace("_", " ");
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function formatChange(ratio) {
  const percent = Math.abs(100 * (ratio - 1));
  const text = percent.toFixed(percent < 100 ? 1 : 0);
  return `${Number(text) === 0 ? "" : ratio > 1 ? "+" : "−"}${text}%`;
}

// A sentence that Gridmark worded for a terminal, with the page's units and arrows.
const typeset = (text = "") => text.replace(/(\d) us\b/g, "$1 µs").replaceAll(" -> ", " → ");

const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const clipped = (text, length) => ([...text].length > length ? `${[...text].slice(0, length - 1).join("")}…` : text);

const shortName = (name) => (/^[0-9a-f]{12,}$/.test(name) && /[a-f]/.test(name) ? name.slice(0, 10) : name);
const commitName = (index) => shortName(data.commits[index]?.name ?? "");

// A UUID's start mostly tells the cards of a fleet apart, and its end where that does not.
function cardName(index) {
  const name = data.cards[index] || "unknown card";
  const start = /^((?:GPU-|MIG-)?[0-9a-f]{8})(-[0-9a-f]+){4}$/i.exec(name)?.[1];
  if (!start) return name;
  const isOwn = (test) => data.cards.filter(test).length === 1;
  if (isOwn((other) => other.startsWith(start))) return start;
  return isOwn((other) => other.endsWith(name.slice(-4))) ? `${start}…${name.slice(-4)}` : name;
}

const driverName = (index) => data.drivers[index] || "unknown driver";

// Words as a line that a POSIX shell splits into the same words.
const shellCommand = (words) =>
  words.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(" ");

const commitDate = (index) => new Date(data.commits[index].time).toISOString().slice(0, 10);

const geometricMean = (values) =>
  Math.exp(values.reduce((sum, value) => sum + Math.log(value), 0) / values.length);

const extent = (values) => values.reduce(
  ([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);

const median = (values) => [...values].sort((a, b) => a - b)[values.length >> 1];

const byName = new Intl.Collator("en", {numeric: true}).compare;
