#include "runners/trace/find_loops.h"

#include <algorithm>
#include <queue>
#include <random>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"

namespace gridmark::trace {
namespace {

// A step may launch each of its kernels at this many places, as A B A C B C does at two.
constexpr size_t kMostRepeats = 4;
// A short step is preferred to a longer one that only adds rare and cheap kernels, as every tenth
// step's logging does. The layers of a model lack its head, which is not cheap.
constexpr double kShortStepCoverage = 0.75;
constexpr double kNegligibleTime = 0.01;
// Steps whose launch configurations vary must hold this many times the launches of equal ones.
constexpr double kLooserGain = 1.1;
// An autotuner leaves hundreds of small loops. This bounds the time for them to a second or two.
constexpr size_t kMostLaunchesSearched = 20'000'000;

// The launches as a sequence of keys, which are shapes or codes.
class Sequence {
 public:
  Sequence(absl::Span<const Event> launches, const std::vector<uint32_t>& key_of_shape)
      : launches_(launches), key_of_shape_(key_of_shape) {
    std::mt19937_64 random;  // NOLINT(bugprone-random-generator-seed): one trace has one result.
    std::vector<uint64_t> weights(key_of_shape.size());
    std::ranges::generate(weights, std::ref(random));
    sums_.reserve(launches.size() + 1);
    sums_.push_back(0);
    for (size_t i = 0; i < launches.size(); ++i) sums_.push_back(sums_.back() + weights[Key(i)]);
  }

  uint32_t Key(size_t i) const { return key_of_shape_[launches_[i].shape]; }
  // Equal for stretches with the same keys in any order.
  uint64_t Content(Stretch stretch) const { return sums_[stretch.end] - sums_[stretch.begin]; }

  // Without a loop, the result has no steps.
  Loop BestLoop(Stretch range) const {
    // Of each key: its launches, and those of them that follow another key.
    std::map<std::pair<uint32_t, bool>, std::vector<uint32_t>> places;
    for (size_t i = range.begin; i < range.end; ++i) {
      places[{Key(i), false}].push_back(i);
      if (i == range.begin || Key(i - 1) != Key(i)) places[{Key(i), true}].push_back(i);
    }
    std::vector<Candidate> candidates;
    for (const auto& [key, anchors] : places) {
      if (key.second && anchors.size() == places[{key.first, false}].size()) continue;
      for (size_t repeats = 1; repeats <= kMostRepeats && 2 * repeats < anchors.size(); ++repeats) {
        const Loop loop = LoopAt(anchors, repeats, range);
        if (loop.steps.empty()) continue;
        candidates.push_back({&anchors, repeats, loop.steps.back(), Coverage(loop)});
        if (candidates.back().coverage == range.size()) break;
      }
    }
    if (candidates.empty()) return {};
    std::ranges::sort(candidates, {}, [](const Candidate& c) {
      return std::tuple(c.step.size(), ~c.coverage, c.step.begin);
    });
    const Candidate& widest = *std::ranges::max_element(candidates, {}, &Candidate::coverage);
    const bool is_widest_long = widest.coverage >= kManySteps * widest.step.size();
    // The sweeps of a solver are a detail of its steps, even if those add little.
    const size_t least_keys = is_widest_long ? std::min(kKernelsOfModel, KeysIn(widest.step)) : 0;
    const Candidate& best = *std::ranges::find_if(candidates, [&](const Candidate& c) {
      return c.coverage >= kShortStepCoverage * widest.coverage && KeysIn(c.step) >= least_keys &&
             LacksLittle(c.step, widest.step);
    });
    return LoopAt(*best.anchors, best.repeats, range);
  }

  static size_t Coverage(const Loop& loop) {
    if (loop.steps.empty()) return 0;
    return loop.steps.size() * loop.steps[0].size() + loop.extent.size() -
           (loop.steps.back().end - loop.steps[0].begin);
  }

 private:
  struct Candidate {
    const std::vector<uint32_t>* anchors;
    size_t repeats;
    Stretch step;
    size_t coverage;
  };

  Loop LoopAt(const std::vector<uint32_t>& anchors, size_t repeats, Stretch range) const {
    const auto step = [&](size_t i) { return Stretch{anchors[i], anchors[i + repeats]}; };
    absl::flat_hash_map<uint64_t, size_t> covered;
    std::pair<size_t, uint64_t> usual;
    for (size_t i = 0; i + repeats < anchors.size(); ++i) {
      const size_t launches = covered[Content(step(i))] += step(i).size();
      if (launches > step(i).size()) usual = std::max(usual, {launches, Content(step(i))});
    }
    Loop loop;
    for (size_t i = 0; i + repeats < anchors.size(); ++i) {
      if (Content(step(i)) != usual.second) continue;
      loop.steps.push_back(step(i));
      i += repeats - 1;
    }
    if (loop.steps.size() < 2) return {};
    const size_t length = loop.steps[0].size();
    auto& [begin, end] = loop.extent = {loop.steps[0].begin, loop.steps.back().end};
    while (begin > range.begin && Key(begin - 1) == Key(begin - 1 + length)) --begin;
    while (end < range.end && Key(end) == Key(end - length)) ++end;
    return loop;
  }

  size_t KeysIn(Stretch stretch) const {
    absl::flat_hash_set<uint32_t> keys;
    for (size_t i = stretch.begin; i < stretch.end; ++i) keys.insert(Key(i));
    return keys.size();
  }

  // Whether `whole` is `part` a number of times, and little else.
  bool LacksLittle(Stretch part, Stretch whole) const {
    struct Use {
      size_t in_part = 0;
      size_t in_whole = 0;
      double ns = 0;
    };
    absl::flat_hash_map<uint32_t, Use> uses;
    for (size_t i = part.begin; i < part.end; ++i) ++uses[Key(i)].in_part;
    for (size_t i = whole.begin; i < whole.end; ++i) {
      ++uses[Key(i)].in_whole;
      uses[Key(i)].ns += static_cast<double>(launches_[i].end_ns - launches_[i].start_ns);
    }
    size_t times = whole.size();
    for (const auto& [key, use] : uses) {
      if (use.in_part > 0) times = std::min(times, use.in_whole / use.in_part);
    }
    if (times == 0) return false;
    double all_ns = 0;
    double lacking_ns = 0;
    for (const auto& [key, use] : uses) {
      all_ns += use.ns;
      lacking_ns += use.ns * (use.in_whole - times * use.in_part) / use.in_whole;
    }
    return lacking_ns <= kNegligibleTime * all_ns;
  }

  absl::Span<const Event> launches_;
  const std::vector<uint32_t>& key_of_shape_;
  std::vector<uint64_t> sums_;
};

// A sweep over sizes also launches one code with many grids, but stays with each for a while.
bool ChangesEveryFewSteps(const Loop& loop, const Sequence& by_shape) {
  size_t changes = 0;
  for (size_t i = 1; i < loop.steps.size(); ++i)
    changes += by_shape.Content(loop.steps[i]) != by_shape.Content(loop.steps[i - 1]);
  return 4 * changes > loop.steps.size();
}

std::set<uint32_t> VaryingCodes(const Loop& loop, const Sequence& by_shape,
                                const Sequence& by_code) {
  std::set<uint32_t> varying;
  absl::flat_hash_map<uint32_t, uint64_t> first;
  for (const Stretch& step : loop.steps) {
    absl::flat_hash_map<uint32_t, uint64_t> contents;
    for (size_t i = step.begin; i < step.end; ++i)
      contents[by_code.Key(i)] += by_shape.Content({i, i + 1});
    for (const auto& [code, content] : contents) {
      if (first.try_emplace(code, content).first->second != content) varying.insert(code);
    }
  }
  return varying;
}

}  // namespace

std::vector<Loop> FindLoops(absl::Span<const Event> launches, const std::vector<Shape>& shapes) {
  std::vector<uint32_t> own;
  std::vector<uint32_t> codes;
  for (const Shape& shape : shapes) {
    own.push_back(own.size());
    codes.push_back(shape.code);
  }
  const Sequence by_shape(launches, own);
  const Sequence by_code(launches, codes);
  // The latest first, since what is left out for want of time should be warm-up.
  const auto is_earlier = [](Stretch a, Stretch b) { return a.begin < b.begin; };
  std::priority_queue<Stretch, std::vector<Stretch>, decltype(is_earlier)> open;
  open.push({0, launches.size()});
  std::vector<Loop> loops;
  for (size_t searched = 0; !open.empty() && searched < kMostLaunchesSearched;) {
    const Stretch range = open.top();
    open.pop();
    searched += range.size();
    Loop loop = by_shape.BestLoop(range);
    if (const double to_beat = kLooserGain * Sequence::Coverage(loop); to_beat < range.size()) {
      Loop loose = by_code.BestLoop(range);
      if (Sequence::Coverage(loose) > to_beat && ChangesEveryFewSteps(loose, by_shape)) {
        loose.varying = VaryingCodes(loose, by_shape, by_code);
        loop = std::move(loose);
      }
    }
    if (loop.steps.empty()) continue;
    const auto search = [&](size_t begin, size_t end) {
      if (end > begin + 2) open.push({begin, end});
    };
    search(range.begin, loop.extent.begin);
    search(loop.extent.end, range.end);
    for (size_t i = 1; i < loop.steps.size(); ++i)
      search(loop.steps[i - 1].end, loop.steps[i].begin);
    loops.push_back(std::move(loop));
  }
  return loops;
}

}  // namespace gridmark::trace
