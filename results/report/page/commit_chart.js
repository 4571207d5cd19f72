// A plot of values by commit, on a scale that no outlier can flatten.

// The range of the values without the `share` at each end.
function middleRange(values, share) {
  const sorted = [...values].sort((a, b) => a - b);
  const cut = sorted.length < 4 ? 0 : Math.ceil(share * sorted.length);
  return [sorted[cut], sorted.at(-1 - cut)];
}

// The range with the values that lie within one and a half widths of it, or within 3%.
function widened([low, high], values) {
  const reach = Math.max(1.5 * (high - low), 0.03 * high);
  return extent([low, high, ...values.filter((value) => value >= low - reach && value <= high + reach)]);
}

// The lowest and highest of the levels that a series has held for a few commits.
function heldLevels(values) {
  if (values.length < 4) return [];
  const width = values.length < 7 ? 3 : 5;
  const levels = values.slice(width - 1).map((_, i) => median(values.slice(i, i + width)));
  // The last two count as a level, so that a new step shows at once.
  const [before, last] = values.slice(-2);
  return extent([...levels, Math.abs(before - levels.at(-1)) < Math.abs(last - levels.at(-1)) ? before : last]);
}

// The range of all but the outliers. A value is none if its set held that level, or if a tenth of all are as far out.
function rangeOfSets(sets) {
  const each = sets.map((set) => set.points.map((point) => point.y));
  return widened(extent([...each.flatMap(heldLevels), ...middleRange(each.flat(), 0.1)]), each.flat());
}

const environmentRules = (marks) => [["driver", "Driver changed", "second", driverName], ["card", "Card changed", "warn", cardName]]
  .map(([factor, label, tone, name]) => ({label, tone, solid: true, marks: marks.filter((mark) => mark.factor === factor)
    .map(({commit, from, to}) => ({x: commit, label, text: `${name(from)} → ${name(to)}`}))}));

function spanMenu() {
  const spans = [50, 200, 1000].filter((span) => 1.5 * span < data.commits.length);
  return spans.length > 0 && menu("last", "Commits", [["", "All commits"], ...spans.map((span) => [String(span), `The last ${span}`])]);
}

// A chart's content without what lies before the commits that the view asks for.
function withinSpan({sets, events = [], rules = [], band = [], ...rest}) {
  const first = Math.max(data.commits.length - (parseInt(view().get("last")) || Infinity), 0);
  const cut = (key) => (item) => ({...item, [key]: item[key].filter(({x}, i, all) => x >= first || (item.stepped && all[i + 1]?.x > first))
    .map((point) => (point.x < first ? {...point, x: first} : point))});
  // The band has two corners for each level.
  const corners = band.filter((_, i) => band[i | 1][0] >= first).map(([x, ...edges]) => [Math.max(x, first), ...edges]);
  return {...rest, sets: sets.map(cut("points")), events: events.map(cut("marks")), rules: rules.map(cut("marks")), band: corners};
}

// `sets` hold the points. One that is `aside` has no say in the scale, and if they are `exact`, no
// value is an outlier. `events` are crosses along the top, and `rules` are upright lines. `band` has
// the corners of the noise: a commit, its low and its high.
function commitChart(title, content) {
  const {sets, events, rules, band, format = formatTime, exact = false, kind = ""} = withinSpan(content);
  const points = sets.flatMap((set) => set.points);
  if (sets.every((set) => set.aside || set.points.length === 0)) return note(`${title}: these commits have no value.`);
  const edges = band.flatMap(([, low, high]) => [low, high]);
  const usual = extent([...(exact ? points.map((point) => point.y) : rangeOfSets(sets.filter((set) => !set.aside))), ...edges]);
  const strays = points.filter((point) => point.y < usual[0] || point.y > usual[1]);
  const inFull = view().get("scale") === "full";
  const [least, most] = inFull ? extent([...usual, ...strays.map((point) => point.y)]) : usual;
  const margin = Math.max(most - least, most * 0.02) * 0.1;
  const [min, max] = [Math.max(least - margin, 0), most + margin];
  const isOn = (point) => point.y >= least && point.y <= most;

  const dots = ({label, tone, line, stepped, points: own}) => ({
    label, data: own.filter(isOn), showLine: Boolean(line || stepped), stepped, borderWidth: line || stepped ? 1.5 : 1,
    pointRadius: line && own.length > 40 ? 0 : points.length > 300 ? 1.3 : 2.5, pointHitRadius: 6, ...painted(tone),
  });
  const pinned = points.filter((point) => !isOn(point))
    .map((point) => ({...point, y: point.y > most ? max : min, text: `${format(point.y)}, off the scale`}));
  const crosses = ({label, tone, marks}) =>
    ({label, data: marks.map((mark) => ({...mark, y: most + margin / 2})), pointStyle: "crossRot", pointRadius: 4, borderWidth: 2, ...painted(tone)});
  const upright = ({label, tone, solid, marks}) => [
    guide(marks.flatMap(({x}) => [{x, y: min}, {x, y: max}, {x, y: NaN}]), {label, pointStyle: "line", pointRotation: 90, borderWidth: 2, borderDash: solid ? [] : [5, 3], ...painted(tone)}),
    {label: "", data: marks.filter((mark) => mark.text).map((mark) => ({...mark, y: min})), pointStyle: "rectRot", pointRadius: 5, clip: false, ...painted(tone)},
  ];
  const edge = (side) => band.map((corner) => ({x: corner[0], y: corner[side]}));
  const datasets = [
    ...sets.map(dots),
    {label: "Off the scale", data: pinned, pointStyle: "triangle", pointRadius: 5, clip: false,
     rotation: pinned.map((point) => (point.y === min ? 180 : 0)), ...painted("text", 0.5)},
    ...events.map(crosses),
    ...rules.flatMap(upright),
    guide(edge(1), {borderColor: "transparent"}),
    guide(edge(2), {label: "Noise, ±2σ", fill: "-1", pointStyle: "rect", borderColor: "transparent", backgroundColor: tint("accent", 0.16)}),
  ].filter((dataset) => dataset.data.length > 0);

  const describe = ({x, y, text, remarks = []}) => [
    `${commitName(x)}, ${commitDate(x)}: ${text ?? format(y)}`,
    clipped(data.commits[x].subject ?? "", 60), clipped(data.commits[x].author ?? "", 60), remarks.filter(Boolean).join(", "),
  ].filter(Boolean);
  const [first, last] = extent(datasets.flatMap((dataset) => dataset.data.map((point) => point.x)));
  const slack = Math.max(0.5, (last - first) / 100);
  const plot = chart(title, {
    type: "scatter",
    data: {datasets},
    options: {
      layout: {padding: {top: 6}},
      scales: {
        x: {min: first - slack, max: last + slack, grid: {display: false},
            ticks: {precision: 0, includeBounds: false, maxTicksLimit: 8, maxRotation: 0, autoSkipPadding: 16,
                    callback: (index) => data.commits[index] && [clipped(commitName(index), 14), commitDate(index)]}},
        y: {min, max, ticks: {maxTicksLimit: 7, includeBounds: false, ...(exact && {precision: 0}), callback: (value) => format(value)}},
      },
      plugins: {legend: {labels: {usePointStyle: true, boxHeight: 7}}, tooltip: tooltip(describe)},
    },
  }, kind);
  const named = rules.flatMap((rule) => rule.marks).filter((mark) => mark.text).sort((a, b) => a.x - b.x);
  const [lowest, highest] = extent(strays.map((point) => point.y));
  return element("div.plot", {}, plot,
    named.length > 0 && note(dotted(named.length > 3 && "…", ...named.slice(-3).map(({x, label, text}) => [`${label} at `, commitLink(x), `: ${text}`]))),
    strays.length > 0 && (inFull
      ? note(link(address({scale: ""}), "Leave the outliers off the scale"))
      : note(`Off the scale: ${counted(strays.length, "point")}, ${lowest === highest ? "at" : `from ${format(lowest)} to`} ${format(highest)}. `,
          link(address({scale: "full"}), "Show the whole range"))));
}
