// The parts that pages are made of. Text always goes in as text, never as markup.

// `name` is a tag with any classes, as in "div.card". Children that are false or absent are skipped.
function element(name, properties, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = Object.assign(document.createElement(tag), properties);
  node.classList.add(...classes.filter(Boolean));
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

const card = (title, ...children) => element("section.card", {}, element("h2", {}, title), children);
const note = (...children) => element("p.muted", {}, children);
const badge = (text, tone = "") => element(`span.badge.${tone}`, {}, text);
const link = (href, ...children) => element("a.link", {href}, children);

// A compilation leads to the first of its runs.
function caseLink(series) {
  const run = series.index === undefined ? runsOfCompilation.get(series.id)?.[0] : series;
  return run ? element("a", {href: caseAddress(run)}, series.name) : series.name;
}

// What a user gave as a link. Anything but a web address stays text.
function outsideLink(url) {
  if (!/^https?:\/\/\S+$/i.test(url)) return element("span", {}, url);
  return element("a.link", {href: url, title: url, rel: "noopener noreferrer"}, clipped(url.replace(/^https?:\/\//i, ""), 60));
}

// The parts that are there, with a dot between each two.
const dotted = (...parts) => parts.filter(Boolean).map((part, i) => [i > 0 && " · ", part]);

// A card with menus or buttons beside its title.
const headedCard = (title, controls, ...children) => element("section.card", {},
  element("div.heading", {}, element("h2", {}, title), element("div.filters", {}, controls)), children);

function commandCard(title, command, ...children) {
  const onclick = async (event) => {
    await navigator.clipboard.writeText(command);
    event.target.textContent = "Copied";
  };
  return headedCard(title, navigator.clipboard && element("button", {onclick}, "Copy"), element("pre", {}, command), children);
}

// Each tile is a figure, its caption, a class for its colour and the address that it leads to.
function tiles(list) {
  return element("div.tiles", {}, list.filter(Boolean).map(([figure, caption, tone, href]) =>
    element(href ? "a.card" : "div.card", href ? {href} : {},
      element(`b.${tone ?? ""}`, {}, figure), element("span.muted", {}, caption))));
}

// A tile with a count, which has its colour only above zero.
const countTile = (count, caption, tone, href) => [count.toLocaleString("en"), caption, count > 0 ? tone : "", href];

// A menu that sets `key` of the view. `choices` are pairs of a value and its label.
function menu(key, label, choices, chosen = view().get(key) ?? "", leadsTo = (value) => address({[key]: value})) {
  const onchange = (event) => (location.hash = leadsTo(event.target.value));
  return element("select", {name: key, ariaLabel: label, onchange},
    choices.map(([value, text]) => element("option", {value, selected: value === chosen}, text)));
}

// The first `limit` items as `draw` shows them, and a link to the view that shows all.
function limited(items, limit, key, draw) {
  if (items.length <= limit || view().get("all") === key) return draw(items);
  return [draw(items.slice(0, limit)),
          element("p.more", {}, link(address({all: key}), `Show all ${items.length}`))];
}

// A column has a `title`, a `cell` function, and a `value` function if it is a number.
function table(columns, items, {sortable = false, limit = 200, key = "rows"} = {}) {
  const chosen = sortable && columns.find((column) => column.value && column.title === view().get("sort"));
  if (chosen) items = [...items].sort((a, b) => (chosen.value(b) ?? 0) - (chosen.value(a) ?? 0));
  const used = columns.filter((column) => items.some(column.value ?? column.cell));
  const kind = (column) => (column.value ? ".number" : "");
  const title = (column) => sortable && column.value
    ? element("a", {href: address({sort: column.title})}, column.title, column === chosen && " ↓")
    : column.title;
  const cell = (column, item) =>
    element(`td${kind(column)}`, {}, (!column.value || column.value(item) > 0) && column.cell(item));
  return limited(items, limit, key, (shown) => element("div.scroll", {}, element("table.list", {},
    element("thead", {}, element("tr", {}, used.map((column) => element(`th${kind(column)}`, {}, title(column))))),
    element("tbody", {}, shown.map((item) => element("tr", {}, used.map((column) => cell(column, item))))))));
}

const numberColumn = (title, key, format = String) =>
  ({title, value: (item) => item[key], cell: (item) => format(item[key])});

function meter(share) {
  const bar = element("div");
  bar.style.width = `${100 * Math.min(share, 1)}%`;
  return element("div.meter", {}, bar);
}

// `values` are heights from 0 to 100.
function sparkline(values = []) {
  const create = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const [svg, line] = [create("svg"), create("polyline")];
  const point = (value, i) => `${1 + (108 * i) / (values.length - 1)},${23 - 0.22 * value}`;
  if (values.length > 1) line.setAttribute("points", values.map(point).join(" "));
  const attributes = {width: 110, height: 24, viewBox: "0 0 110 24", preserveAspectRatio: "none", "aria-hidden": true};
  for (const [key, value] of Object.entries(attributes)) svg.setAttribute(key, value);
  svg.append(line);
  return svg;
}
