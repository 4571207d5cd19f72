#include "runners/trace/autotuning.h"

#include <algorithm>

#include "runners/trace/kernel_names.h"

namespace gridmark::trace {
namespace {

// Triton and Inductor launch a candidate at least six times.
constexpr int kFewestTrialLaunches = 5;
// If the last candidate wins, its trial and the work after it are one visit. Each trial has the
// same budget of time, so that visit is longer than the others, and its kernel is the fastest.
constexpr double kLongerVisit = 1.4;
constexpr double kAsFast = 1.03;

// Launches of one shape, with no other of the same symbol between them.
struct Visit {
  uint32_t shape = 0;
  Stretch stretch;
  int64_t launches = 0;
  double busy_ns = 0;
};

class SearchFinder {
 public:
  SearchFinder(absl::Span<const Event> launches, const Timeline& timeline)
      : launches_(launches), timeline_(timeline), spans_(timeline.shapes.size()) {
    for (size_t i = 0; i < launches.size(); ++i) {
      Stretch& span = spans_[launches[i].shape];
      span = {span.end == 0 ? i : span.begin, i + 1};
    }
  }

  std::vector<Stretch> Find() {
    std::map<std::string, Symbol> symbols;
    std::vector<Symbol*> of_code;
    of_code.reserve(timeline_.codes.size());
    for (const Code& code : timeline_.codes) of_code.push_back(&symbols[code.symbol]);
    for (size_t i = 0; i < launches_.size(); ++i) {
      const Event& launch = launches_[i];
      Symbol& symbol = *of_code[timeline_.shapes[launch.shape].code];
      if (symbol.present.launches == 0 || symbol.present.shape != launch.shape) {
        Close(symbol);
        symbol.present = {launch.shape, {i, i}};
      }
      symbol.present.stretch.end = i + 1;
      symbol.present.busy_ns += launch.end_ns - launch.start_ns;
      ++symbol.present.launches;
    }
    for (auto& [name, symbol] : symbols) Close(symbol);
    return searches_;
  }

 private:
  struct Symbol {
    Visit present;
    std::vector<Visit> trials;  // The latest visits, each the first to its shape.
  };

  void Close(Symbol& symbol) {
    const Visit& visit = symbol.present;
    std::vector<Visit>& trials = symbol.trials;
    if (visit.launches == 0) return;
    const bool is_trial =
        spans_[visit.shape].begin == visit.stretch.begin && visit.launches >= kFewestTrialLaunches;
    if (is_trial && !OutlastsAll(visit, trials)) return trials.push_back(visit);
    const bool has_won = is_trial || std::ranges::count(trials, visit.shape, &Visit::shape) > 0;
    std::vector<Visit> losers = trials;
    std::erase_if(losers, [&](const Visit& trial) { return CodeOf(trial) == CodeOf(visit); });
    const auto never_again = [&](const Visit& v) { return spans_[v.shape].end == v.stretch.end; };
    if (has_won && !losers.empty() && std::ranges::all_of(losers, never_again))
      searches_.push_back({trials[0].stretch.begin,
                           is_trial ? EndOfTrialIn(visit, trials.back()) : visit.stretch.begin});
    trials.clear();
  }

  double NsOf(Stretch stretch) const {
    return static_cast<double>(launches_[stretch.end - 1].end_ns) -
           launches_[stretch.begin].start_ns;
  }

  // The winner's trial launches what the one before did. If that goes on for much longer, it is
  // the program's own benchmark.
  size_t EndOfTrialIn(const Visit& visit, const Visit& before) const {
    std::set<uint32_t> shapes = {visit.shape};
    for (size_t i = before.stretch.begin; i < before.stretch.end; ++i)
      shapes.insert(launches_[i].shape);
    Stretch trial = {visit.stretch.begin, visit.stretch.begin};
    while (trial.end < visit.stretch.end && shapes.contains(launches_[trial.end].shape))
      ++trial.end;
    return NsOf(trial) > kLongerVisit * NsOf(before.stretch) ? trial.begin : trial.end;
  }

  bool OutlastsAll(const Visit& visit, const std::vector<Visit>& trials) const {
    return !trials.empty() && std::ranges::all_of(trials, [&](const Visit& trial) {
      return NsOf(visit.stretch) > kLongerVisit * NsOf(trial.stretch) &&
             visit.busy_ns / visit.launches < kAsFast * trial.busy_ns / trial.launches;
    });
  }

  uint32_t CodeOf(const Visit& visit) const { return timeline_.shapes[visit.shape].code; }

  absl::Span<const Event> launches_;
  const Timeline& timeline_;
  std::vector<Stretch> spans_;  // From each shape's first launch to its last.
  std::vector<Stretch> searches_;
};

}  // namespace

std::vector<Stretch> FindSearches(absl::Span<const Event> launches, const Timeline& timeline) {
  std::vector<Stretch> searches = SearchFinder(launches, timeline).Find();
  std::vector<bool> is_helper;
  is_helper.reserve(timeline.codes.size());
  for (const Code& code : timeline.codes) is_helper.push_back(IsAutotunersKernel(code.symbol));
  // XLA tunes a function before it first runs it, and a program may then go on to another. So a
  // search reaches from one of its kernels to the next only if few launches lie between them.
  constexpr size_t kLongestTrial = 8;
  std::optional<size_t> last;
  for (size_t i = 0; i < launches.size(); ++i) {
    if (!is_helper[timeline.shapes[launches[i].shape].code]) continue;
    if (!last || i - *last > kLongestTrial) searches.push_back({i, i});
    searches.back().end = i + 1;
    last = i;
  }
  return searches;
}

}  // namespace gridmark::trace
