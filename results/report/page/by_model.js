// The page that compares two compilers or two devices, on the models that both have run.

// A compiler with its compile config, since a suite may run one model under several.
const compilerOf = ({parts}) =>
  [parts.compiler || "unnamed compiler", parts.config !== "default" && parts.config, parts.tuned && "tuned"].filter(Boolean).join(", ");
const deviceOf = ({parts}) => parts.device || "unnamed device";
const dimensions = new Map([["compiler", compilerOf], ["device", deviceOf]]);

// The values of a dimension, those with the most runs first.
const valuesOf = (runs, valueOf) =>
  [...groupBy(runs, valueOf)].sort((a, b) => b[1].length - a[1].length || byName(a[0], b[0])).map(([value]) => value);

// Each side's compiler and device, from the address. At first, the two most used compilers or devices.
function chosenSides(runs) {
  const keys = [...dimensions.keys()];
  const sides = ["base", "new"].map((side) => Object.fromEntries(keys.map((key) => [key, view().get(`${side}_${key}`) ?? ""])));
  if (sides.some((side) => side.compiler || side.device)) return sides;
  const key = keys.find((one) => valuesOf(runs, dimensions.get(one)).length > 1);
  return key ? sides.map((side, i) => ({...side, [key]: valuesOf(runs, dimensions.get(key))[i]})) : null;
}

// Pairs of runs that did the same work, and agree in whatever the sides leave open.
function pairByModel(runs, sides) {
  const [base, next] = sides.map((side, i) => runs.filter((run) =>
    [...dimensions].every(([key, valueOf]) => valueOf(run) === (side[key] || sides[1 - i][key] || valueOf(run)))));
  const open = [...dimensions.keys()].filter((key) => !sides[0][key] && !sides[1][key]);
  const fastest = (some) => some.reduce((a, b) => (b.time < a.time ? b : a));
  const pairOn = (keys, left, right) => {
    const keyOf = (run) => JSON.stringify([run.parts.work, ...keys.map((key) => dimensions.get(key)(run))]);
    const others = groupBy(right.filter((run) => run.time), keyOf);
    return [...groupBy(left.filter((run) => run.time), keyOf)].filter(([key]) => others.has(key))
      .map(([key, some]) => ({base: fastest(some), next: fastest(others.get(key)), members: [...some, ...others.get(key)]}));
  };
  const pairs = pairOn(open, base, next);
  // Two devices may have no compiler in common.
  const works = new Set(pairs.map((pair) => pair.base.parts.work));
  const unpaired = (some) => some.filter((run) => !works.has(run.parts.work));
  if (open.includes("compiler")) pairs.push(...pairOn(open.filter((key) => key !== "compiler"), unpaired(base), unpaired(next)));
  const paired = new Set(pairs.flatMap((pair) => pair.members));
  return {open, pairs: pairs.map((pair) => ({...pair, ratio: pair.next.time / pair.base.time})),
          alone: [base, next].map((some) => some.filter((run) => !paired.has(run)))};
}

// The command takes one compiler on one device for each side: those of `pair`.
function modelCommandCard(runs, pair) {
  const selector = ({parts}) => [
    parts.compiler && `compiler=${parts.compiler}`, parts.device && `device=${parts.device}`,
    parts.config && runs.some((run) => run.parts.config !== parts.config) && `config=${parts.config}`,
    runs.some((run) => run.parts.tuned) && `schedules=${parts.tuned ? "tuned" : "untuned"}`,
  ].filter(Boolean).join(",");
  return compareCommandCard("Full verdicts, for one compiler and device on each side",
    [["--by", "model"], ["--base-select", selector(pair.base)], ["--new-select", selector(pair.next)]]);
}

function modelComparison(runs, sides) {
  const {open, pairs, alone} = pairByModel(runs, sides);
  const labels = sides.map((side, i) => [...dimensions.keys()]
    .filter((key) => side[key] && sides[1 - i][key] && side[key] !== sides[1 - i][key]).map((key) => side[key]).join(" on "));
  if (!labels[0]) return card("Nothing to compare", note("Choose two different compilers, or two different devices."));
  // Three deviations of the ratio, and the least effect that counts.
  const differs = ({base, next, ratio}) => Math.abs(Math.log(ratio)) > Math.max(3 * Math.hypot(base.noise, next.noise), Math.log1p(next.min_effect));
  const tone = (pair) => (!differs(pair) ? "muted" : pair.ratio > 1 ? "bad" : "good");
  const count = (wanted) => pairs.filter((pair) => tone(pair) === wanted).length;
  const timeColumn = (title, side) =>
    ({title, value: (pair) => pair[side].time, cell: (pair) => link(caseAddress(pair[side]), formatTime(pair[side].time))});
  const openColumn = (key) => ({title: capitalised(key), cell: ({base, next}) => [...new Set([base, next].map(dimensions.get(key)))].join(" → ")});
  const remarks = ({base, next, members}) => [
    members.length > 2 && "the fastest of several runs", base.commit !== next.commit && !base.unchanged && !next.unchanged && "from different commits",
    base.device === next.device && base.card > 0 && next.card > 0 && base.card !== next.card && "on different cards",
  ].filter(Boolean).join("; ");
  const aloneCard = (some, i) => some.length > 0 && card(`Only ${labels[i]}: ${counted(some.length, "case")}`, table([
    caseColumn, numberColumn("Time", "time", formatTime),
    {title: "Status", cell: (run) => !run.time && element(isFailure(run) ? "span.bad" : "span.muted", {}, run.status === "ok" ? "no time" : formatStatus(run.status))},
  ], some, {limit: 10, key: `only${i}`}));
  const mean = geometricMean(pairs.map((pair) => pair.ratio));
  return [
    tiles([
      pairs.length > 0 && [formatChange(mean), `time of ${labels[1]} against ${labels[0]}, geometric mean of ${pairs.length}`],
      countTile(count("bad"), `slower with ${labels[1]}`, "bad"),
      countTile(count("good"), `faster with ${labels[1]}`, "good"),
      countTile(count("muted"), "within noise"),
      countTile(alone[0].length + alone[1].length, "on one side only"),
    ]),
    card("Models on both sides", note(pairs.length > 0 ? "Each case's latest time." : "No model has a time on both sides."), table([
      {title: "Model", cell: (pair) => pair.base.parts.work},
      {title: "Change", value: (pair) => pair.ratio, cell: (pair) => element(`span.${tone(pair)}`, {}, formatChange(pair.ratio))},
      timeColumn(labels[0], "base"), timeColumn(labels[1], "next"),
      ...open.filter((key) => valuesOf(runs, dimensions.get(key)).length > 1).map(openColumn),
      {title: "Note", cell: (pair) => remarks(pair) && element("span.muted", {}, remarks(pair))},
    ], pairs.sort((a, b) => b.ratio - a.ratio), {sortable: true, limit: 50})),
    alone.some((some) => some.length > 0) && element("div.columns", {}, alone.map(aloneCard)),
    pairs.length > 0 && modelCommandCard(runs, pairs[0]),
  ];
}

function byModelPage() {
  const current = data.runs.filter((run) => !run.retired);
  const sides = chosenSides(current);
  if (!sides) return card("By model", note("This page compares two compilers or two devices, and this report has only one of each."));
  const addressOf = ([base, next]) => address({base_compiler: base.compiler, base_device: base.device,
                                               new_compiler: next.compiler, new_device: next.device, all: ""});
  const sideCard = (title, i) => card(title, element("div.filters", {}, [...dimensions].map(([key, valueOf]) => {
    const values = [...new Set([...valuesOf(current, valueOf), sides[i][key]])].filter(Boolean).sort(byName);
    const leadsTo = (value) => addressOf(sides.map((side, j) => (j === i ? {...side, [key]: value} : side)));
    return menu(`${title.toLowerCase()}_${key}`, `${title} ${key}`,
      [["", sides[1 - i][key] ? `The same ${key}` : `Each ${key}`], ...values.map((value) => [value, value])], sides[i][key], leadsTo);
  })));
  // A side's own device counts for more than the filter's.
  const runs = shownRuns(sides.some((side) => side.device) ? "" : undefined).filter((run) => !run.retired);
  return [
    element("div.heading", {}, element("h1", {}, "Two compilers or devices, by model"), link(addressOf([sides[1], sides[0]]), "Swap them")),
    element("div.columns", {}, ["Base", "New"].map(sideCard)),
    modelComparison(runs, sides),
  ];
}
