// The plots of one case.

const cardColours = 8;  // --set0 and on, in style.css.

const changeRules = (changes) => [
  {label: "Worse", tone: "bad", keep: (change) => change.ratio > 1 && !change.environment},
  {label: "Better", tone: "good", keep: (change) => change.ratio < 1 && !change.environment},
].map(({label, tone, keep}) =>
  ({label, tone, marks: changes.filter(keep).flatMap((change) => [...new Set([change.commit, change.last])].map((x) => ({x})))}));

// A set of points for each card, the most used first. Those beyond the colours share a grey set.
function setsByCard(points, spot) {
  const cards = [...groupBy(points, (point) => point.card)].sort((a, b) => b[1].length - a[1].length);
  if (cards.length === 1) return [{label: "Median time", tone: "accent", points: points.map(spot)}];
  return [
    ...cards.slice(0, cardColours).sort((a, b) => a[0] - b[0])
      .map(([card, members], i) => ({label: clipped(cardName(card), 40), tone: `set${i}`, points: members.map(spot)})),
    {label: "Other cards", tone: "muted", points: cards.slice(cardColours).flatMap(([, members]) => members.map(spot))},
  ];
}

function historyCard(detail, changes) {
  const all = pointsOf(detail.track);
  const timed = all.filter((point) => point.status === "timed");
  if (timed.length === 0) return null;
  const own = timed.filter((point) => point.setup === timed.at(-1).setup);
  const cardsDiffer = own.some((point) => point.level !== point.time);
  const levelled = cardsDiffer && view().get("cards") === "levelled";
  const cardNames = new Map([...new Set(timed.map((point) => point.card))].map((card) => [card, card > 0 && cardName(card)]));
  const spot = (point) => ({
    x: point.commit, y: levelled ? point.level : point.time,
    remarks: [cardNames.get(point.card), point.driver > 0 && driverName(point.driver), point.busy && "the card was busy"],
  });
  const events = (keep) => all.filter(keep).map((point) => ({x: point.commit, text: point.flaky ? "flaky" : formatStatus(point.status)}));
  const hasFailed = (point) => !["timed", "unchanged", "ok", "skipped"].includes(point.status);
  return headedCard("History",
    [cardsDiffer && menu("cards", "Cards", [["", "As measured"], ["levelled", "Without each card's own speed"]]), spanMenu()],
    commitChart("Median time", {
      sets: [...setsByCard(own, spot),
             {label: "Other hardware or method", tone: "muted", aside: true, points: timed.filter((point) => point.setup !== own[0].setup).map(spot)}],
      events: [{label: "Failed", tone: "bad", marks: events((point) => hasFailed(point) && !point.flaky)},
               {label: "Flaky", tone: "warn", marks: events((point) => point.flaky)}],
      rules: [...changeRules(changes), ...environmentRules(detail.marks)],
      // The band is that of the times without the cards' speeds.
      band: levelled || !cardsDiffer ? detail.band : [],
    }),
    changeGroups(changes, "own", {groups: 5, rows: 2}));
}

// The compile time, and each other figure of the compilation that has ever changed.
function compileCharts(detail, changes) {
  const rules = (metric) => changeRules(changes.filter((change) => change.metric === metric));
  const times = pointsOf(detail.compile_track ?? {}).filter((point) => point.status === "timed");
  const points = times.filter((point) => point.setup === times.at(-1).setup).map((point) => ({x: point.commit, y: point.time}));
  const stepChart = ([metric, steps]) => {
    const {label, format} = metrics[metric];
    const set = {label: capitalised(label), tone: "accent", stepped: true, points: steps.map(([x, y]) => ({x, y}))};
    return commitChart(set.label, {sets: [set], rules: rules(metric), format, exact: true, kind: "short"});
  };
  return [
    points.length > 1 && commitChart("Compile time", {sets: [{label: "Compile time", tone: "accent", points}], rules: rules("compile_time"), kind: "short"}),
    Object.entries(detail.compile_steps ?? {}).map(stepChart),
  ];
}

// The share of the samples that took a given time or less. Unlike a histogram, it needs no bins.
function samplesChart(run, detail, before) {
  const sets = [["Latest", detail.samples, "accent"], [before, detail.previous_samples, "muted"],
                [run.baseline, detail.baseline_samples, "second"]];
  const datasets = sets.filter(([, samples]) => samples.length > 0).map(([label, samples, tone]) => ({
    label, showLine: true, stepped: true, borderWidth: 1.5, pointRadius: samples.length > 40 ? 0 : 2, pointHitRadius: 5,
    data: [...samples].sort((a, b) => a - b).map((x, i) => ({x, y: (i + 1) / samples.length})),
    // A far faster or slower library would squeeze the case's own samples into a line.
    hidden: tone === "second" && Math.abs(Math.log(run.speed)) > 0.2,
    ...painted(tone),
  }));
  // A few stray samples would do the same, so the axis may end before them.
  const ranges = datasets.filter((set) => !set.hidden).map((set) => set.data.map((point) => point.x))
    .map((times) => widened(middleRange(times, 0.05), times));
  const [min, max] = extent(ranges.flat());
  const isCut = datasets.some((set) => !set.hidden && (set.data[0].x < min || set.data.at(-1).x > max));
  const onClick = (event, item, legend) => {
    Object.assign(legend.chart.options.scales.x, {min: undefined, max: undefined});
    Chart.defaults.plugins.legend.onClick(event, item, legend);
  };
  return chart("Distribution of the samples", {
    type: "scatter",
    data: {datasets},
    options: {
      scales: {x: {...(isCut && {min: min - (max - min) / 20, max: max + (max - min) / 20}), ticks: {maxTicksLimit: 6, includeBounds: false, maxRotation: 0, callback: (value) => formatTime(value, 5)}},
               y: {min: 0, max: 1, ticks: {stepSize: 0.25, callback: formatShare}}},
      plugins: {legend: {onClick}, tooltip: tooltip((point) => `${formatShare(point.y)} within ${formatTime(point.x)}`)},
    },
  });
}
