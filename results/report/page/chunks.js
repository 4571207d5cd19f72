// The data that is loaded when a page needs it: from the page itself, or else from gridmark-data.

const chunks = new Map();

// Called by each file of gridmark-data.
function receiveChunk(index, content) {
  chunks.set(index, content);
}

async function chunk(index) {
  const inline = document.getElementById(`chunk-${index}`);
  if (inline && !chunks.has(index)) receiveChunk(index, JSON.parse(inline.textContent));
  if (!chunks.has(index)) {
    await new Promise((done) =>
      document.head.append(element("script", {src: `gridmark-data/${data.chunks.files[index]}`, onload: done, onerror: done})));
  }
  if (chunks.has(index)) return chunks.get(index);
  throw new Error("The folder gridmark-data is not beside this page, or the report was replaced: reload.");
}

async function detailOf(run) {
  const {first, size} = data.chunks.runs;
  return (await chunk(first + Math.floor(run.index / size)))[run.index % size];
}

let adoptedChanges;
const allChanges = async () => (adoptedChanges ??= adoptChanges(await chunk(data.chunks.changes)));

// The points of a track, which results/report/internal/track.h describes. A point that has a time
// has it as `time`, and as `level` without its card's own speed. Only the levels of one `group` of
// cards can be compared.
function pointsOf(track) {
  const column = (name) => (track[name] ?? []).flatMap((entry) => (Array.isArray(entry) ? Array(entry[1]).fill(entry[0]) : entry));
  const sums = (name, total = 0) => column(name).map((step) => (total += step));
  const [times, codes] = ["time", "code"].map((name) => sums(name));
  const [statuses, setups, cards, drivers, flaky, busy] = ["status", "setup", "card", "driver", "flaky", "busy"].map(column);
  const offsets = new Map((track.cards ?? []).map(([setup, card, ...offset]) => [`${setup} ${card}`, offset]));
  return sums("commit").map((commit, i) => {
    const [setup, card, status] = [setups[i] ?? 0, cards[i] ?? 0, statuses[i]];
    const time = status === "timed" || status === "unchanged" ? times[i] * 10 ** track.exponent : 0;
    const [factor, group] = offsets.get(`${setup} ${card}`) ?? [1, -1 - card];
    return {commit, status, time, level: time / factor, group, setup, card,
            code: codes[i] ?? 0, driver: drivers[i] ?? 0, flaky: Boolean(flaky[i]), busy: Boolean(busy[i])};
  });
}

// A function that gives a run's point at the commit, if it has one.
async function pointsAt(commit) {
  const {first, size} = data.chunks.commits;
  const tracks = await chunk(first + Math.floor(commit / size));
  return (run) => tracks[run.index] && pointsOf(tracks[run.index]).find((point) => point.commit === commit);
}
