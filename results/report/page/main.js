// The frame of every page, and the choice of page.

const pages = new Map([
  ["", ["Overview", overviewPage]],
  ["changes", ["Changes", changesPage]],
  ["trends", ["Trends", trendsPage]],
  ["commits", ["Two commits", twoCommitsPage]],
  ["models", ["By model", byModelPage]],
  ["roofline", ["Roofline", rooflinePage]],
  ["baseline", ["Baseline", baselinePage]],
  ["compile", ["Compile", compilePage]],
  ["failures", ["Failures", failuresPage]],
]);
if (data.causes.length > 0) pages.set("causes", ["Causes", causesPage]);
if (data.boards.length > 0) pages.set("boards", ["Leaderboards", boardsPage]);
if (data.boards.length > 0 && data.runs.length === 0) {
  pages.clear();
  pages.set("", ["Leaderboards", boardsPage]);
} else if (data.runs.length === 0 && data.compilations.length === 0) {
  pages.clear();
  pages.set("", ["Overview", nothingYetPage]);
}

const navigation = element("nav");
const menus = element("span.filters");
const search = element("input", {
  type: "search", placeholder: "Filter cases", ariaLabel: "Filter by name",
  oninput() {
    history.replaceState(null, "", address({q: search.value, case: "", why: ""}));
    render();
  },
});

function filterMenu(key, everything, values) {
  const choices = [...new Set(values)].sort(byName).map((value) => [value, value]);
  const worthwhile = choices.length > 1 || view().has(key);
  return worthwhile ? [menu(key, key, [["", everything], ...choices])] : [];
}

let renderCount = 0;
let shownPlace = "";

async function render() {
  const turn = ++renderCount;
  const id = view().get("case");
  const page = pages.has(view().get("page")) ? view().get("page") : "";
  navigation.replaceChildren(...[...pages].map(([name, [title]]) =>
    element("a", {href: pageAddress(name), ariaCurrent: !id && name === page ? "page" : null}, title)));
  menus.replaceChildren(...filterMenu("device", "All devices", data.runs.map((run) => run.device)),
                        ...filterMenu("tag", "All tags", data.runs.flatMap((run) => run.tags)));
  search.value = view().get("q") ?? "";

  const draw = async () => (id ? casePage(id) : pages.get(page)[1]());
  const content = await draw().catch((error) => {
    console.error(error);
    return card("This page cannot be shown", note(error.message));
  });
  if (turn !== renderCount) return;
  document.querySelector("main").replaceWith(element("main", {}, content));
  drawCharts();
  const place = `${page} ${id} ${view().get("why")}`;
  if (shownPlace !== place) scrollTo(0, 0);
  shownPlace = place;
}

document.title = `${data.title} · Gridmark`;
document.querySelector("header").append(
  element("div", {}, element("strong", {}, data.title), navigation, element("div.filters", {}, search, menus)));
document.querySelector("footer").append(`Gridmark ${data.version} · Charts by Chart.js`);
addEventListener("hashchange", render);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", render);
render();
