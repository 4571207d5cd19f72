// Commits: their names, who made them, and how one is picked.

function linkToCommit({name}) {
  const code = element("code", {title: name}, shortName(name));
  if (!data.commit_url) return code;
  return element("a", {href: data.commit_url + encodeURIComponent(name)}, code);
}

const commitLink = (index) => linkToCommit(data.commits[index]);
const dateOf = (index) => element("time", {}, commitDate(index));
const subjectOf = ({subject}) => subject && element("span.subject", {title: subject}, clipped(subject, 100));
const authorOf = ({author}) => author && element("span.author", {}, clipped(author, 60));

// The commit's subject and author, as a line, if the history knows them.
function commitByline(index) {
  const commit = data.commits[index];
  return (commit.subject || commit.author) &&
    element("p", {}, subjectOf(commit), commit.author && element("span.muted", {}, commit.subject && " · ", authorOf(commit)));
}

// A change that shows at `commit` may come from any commit after `previous`. This lists the others.
function otherSuspects(previous, commit) {
  const mostListed = 20;
  const listed = [];
  let count = commit - previous - 1;
  for (let index = commit; index > previous; --index) {
    count += data.commits[index].unmeasured_count ?? 0;
    if (listed.length >= mostListed) continue;
    if (index < commit) listed.push(data.commits[index]);
    listed.push(...[...(data.commits[index].unmeasured ?? [])].reverse());
  }
  const shown = listed.slice(0, mostListed);
  return count > 0 && element("details", {},
    element("summary", {}, `Or ${counted(count, "unmeasured commit")} before it, after `, commitLink(previous)),
    element("ul", {},
      shown.map((one) => element("li", {}, linkToCommit(one), " ", subjectOf(one), one.author && element("span.muted", {}, " · ", authorOf(one)))),
      count > shown.length && element("li.muted", {}, `and ${count - shown.length} more`)));
}

// The index of the commit with that name, or of the only one that starts so. Otherwise -1.
function findCommit(name) {
  const exact = data.commits.findIndex((commit) => commit.name === name);
  const similar = data.commits.flatMap((commit, index) => (commit.name.startsWith(name) ? index : []));
  return exact < 0 && similar.length === 1 ? similar[0] : exact;
}

// A box that searches names, subjects, authors and dates. `addressOf` says where a commit leads.
function commitPicker(label, addressOf) {
  const mostListed = 50;
  const choices = element("div.choices", {onmousedown: (event) => event.preventDefault()});
  const texts = data.commits.map(({name, subject = "", author = ""}, index) =>
    `${name} ${subject} ${author} ${commitDate(index)}`.toLowerCase());
  const choice = (index) => element("a", {href: addressOf(index)},
    element("div.line", {}, element("code", {}, commitName(index)), " ", subjectOf(data.commits[index])),
    element("small.muted", {}, dotted(authorOf(data.commits[index]), commitDate(index))));
  const list = () => {
    const words = input.value.toLowerCase().split(/\s+/);
    const named = findCommit(input.value.trim());
    const matching = [...texts.keys()].filter((index) => words.every((word) => texts[index].includes(word))).reverse();
    const found = [...new Set(named < 0 ? matching : [named, ...matching])];
    choices.replaceChildren(...found.slice(0, mostListed).map(choice));
    if (found.length === 0) choices.append(note("No measured commit matches."));
    if (found.length > mostListed) choices.append(note(`${found.length - mostListed} more: type to narrow the list.`));
  };
  const input = element("input", {type: "search", ariaLabel: label, placeholder: "Search by name, subject, author or date",
                                  oninput: list, onfocus: list});
  const onkeydown = (event) => {
    const stops = [input, ...choices.querySelectorAll("a")];
    const step = {ArrowDown: 1, ArrowUp: -1}[event.key];
    if (step) {
      event.preventDefault();
      stops[stops.indexOf(event.target) + step]?.focus();
    }
    if (event.key === "Enter" && event.target === input) stops[1]?.click();
    if (event.key === "Escape") event.target.blur();
  };
  return element("div.picker", {onkeydown}, input, choices);
}
