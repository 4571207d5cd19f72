// The pages that are lists: speed against the baseline, compilations, failures and leaderboards.

const caseColumn = {title: "Case", cell: caseLink};

function baselinePage() {
  const runs = shownRuns().filter((run) => run.speed && !run.retired).sort((a, b) => a.speed - b.speed);
  if (runs.length === 0) return card("Speed against the baseline", note("No case has one. gridmark run --baseline measures it."));
  // A case that is far faster than the rest fills its bar, and does not shrink the others.
  const fastest = Math.max(1, Math.min(runs.at(-1).speed, 2 * runs[(runs.length - 1) >> 1].speed));
  return [
    tiles([...groupBy(runs, (run) => `${run.baseline} on ${run.device}`)].map(([name, members]) =>
      [formatSpeed(geometricMean(members.map((run) => run.speed))), `${name}, geometric mean of ${members.length}`])),
    card("Speed against the baseline", note(measures.speed.help), table([
      caseColumn,
      numberColumn("Time", "time", formatTime),
      {title: "Baseline", cell: (run) => run.baseline},
      numberColumn("Its time", "baseline_time", formatTime),
      numberColumn("Speed", "speed", formatSpeed),
      {title: "", cell: (run) => meter(run.speed / fastest)},
    ], runs, {sortable: true})),
  ];
}

const compileColumns = [
  numberColumn("CPU time", "cpu_time", formatTime),
  numberColumn("Wall time", "wall_time", formatTime),
  numberColumn("Peak memory", "memory", formatBytes),
  numberColumn("Binary", "size", formatBytes),
  numberColumn("Kernels", "kernels"),
  numberColumn("Registers", "registers"),
  numberColumn("Spills", "spills", formatBytes),
];

function compilePage() {
  const compilations = shownCompilations().filter((one) => !one.retired).sort((a, b) => byName(a.name, b.name));
  if (compilations.length === 0) return card("Compilations", note("There are no compile records."));
  const total = (key) => compilations.reduce((sum, one) => sum + (one[key] ?? 0), 0);
  const spilling = compilations.filter((one) => one.spills > 0).length;
  return [
    tiles([[formatTime(total("cpu_time"), 3), "CPU time to compile"], [formatBytes(total("size")), "of binaries"],
           [String(total("kernels")), "kernels"], [String(spilling), "with spills", spilling > 0 ? "warn" : ""]]),
    card("Compilations", table([
      {title: "Compilation", cell: caseLink},
      ...compileColumns,
      {title: "Against the commit before",
       cell: (one) => isFailure(one) ? element("span.bad", {}, formatStatus(one.status)) : typeset(one.changed)},
    ], compilations, {sortable: true})),
  ];
}

function modesCard(runs) {
  const switching = runs.filter((run) => run.modes);
  return switching.length > 0 && card("Two modes",
    note("These switch between two speeds by themselves, so a jump from one to the other is not a change."),
    table([caseColumn, {title: "Speeds", cell: (run) => run.modes.map((time) => formatTime(time)).join(" and ")}],
      switching, {key: "modes"}));
}

function failuresPage() {
  const runs = shownRuns().filter((run) => !run.retired);
  const failures = failuresOf(runs);
  const skipped = runs.filter((run) => run.unchanged || run.status === "skipped");
  const reason = (run) => run.unchanged ? "The binary is unchanged, so the last time stands." : run.error;
  return [
    card("Failing", failures.length === 0 && note("Nothing fails."),
      limited(failures, 50, "failing", (some) => some.map((item) => failureRow(item, true)))),
    flakyCard(runs, 50),
    modesCard(runs),
    missingCard(),
    skipped.length > 0 && card("Skipped", table([caseColumn, {title: "Why", cell: reason}], skipped)),
  ];
}

function boardsPage() {
  return data.boards.map((board) => card(`${board.task} on ${board.gpu}`, note(`Each user's best, by ${board.ranking}.`), table([
    numberColumn("Rank", "rank"),
    {title: "User", cell: (entry) => entry.user},
    {title: "File", cell: (entry) => entry.file},
    numberColumn("Score", "score", (seconds) => formatTime(1e9 * seconds)),
    {title: "", cell: (entry) => meter(board.entries[0].score / entry.score)},
  ], board.entries)));
}
