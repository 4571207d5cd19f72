// The page's data, and the view, which lives in the address so that a link keeps it.

const data = JSON.parse(document.getElementById("summary").textContent);
data.runs.forEach((run, index) => (run.index = index));

// Gives the changes of a list their series, and the commits the unmeasured ones that came with it.
function adoptChanges({changes, unmeasured}) {
  for (const [index, commits] of unmeasured) data.commits[index].unmeasured = commits;
  return changes.map((change) => ({
    ...change,
    run: data.runs[change.run],
    series: data.runs[change.run] ?? data.compilations[change.compilation],
    ratio: change.after / change.before,
    drift: change.last !== change.commit,
    // No commit answers for it.
    environment: change.cause.kind === "environment" || change.excused === true,
  }));
}

// The regressions that still stand. The rest of the changes are loaded when a page needs them.
const openChanges = adoptChanges(data.open);

const view = () => new URLSearchParams(location.hash.slice(1));

// The address of the present view with some settings changed. An empty one is removed.
function address(settings) {
  const next = view();
  for (const [key, value] of Object.entries(settings)) {
    if (value) next.set(key, value);
    else next.delete(key);
  }
  return "#" + next;
}

// The address of another page. Only the filters go along.
function pageAddress(page, settings = {}) {
  const dropped = [...view().keys()].filter((key) => !["q", "device", "tag"].includes(key));
  return address({...Object.fromEntries(dropped.map((key) => [key, ""])), page, ...settings});
}

const caseAddress = (run) => pageAddress("", {case: run.id});

const isFailure = (item) => item.status !== "ok" && item.status !== "skipped";

function nameFilter() {
  const words = (view().get("q") ?? "").toLowerCase().split(/\s+/);
  return (item) => words.every((word) => item.name.toLowerCase().includes(word));
}

// The runs that the filters leave.
function shownRuns(device = view().get("device")) {
  const [tag, matches] = [view().get("tag"), nameFilter()];
  return data.runs.filter((run) =>
    matches(run) && (!device || run.device === device) && (!tag || run.tags.includes(tag)));
}

function shownCompilations() {
  if (!view().get("device") && !view().get("tag")) return data.compilations.filter(nameFilter());
  const generations = new Set(shownRuns().map((run) => run.generation));
  return data.compilations.filter((compilation) => generations.has(compilation.id));
}

// The changes of the runs and compilations that the filters leave.
function shownChanges(changes) {
  const shown = new Set([...shownRuns(), ...shownCompilations()]);
  return changes.filter((change) => shown.has(change.series));
}

// A map from each key to its items, in order of first appearance.
function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

const runsOfCompilation = groupBy(data.runs, (run) => run.generation);
