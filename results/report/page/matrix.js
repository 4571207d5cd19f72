// The matrix as a heat map: a row for each model, and a column for each way of running it.

// Each measure gives a run's value, its text, and its heat from -1 (good) to 1 (bad).
const changeHeat = (ratio) => Math.log(ratio) / Math.log(1.2);
const measures = {
  lasting: {
    label: "Lasting change",
    help: "All steps and drifts of the history together. A slowdown and its revert cancel out.",
    value: (run) => run.time && (run.lasting ?? 1),
    text: (ratio) => (ratio === 1 ? "steady" : formatChange(ratio)),
    heat: changeHeat,
  },
  latest: {
    label: "Latest change",
    help: "The latest time against the commits before it. A change within the noise has no colour.",
    value: (run) => run.ratio,
    text: formatChange,
    heat: (ratio, run) => (["regressed", "improved"].includes(run.verdict) ? changeHeat(ratio) : 0),
  },
  speed: {
    label: "Speed against the baseline",
    help: "The vendor library's time over the case's: above 1× is faster than the library.",
    value: (run) => run.speed,
    text: formatSpeed,
    heat: (speed) => -Math.log2(speed) / 1.5,
  },
  roofline: {
    label: "Share of the roofline",
    help: "The least time that the device's peaks allow, over the measured time.",
    value: (run) => run.share,
    text: formatShare,
    heat: (share) => -share,
  },
  time: {label: "Time", help: "The median of the latest samples.", value: (run) => run.time, text: formatTime, heat: () => 0},
};

// Gridmark's names are "MODEL CONFIGURATION @ DEVICE". Any other is a row of its own.
function placeOf(run) {
  const space = run.name.indexOf(" ");
  if (!run.name.endsWith(` @ ${run.device}`)) return [run.name, run.device];
  return [run.name.slice(0, space), run.name.slice(space + 1).replace(/^@ /, "")];
}

function matrixCell(run, measure, paint) {
  const value = measure.value(run);
  const text = isFailure(run) ? formatStatus(run.status) : value ? measure.text(value) : run.time ? "–" : "no time";
  const cell = element(isFailure(run) ? "a.failed" : value ? "a" : "a.muted",
    {href: caseAddress(run), title: run.time ? `${run.name}: ${formatTime(run.time)}` : run.name}, text);
  const heat = value ? measure.heat(value, run) : 0;
  if (Math.abs(heat) > 0.04) cell.style.background = paint(heat);
  return cell;
}

function matrixCard(allRuns) {
  // A device that never had a result would only add an empty column.
  const present = new Set(allRuns.filter((run) => run.status !== "skipped").map((run) => run.device));
  const runs = allRuns.filter((run) => present.has(run.device));
  if (runs.length === 0) return card("Matrix", note("No measured case matches."));

  const offered = Object.keys(measures).filter((key) =>
    key === "time" || (key === "lasting" ? data.runs.some((run) => run.lasting) : data.runs.some(measures[key].value)));
  const key = offered.includes(view().get("colour")) ? view().get("colour") : offered[0];
  const measure = measures[key];
  const paint = (heat) => tint(heat > 0 ? "bad" : "good", 0.1 + 0.45 * Math.min(Math.abs(heat), 1));

  let place = placeOf;
  if (groupBy(runs, (run) => place(run)[1]).size > 16) {
    place = (run) => [run.name.replace(` @ ${run.device}`, ""), run.device];
  }
  const columns = [...groupBy(runs, (run) => place(run)[1]).keys()].sort(byName);
  const heatOf = (run) => (isFailure(run) ? Infinity : measure.value(run) ? measure.heat(measure.value(run), run) : -1);
  const rows = [...groupBy(runs, (run) => place(run)[0])]
    .map(([name, members]) => ({name, members, heat: extent(members.map(heatOf))[1]}))
    .sort((a, b) => (view().get("order") !== "name" && b.heat - a.heat) || byName(a.name, b.name));

  const row = ({name, members}) => element("tr", {}, element("th", {scope: "row"}, name), columns.map((column) =>
    element("td", {}, members.filter((run) => place(run)[1] === column).map((run) => matrixCell(run, measure, paint)))));
  return element("section.card", {},
    element("div.heading", {}, element("div", {}, element("h2", {}, "Matrix"), note(measure.help)),
      element("div.filters", {},
        menu("colour", "Colour by", offered.map((name) => [name, measures[name].label]), key),
        menu("order", "Order", [["", "Worst first"], ["name", "By name"]]))),
    limited(rows, 40, "matrix", (shown) => element("div.scroll", {}, element("table.matrix", {},
      element("thead", {}, element("tr", {}, element("td"), columns.map((column) => element("th", {}, column)))),
      element("tbody", {}, shown.map(row))))));
}
