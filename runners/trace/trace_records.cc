#include "runners/trace/trace_records.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "definitions/identity.h"
#include "definitions/time_summary.h"
#include "definitions/trace_details.h"
#include "runners/trace/kernel_names.h"
#include "support/file.h"
#include "support/hash.h"

namespace gridmark::trace {
namespace {

namespace fs = std::filesystem;

// Enough of a hash to tell a few thousand candidates apart.
constexpr size_t kTriedDigits = 12;
constexpr size_t kMostTried = 4096;
// The "compiler" of every traced record. Its version names the packages and the assembler.
constexpr char kToolchain[] = "toolchain";

void SetSamples(const std::vector<double>& all, Record& record) {
  for (const size_t i : SpreadIndices(all.size()))
    record.samples_ns.push_back(RoundNanoseconds(all[i]));
  record.time_ns = Summarize(record.samples_ns);
  // Fewer samples have no interval to speak of.
  record.noisy = record.samples_ns.size() < 5;
}

// Copies a file into the folder under the hash of its content, once.
class CodeStore {
 public:
  explicit CodeStore(const RecordSettings& settings) : settings_(settings) {}

  absl::StatusOr<std::string> Keep(const fs::path& file) {
    if (file.empty() || settings_.code_folder.empty()) return "";
    if (const auto known = kept_.find(file); known != kept_.end()) return known->second;
    GM_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(file));
    const fs::path copy = settings_.code_folder / (Sha256Hex(bytes) + file.extension().string());
    std::error_code ignored;
    if (!fs::exists(copy, ignored)) GM_RETURN_IF_ERROR(WriteFileAtomically(copy, bytes));
    return kept_[file] = fs::proximate(copy, settings_.records_folder, ignored).string();
  }

 private:
  const RecordSettings& settings_;
  std::map<fs::path, std::string> kept_;
};

void SetDimensions(const Dimensions& sizes, TraceDetails& details) {
  details.grid.assign(sizes.grid.begin(), sizes.grid.end());
  details.block.assign(sizes.block.begin(), sizes.block.end());
  if (sizes.cluster[0] * sizes.cluster[1] * sizes.cluster[2] > 1)
    details.cluster.assign(sizes.cluster.begin(), sizes.cluster.end());
  details.shared_bytes = sizes.shared_bytes;
}

// The same instructions with another grid are other work.
std::string BinaryHashOf(const TraceDetails& details) {
  if (details.code_hash.empty()) return "";
  return Sha256Hex(absl::StrCat(details.code_hash, " ", absl::StrJoin(details.grid, ","), " ",
                                absl::StrJoin(details.block, ","), " ",
                                absl::StrJoin(details.cluster, ","), " ",
                                details.shared_bytes.value_or(0)));
}

// One figure for each step of the program, which is a step of each of its loops.
std::vector<double> Summed(const std::vector<SteadyLoop>& loops, double StepFigures::* figure) {
  size_t count = kMostSamples;
  for (const SteadyLoop& loop : loops) count = std::min(count, loop.steps.size());
  std::vector<double> sums(count);
  for (const SteadyLoop& loop : loops) {
    const std::vector<size_t> indices = SpreadIndices(loop.steps.size(), count);
    for (size_t i = 0; i < count; ++i) {
      const double value = loop.steps[indices[i]].*figure;
      sums[i] = figure == &StepFigures::longest_gap_ns ? std::max(sums[i], value) : sums[i] + value;
    }
  }
  return sums;
}

void SetStepFigures(const std::vector<SteadyLoop>& loops, TraceDetails& details, Record& whole) {
  const auto usual = [&](double StepFigures::* figure) {
    return std::round(Summarize(Summed(loops, figure)).median);
  };
  SetSamples(Summed(loops, &StepFigures::busy_ns), whole);
  details.steps = std::ranges::min(loops, {}, &SteadyLoop::step_count).step_count;
  details.step_ns = Summarize(Summed(loops, &StepFigures::wall_ns));
  details.idle_ns = std::round(std::max(0.0, details.step_ns->median - whole.time_ns->median));
  details.idle_gaps = usual(&StepFigures::gaps);
  details.longest_gap_ns = usual(&StepFigures::longest_gap_ns);
  details.copies = usual(&StepFigures::copies);
  details.copy_bytes = usual(&StepFigures::copy_bytes);
  details.copy_ns = usual(&StepFigures::copy_ns);
}

// The last launches of a program that was stopped are in the order of a step only from the middle
// of one. Each loop's kernels keep their places among the others, in the order of its first step.
void OrderByFirstSteps(SteadyWork& work) {
  for (const SteadyLoop& loop : work.loops) {
    std::vector<uint64_t> places;
    places.reserve(loop.first_step.size());
    for (const uint32_t kernel : loop.first_step) places.push_back(work.kernels[kernel].last_order);
    std::ranges::sort(places);
    for (size_t i = 0; i < places.size(); ++i)
      work.kernels[loop.first_step[i]].last_order = places[i];
  }
}

}  // namespace

void RecordMaker::Add(Timeline timeline) {
  std::ranges::sort(timeline.kernels, {}, [](const Event& event) {
    return std::pair(event.order_or_bytes, event.start_ns);
  });
  std::ranges::sort(timeline.copies, {}, &Event::start_ns);
  std::set<int> used;
  for (const Shape& shape : timeline.shapes) used.insert(shape.device);
  std::set<Group*> joined;
  for (const int device : used) {
    std::vector<Event> launches =
        used.size() == 1 ? std::exchange(timeline.kernels, {}) : timeline.kernels;
    std::vector<Event> copies = timeline.copies;
    std::erase_if(launches,
                  [&](const Event& e) { return timeline.shapes[e.shape].device != device; });
    std::erase_if(copies, [&](const Event& e) { return e.shape != Event::kCopy + device; });
    if (launches.empty()) continue;
    const uint64_t start_ns = launches[0].start_ns;
    SteadyWork work = FindSteadyWork(std::move(launches), copies, timeline, settings_.scope);
    if (settings_.was_cut_short) OrderByFirstSteps(work);

    const HostDevice& card =
        timeline.devices.try_emplace(device, HostDevice{.backend = Backend::kCuda}).first->second;
    Group& group = groups_[DeviceName(card)];
    if (group.processes == 0 || card.uuid < group.device.uuid) group.device = card;
    group.processes += joined.insert(&group).second;
    group.driver = timeline.driver;
    group.sees_copies = timeline.sees_copies;
    group.sees_copy_bytes = timeline.sees_copy_bytes;
    group.packages.insert(timeline.packages.begin(), timeline.packages.end());
    group.peak_memory_bytes = std::max(group.peak_memory_bytes, timeline.peak_memory_bytes);
    group.warmup_launches += work.warmup_launches;
    for (uint32_t i = 0; i < timeline.shapes.size(); ++i) {
      const Shape& shape = timeline.shapes[i];
      if (shape.device != device) continue;
      group.launches += shape.launches;
      const std::string& hash = timeline.codes[shape.code].hash;
      if (!work.kernels.contains(i) && !hash.empty() && group.tried.size() < kMostTried)
        group.tried.insert(hash.substr(0, kTriedDigits));
    }
    if (work.kernels.empty()) continue;
    group.tracks.push_back(TrackOf(std::move(work), timeline));
    group.tracks.back().start_ns = start_ns;
  }
}

// A loop is found at some launch in the middle of a step, but the program ends with a whole one.
// So the order of the last launches is that of a step, and the same in each run.
RecordMaker::Track RecordMaker::TrackOf(SteadyWork work, const Timeline& timeline) {
  const bool has_xla = std::ranges::any_of(
      timeline.packages, [](const std::string& package) { return package.starts_with("jaxlib "); });
  std::vector<std::pair<uint64_t, uint32_t>> order;
  order.reserve(work.kernels.size());
  for (const auto& [shape, kernel] : work.kernels) order.emplace_back(kernel.last_order, shape);
  std::ranges::sort(order);
  Track track;
  std::map<uint32_t, uint32_t> places;
  for (const auto& [last, number] : order) {
    const Shape& shape = timeline.shapes[number];
    const Code& code = timeline.codes[shape.code];
    places[number] = track.kernels.size();
    track.kernels.push_back(
        {code, shape, std::move(work.kernels[number]), FamilyName(code.symbol, has_xla)});
  }
  for (SteadyLoop& loop : work.loops) {
    for (const auto& [kernel, count] : std::exchange(loop.launches, {}))
      loop.launches[places[kernel]] = count;
    track.loops.push_back(std::move(loop));
  }
  return track;
}

RecordMaker::Track RecordMaker::Pool(std::vector<Track> tracks) {
  const auto append = [](auto& into, const auto& more) {
    into.insert(into.end(), more.begin(), more.end());
  };
  std::ranges::sort(tracks, {}, &Track::start_ns);
  Track pooled;
  for (Track& track : tracks) {
    const auto earlier = std::ssize(pooled.kernels);
    std::vector<uint32_t> places;
    for (Kernel& kernel : track.kernels) {
      const auto last = pooled.kernels.begin() + earlier;
      const auto twin = std::find_if(pooled.kernels.begin(), last, [&](const Kernel& other) {
        return other.code.symbol == kernel.code.symbol && other.code.hash == kernel.code.hash &&
               (other.steady.varies || other.shape.dimensions == kernel.shape.dimensions);
      });
      places.push_back(twin == last ? pooled.kernels.size() : twin - pooled.kernels.begin());
      if (twin == last) {
        pooled.kernels.push_back(std::move(kernel));
      } else {
        append(twin->steady.samples_ns, kernel.steady.samples_ns);
      }
    }
    for (SteadyLoop& loop : track.loops) {
      for (const auto& [kernel, count] : std::exchange(loop.launches, {}))
        loop.launches[places[kernel]] += count;
      const auto twin = std::ranges::find(pooled.loops, loop.launches, &SteadyLoop::launches);
      if (twin == pooled.loops.end()) {
        pooled.loops.push_back(std::move(loop));
      } else {
        append(twin->steps, loop.steps);
      }
    }
  }
  return pooled;
}

std::string RecordMaker::DeviceName(const HostDevice& device) const {
  if (const auto spec = catalog_.Match(device.hardware)) return spec->name;
  return device.backend == Backend::kHip ? "amd" : "nvidia";
}

Record RecordMaker::NewRecord(const std::string& kernel, const std::string& device) const {
  const std::string& program = settings_.program;
  return {.id = CompositeId(
              {LeafId("program", program), LeafId("kernel", kernel), LeafId("device", device)}),
          .name = absl::StrCat(program, kernel.empty() ? "" : ": ", kernel, " @ ", device),
          .device = {.name = device},
          .tags = {kTraceMethod},
          .timing = TimingDetails{.method = kTraceMethod, .cache = CacheState::kWarm},
          .settings_hash = settings_.settings_hash};
}

absl::Status RecordMaker::AddRecords(const std::string& device, const Group& group,
                                     std::vector<Record>& records) const {
  const auto new_record = [&](const std::string& kernel, const std::string& assembler) {
    Record record = NewRecord(kernel, device);
    record.device = {device, group.device.hardware.product_name, group.device.uuid};
    record.target = group.device.hardware.target;
    record.driver = group.driver;
    std::vector<std::string> tools(group.packages.begin(), group.packages.end());
    if (!assembler.empty()) tools.push_back(assembler);
    if (!tools.empty()) record.compiler = {kToolchain, absl::StrJoin(tools, ", ")};
    return record;
  };
  const Track track = Pool(group.tracks);
  Record whole = new_record("", "");
  TraceDetails summary = {.program = settings_.program, .program_id = whole.id};
  std::map<uint32_t, int> launches;
  for (const SteadyLoop& loop : track.loops) {
    for (const auto& [kernel, count] : loop.launches) launches[kernel] += count;
  }
  CodeStore store(settings_);
  std::map<std::string, int> seen;
  std::multiset<std::string> hashes;
  for (uint32_t i = 0; i < track.kernels.size(); ++i) {
    const auto& [code, shape, steady, family] = track.kernels[i];
    const int number = ++seen[family];
    const std::string name = number == 1 ? family : absl::StrCat(family, " #", number);
    Record& record = records.emplace_back(new_record(name, code.assembler));
    TraceDetails details = {.program = settings_.program,
                            .program_id = whole.id,
                            .steps = steady.steps,
                            .launches = static_cast<double>(launches[i]),
                            .symbol = code.symbol,
                            .family = family,
                            .code_hash = code.hash,
                            .position = static_cast<int>(i + 1),
                            .registers = shape.registers,
                            .spill_bytes = code.spill_bytes};
    GM_ASSIGN_OR_RETURN(details.code, store.Keep(code.file));
    if (!steady.varies) SetDimensions(shape.dimensions, details);
    SetSamples(steady.samples_ns, record);
    record.binary_hash = BinaryHashOf(details);
    record.trace = std::make_shared<TraceDetails>(std::move(details));
    if (launches[i] == 0) continue;
    whole.kernels.push_back({name, RoundNanoseconds(launches[i] * record.time_ns->median)});
    summary.launches += launches[i];
    hashes.insert(record.binary_hash.empty() ? "" : absl::StrCat(record.binary_hash, launches[i]));
  }
  if (std::ranges::any_of(hashes, [](const std::string& hash) { return !hash.empty(); }))
    whole.binary_hash = Sha256Hex(absl::StrJoin(hashes, " "));
  SetStepFigures(track.loops, summary, whole);
  if (!group.sees_copies) summary.copies = summary.copy_ns = std::nullopt;
  if (!group.sees_copy_bytes) summary.copy_bytes = std::nullopt;
  summary.peak_memory_bytes = group.peak_memory_bytes;
  summary.total_launches = group.launches;
  summary.warmup_launches = group.warmup_launches;
  summary.processes = group.processes;
  summary.tried.assign(group.tried.begin(), group.tried.end());
  whole.trace = std::make_shared<TraceDetails>(std::move(summary));
  records.push_back(std::move(whole));
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Record>> RecordMaker::Finish() const {
  std::vector<Record> records;
  for (const auto& [device, group] : groups_) {
    if (!group.tracks.empty()) GM_RETURN_IF_ERROR(AddRecords(device, group, records));
  }
  return records;
}

Record RecordMaker::RecordOfNothing(const std::optional<HostDevice>& gpu) const {
  const std::string of_host = gpu ? DeviceName(*gpu) : "none";
  Record record = NewRecord("", groups_.empty() ? of_host : groups_.begin()->first);
  record.status = RecordStatus::kSkipped;
  record.skip_reason = kSkipNoKernels;
  record.timing.reset();
  record.trace = std::make_shared<TraceDetails>(
      TraceDetails{.program = settings_.program, .program_id = record.id});
  return record;
}

}  // namespace gridmark::trace
