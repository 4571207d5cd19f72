// The first screen: what got slower, since which commit, and why.

// The failed runs, and the failed compilations that no run stands for.
function failuresOf(runs) {
  const failed = runs.filter(isFailure);
  const covered = new Set(failed.map((run) => run.generation));
  const compilations = shownCompilations().filter((one) => isFailure(one) && !one.retired && !covered.has(one.id));
  return [...failed, ...compilations].sort((a, b) => b.since - a.since);
}

function failureRow(item, inFull) {
  const error = item.error ?? "";
  return element("div.group", {},
    element("h3", {}, caseLink(item)),
    element("p", {}, element("span.bad", {}, formatStatus(item.status)), " since ", commitLink(item.since), markOf(item)),
    item.cause?.kind === "environment"
      ? note(capitalised(typeset(item.cause.summary)))
      : item.previous !== undefined && [commitByline(item.since), otherSuspects(item.previous, item.since)],
    error && (inFull ? element("pre", {}, error) : note(clipped(error.split("\n")[0], 160))));
}

// The runs and compilations that fail now and then, the most often first.
const flakyOf = (runs) => [...runs, ...shownCompilations().filter((one) => !one.retired)]
  .filter((one) => one.flaky).sort((a, b) => b.flaky.failed - a.flaky.failed);

function flakyCard(runs, limit) {
  const flaky = flakyOf(runs);
  return flaky.length > 0 && card("Flaky", limited(flaky, limit, "flaky", (some) => some.map((one) =>
    element("div.group", {}, element("h3", {}, caseLink(one)),
      note(element("span.warn", {}, `failed at ${one.flaky.failed} of ${counted(one.flaky.tried, "commit")}`),
        ", last at ", commitLink(one.flaky.last))))));
}

const missingDevices = () =>
  data.missing.filter(({device}) => device === (view().get("device") || device));

function missingCard() {
  const missing = missingDevices();
  return missing.length > 0 && card("Devices that did not report", missing.map((gap) =>
    element("p", {title: gap.reason}, element("b.warn", {}, gap.device), ` · ${counted(gap.cases, "case")} · `,
      gap.last < 0 ? "no result yet" : ["last seen at ", commitLink(gap.last), `, ${commitDate(gap.last)}`])));
}

function headline({slowdowns, fresh, environment, compile}, failures, runs) {
  const changes = slowdowns.length > 0 ? slowdowns : fresh;
  const cases = (some) => counted(countCases(some), "case");
  if (changes.length > 0) {
    const groups = [...groupBy(changes, (change) => change.commit)];
    const [commit, members] = groups.reduce((a, b) => (b[1].length > a[1].length ? b : a));
    const since = groups.length === 1 ? " since " : `, ${members.length} of them since `;
    if (groups.length > 1 && members.length === 1) return `${cases(changes)} got slower, at ${groups.length} commits`;
    return [`${cases(changes)} got slower${since}`, commitLink(commit)];
  }
  if (environment.length > 0) {
    const factors = new Set(environment.map((change) => change.cause.factor || "environment"));
    return `${cases(environment)} got slower because of the ${[...factors].join(" and the ")}, not a commit`;
  }
  const troubles = [failures.length > 0 && `${counted(failures.length, "case")} failed`,
                    compile.length > 0 && `${counted(countCases(compile), "compilation")} got worse`].filter(Boolean);
  const but = troubles.length > 0 ? `, but ${troubles.join(" and ")}` : "";
  if (runs.some((run) => run.ratio)) return `No slowdown was found${but}`;
  const measured = runs.filter((run) => run.time).length;
  if (measured === 0) return troubles.join(" and ") || "No case was measured";
  return `${counted(measured, "case")} measured, with nothing to compare yet${but}`;
}

const warningLines = () => data.warnings.map((warning) => element("p.warn", {}, `Warning: ${typeset(warning)}`));

const nothingYetPage = () => [
  element("div", {}, element("h1", {}, "There is nothing to show yet"),
    note("The history has no records of main. gridmark history add stores them.")),
  warningLines(),
];

function overviewPage() {
  const runs = shownRuns().filter((run) => !run.retired);
  const open = shownChanges(openChanges).filter((change) => !change.series.retired);
  const [slowdowns, fresh, environment, compile] = ["open", "fresh", "environment", "compile"].map((kind) => ofKind(open, kind));
  const failures = failuresOf(runs);
  const unchanged = runs.filter((run) => run.unchanged).length;
  const latest = data.commits.length - 1;
  const kindTile = (count, caption, tone, kind) => countTile(count, caption, tone, pageAddress("changes", {kind}));
  const changeCard = (title, changes, key, limits) => changes.length > 0 && card(title, changeGroups(changes, key, limits));

  const stacks = [
    [changeCard("Slower, and it has lasted", slowdowns, "slow", {groups: fresh.length > 0 ? 2 : 3, rows: 3}),
     changeCard("Slower lately, too new to confirm", fresh, "fresh", {groups: 2, rows: 2})],
    [changeCard("Compile time, registers, spills and size", compile, "compile", {groups: 2, rows: 2}),
     changeCard("Slower because of the environment", environment, "environment", {groups: 2, rows: 2})],
    [failures.length > 0 && card("Failing", limited(failures, 2, "failing", (some) => some.map((item) => failureRow(item, false)))),
     flakyCard(runs, 2), missingCard(), workloadTrendsCard(), meansCard()],
  ].filter((cards) => cards.some(Boolean));
  return [
    element("div", {}, element("h1", {}, headline({slowdowns, fresh, environment, compile}, failures, runs)),
      note(dotted(["Latest: ", commitLink(latest), " ", subjectOf(data.commits[latest])], authorOf(data.commits[latest]), dateOf(latest),
        `${counted(runs.length, "case")} over ${counted(latest + 1, "commit")}`,
        unchanged > 0 && `${unchanged} skipped because the binary is unchanged`))),
    latest > 0 && tiles([
      kindTile(slowdowns.length, "lasting slowdowns", "bad", "open"),
      kindTile(fresh.length, "slower lately", "warn", "fresh"),
      kindTile(environment.length, "from the environment", "warn", "environment"),
      data.compilations.length > 0 && kindTile(compile.length, "compile regressions", "bad", "compile"),
      countTile(failures.length, "failing", "bad", pageAddress("failures")),
      countTile(flakyOf(runs).length, "flaky", "warn", pageAddress("failures")),
      kindTile(runs.reduce((sum, run) => sum + (run.speed_ups ?? 0), 0), "speed-ups", "good", "faster"),
    ]),
    stacks.length > 0 && element("div.panels", {}, stacks.map((cards) => element("div.stack", {}, cards))),
    matrixCard(runs),
    warningLines(),
  ];
}
