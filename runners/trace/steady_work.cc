#include "runners/trace/steady_work.h"

#include <algorithm>

#include "runners/trace/autotuning.h"
#include "runners/trace/find_loops.h"

namespace gridmark::trace {
namespace {

// A short loop with less than this share of a later, longer one's time warms something up.
constexpr double kMinorShare = 0.05;
// The first tenth of a loop's steps is left out, while caches fill and the clock settles.
constexpr size_t kStepsPerWarmupStep = 10;
// Kernels that follow each other at once are a microsecond or two apart.
constexpr double kLeastGapNs = 10'000;

double NsOf(const Event& event) { return static_cast<double>(event.end_ns - event.start_ns); }

struct RankedLoop {
  Loop loop;
  std::map<uint32_t, int> launches;
  double busy_ns = 0;         // In all steps.
  bool is_open_ended = true;  // A step lasts until the next launch, not until its own last ends.
};

class SteadyWorkFinder {
 public:
  SteadyWorkFinder(std::vector<Event> launches, const std::vector<Event>& copies,
                   const Timeline& timeline)
      : launches_(std::move(launches)), copies_(copies), timeline_(timeline) {}

  SteadyWork Find(Scope scope) {
    const auto all = std::ssize(launches_);
    if (scope == Scope::kRange)
      std::erase_if(launches_, [](const Event& e) { return e.range == 0; });
    if (scope == Scope::kSteady) EraseSearches();
    work_.warmup_launches = all - std::ssize(launches_);
    if (launches_.empty()) return work_;

    const std::optional<Loop> openings = scope == Scope::kRange ? LoopOfOpenings() : std::nullopt;
    std::vector<RankedLoop> loops =
        Rank(openings ? std::vector{*openings} : FindLoops(launches_, timeline_.shapes));
    if (openings) loops[0].is_open_ended = false;
    if (scope == Scope::kSteady) EraseWarmups(loops);
    if (IsBeside(loops)) loops.clear();
    JoinVaryingShapes(loops);
    if (loops.empty()) return AsOneStep();
    size_t start = launches_.size();
    for (const RankedLoop& loop : loops) {
      if (Measure(loop)) start = std::min(start, loop.loop.extent.begin);
    }
    if (scope != Scope::kSteady) {
      AddStrays({0, launches_.size()}, 1);
    } else if (loops[0].launches.size() >= kKernelsOfModel) {
      AddStrays(loops[0].loop.extent, 3);
    } else {
      AddStrays({start, launches_.size()}, 1);
    }
    if (scope == Scope::kSteady) work_.warmup_launches += static_cast<int64_t>(start);
    return work_;
  }

 private:
  void EraseSearches() {
    std::vector<bool> is_trial(launches_.size());
    for (const Stretch& search : FindSearches(launches_, timeline_))
      std::fill_n(is_trial.begin() + search.begin, search.size(), true);
    const Event* first = launches_.data();
    if (std::ranges::count(is_trial, false) > 0)
      std::erase_if(launches_, [&](const Event& launch) { return is_trial[&launch - first]; });
  }

  // The openings of the range that launch the usual kernels, if most do.
  std::optional<Loop> LoopOfOpenings() const {
    std::map<std::vector<uint32_t>, std::vector<Stretch>> by_content;
    size_t openings = 0;
    for (size_t begin = 0, end = 0; begin < launches_.size(); begin = end, ++openings) {
      std::vector<uint32_t> shapes;
      for (; end < launches_.size() && launches_[end].range == launches_[begin].range; ++end)
        shapes.push_back(launches_[end].shape);
      std::ranges::sort(shapes);
      by_content[shapes].push_back({begin, end});
    }
    for (const auto& [content, steps] : by_content) {
      if (steps.size() >= 2 && 2 * steps.size() > openings)
        return Loop{.steps = steps, .extent = {steps[0].begin, steps.back().end}};
    }
    return std::nullopt;
  }

  // A kernel is measured in the first loop that has it: that with the most kernels, and of those
  // the latest.
  std::vector<RankedLoop> Rank(std::vector<Loop> loops) const {
    std::vector<RankedLoop> ranked;
    for (Loop& loop : loops) {
      RankedLoop& one = ranked.emplace_back(RankedLoop{.loop = std::move(loop)});
      one.launches = LaunchesIn(one.loop.steps[0]);
      for (const Stretch& step : one.loop.steps) one.busy_ns += BusyNs(step);
    }
    std::ranges::sort(ranked, std::greater(), [](const RankedLoop& one) {
      return std::pair(one.launches.size(), one.loop.extent.begin);
    });
    return ranked;
  }

  // All shapes of a code become one kernel if they vary in the steady work.
  void JoinVaryingShapes(std::vector<RankedLoop>& loops) {
    std::set<uint32_t> varying;
    const auto add_countless = [&](Stretch stretch) {
      for (const Event& launch : In(stretch)) {
        const Shape& shape = timeline_.shapes[launch.shape];
        if (shape.dimensions.grid[0] == 0) varying.insert(shape.code);
      }
    };
    if (loops.empty()) add_countless({0, launches_.size()});
    for (const RankedLoop& one : loops) {
      varying.insert(one.loop.varying.begin(), one.loop.varying.end());
      add_countless(one.loop.extent);
    }
    std::map<uint32_t, uint32_t> first_shapes;
    for (Event& launch : launches_) {
      const Shape& shape = timeline_.shapes[launch.shape];
      const bool varies = varying.contains(shape.code);
      if (varies) launch.shape = first_shapes.try_emplace(shape.code, launch.shape).first->second;
      SteadyKernel& kernel = known_[launch.shape];
      kernel = {.varies = varies, .last_order = std::max(kernel.last_order, shape.last_order)};
    }
    for (RankedLoop& one : loops) one.launches = LaunchesIn(one.loop.steps[0]);
  }

  std::map<uint32_t, int> LaunchesIn(Stretch stretch) const {
    std::map<uint32_t, int> counts;
    for (const Event& launch : In(stretch)) ++counts[launch.shape];
    return counts;
  }

  static void EraseWarmups(std::vector<RankedLoop>& loops) {
    if (loops.empty()) return;
    const size_t kernels = loops[0].launches.size();
    const Stretch main = loops[0].loop.extent;
    const RankedLoop& heaviest = *std::ranges::max_element(loops, {}, &RankedLoop::busy_ns);
    const auto is_warmup = [&, start = heaviest.loop.extent.begin, ns = heaviest.busy_ns,
                            steps = heaviest.loop.steps.size()](const RankedLoop& one) {
      const Loop& loop = one.loop;
      if (kernels >= kKernelsOfModel && 2 * one.launches.size() < kernels)
        return loop.extent.begin < main.end || loop.steps.size() < kManySteps;
      return loop.extent.end <= start && one.busy_ns < kMinorShare * ns &&
             kManySteps * loop.steps.size() <= steps;
    };
    std::erase_if(loops, is_warmup);
  }

  // Whether the loops are only a detail of a program that runs through once.
  bool IsBeside(const std::vector<RankedLoop>& loops) const {
    double ns = 0;
    for (const RankedLoop& one : loops) {
      if (!one.is_open_ended || one.loop.steps.size() + 1 >= kManySteps ||
          one.launches.size() >= kKernelsOfModel) {
        return false;
      }
      ns += BusyNs(one.loop.extent);
    }
    return 2 * ns < BusyNs({0, launches_.size()});
  }

  // Returns false, and does nothing, if earlier loops have all of its kernels.
  bool Measure(const RankedLoop& ranked) {
    std::map<uint32_t, int> own = ranked.launches;
    std::erase_if(own, [&](const auto& kernel) { return work_.kernels.contains(kernel.first); });
    if (own.empty()) return false;
    absl::Span<const Stretch> steps = ranked.loop.steps;
    if (steps.size() > 2)
      steps.remove_prefix(std::max<size_t>(1, steps.size() / kStepsPerWarmupStep));
    SteadyLoop& loop = work_.loops.emplace_back(
        SteadyLoop{.launches = ranked.launches, .step_count = std::ssize(steps)});
    const size_t begin = ranked.loop.extent.begin;
    std::map<uint32_t, int> left = own;
    for (const Event& launch : In({begin, begin + steps[0].size()})) {
      if (--left[launch.shape] == 0) loop.first_step.push_back(launch.shape);
    }
    for (const size_t i : SpreadIndices(steps.size())) {
      loop.steps.push_back(FiguresOf(steps[i], ranked.is_open_ended));
      std::map<uint32_t, double> sums;
      for (const Event& launch : In(steps[i])) sums[launch.shape] += NsOf(launch);
      for (const auto& [kernel, count] : own) {
        SteadyKernel& steady = work_.kernels.try_emplace(kernel, known_[kernel]).first->second;
        steady.steps = loop.step_count;
        steady.samples_ns.push_back(sums[kernel] / count);
      }
    }
    return true;
  }

  // Adds the kernels that are in no step, but are launched `least` times in the stretch.
  void AddStrays(Stretch stretch, size_t least) {
    std::map<uint32_t, std::vector<double>> times;
    for (const Event& launch : In(stretch)) {
      if (!work_.kernels.contains(launch.shape)) times[launch.shape].push_back(NsOf(launch));
    }
    for (const auto& [kernel, ns] : times) {
      if (ns.size() < least) continue;
      SteadyKernel& stray = work_.kernels[kernel] = known_[kernel];
      for (const size_t i : SpreadIndices(ns.size())) stray.samples_ns.push_back(ns[i]);
    }
  }

  SteadyWork AsOneStep() {
    AddStrays({0, launches_.size()}, 1);
    const Stretch all = {0, launches_.size()};
    work_.loops.push_back({LaunchesIn(all), 1, {FiguresOf(all, false)}});
    return work_;
  }

  StepFigures FiguresOf(Stretch step, bool is_open_ended) const {
    std::vector<Event> busy(In(step).begin(), In(step).end());
    const uint64_t begin =
        is_open_ended ? busy[0].start_ns : std::ranges::min(busy, {}, &Event::start_ns).start_ns;
    const uint64_t end = is_open_ended ? launches_[step.end].start_ns
                                       : std::ranges::max(busy, {}, &Event::end_ns).end_ns;
    StepFigures figures;
    for (auto copy = std::ranges::lower_bound(copies_, begin, {}, &Event::start_ns);
         copy != copies_.end() && copy->start_ns < end; ++copy) {
      busy.push_back(*copy);
      ++figures.copies;
      figures.copy_bytes += static_cast<double>(copy->order_or_bytes);
      figures.copy_ns += NsOf(*copy);
    }
    std::ranges::sort(busy, {}, &Event::start_ns);
    busy.push_back({end, end});
    uint64_t reached = busy[0].start_ns;
    for (const Event& event : busy) {
      const uint64_t from = std::max(reached, event.start_ns);
      figures.gaps += from - reached >= kLeastGapNs;
      figures.longest_gap_ns = std::max<double>(figures.longest_gap_ns, from - reached);
      reached = std::max(from, event.end_ns);
      figures.busy_ns += static_cast<double>(reached - from);
    }
    // Streams may run a step's kernels long before or after its first.
    figures.wall_ns = std::max<double>(figures.busy_ns, end - std::min(begin, end));
    return figures;
  }

  absl::Span<const Event> In(Stretch stretch) const {
    return absl::MakeSpan(launches_).subspan(stretch.begin, stretch.size());
  }

  double BusyNs(Stretch stretch) const {
    double ns = 0;
    for (const Event& launch : In(stretch)) ns += NsOf(launch);
    return ns;
  }

  std::vector<Event> launches_;  // From JoinVaryingShapes on, their `shape` is their kernel.
  const std::vector<Event>& copies_;
  const Timeline& timeline_;
  std::map<uint32_t, SteadyKernel> known_;  // Every kernel, without samples.
  SteadyWork work_;
};

}  // namespace

std::vector<size_t> SpreadIndices(size_t size, size_t count) {
  std::vector<size_t> indices(std::min(size, count));
  for (size_t i = 0; i < indices.size(); ++i) indices[i] = i * size / indices.size();
  return indices;
}

SteadyWork FindSteadyWork(std::vector<Event> launches, const std::vector<Event>& copies,
                          const Timeline& timeline, Scope scope) {
  return SteadyWorkFinder(std::move(launches), copies, timeline).Find(scope);
}

}  // namespace gridmark::trace
