// Two bundles, measured against each other in rounds until each case is settled. It needs no
// compiler, so gridmark-run has it too.
#pragma once

#include <array>
#include <optional>
#include <set>

#include "results/compare/compare.h"
#include "results/compare/min_effect.h"
#include "runners/run_bundle.h"

namespace gridmark {

struct ContestRules {
  // The rounds that every case gets. It takes two to show what loading anew changes.
  int rounds = 2;
  // Seconds in all, after which no case gets a further round. The default is one for each case, but
  // at least five, and at least twice what `rounds` took.
  std::optional<double> budget_s = std::nullopt;
  bool measure_equal = false;  // Also time the cases whose code and settings are the same.
};

class Contest {
 public:
  struct Events {
    std::function<absl::Status(const Record&, bool is_base)> on_record = [](const Record&, bool) {
      return absl::OkStatus();
    };
    std::function<void(absl::string_view)> on_note = [](absl::string_view) {};
  };

  // The bundles must outlive it.
  Contest(const Bundle& base, const Bundle& next, RunSettings settings, CompareOptions options,
          Events events)
      : bundles_{&base, &next},
        settings_(std::move(settings)),
        options_(std::move(options)),
        events_(std::move(events)) {}

  // The verdicts are on all rounds of all calls, and are those that Compare gives on the records.
  // A case that fails or is skipped gets no further round.
  absl::StatusOr<Comparison> Run(const ContestRules& rules);

 private:
  // The IDs of the cases whose verdict another round could change, the most suspect first.
  std::vector<std::string> Undecided(const MinEffectOf& min_effect) const;

  std::array<const Bundle*, 2> bundles_;
  RunSettings settings_;
  CompareOptions options_;
  Events events_;
  std::array<std::vector<Record>, 2> records_;
};

}  // namespace gridmark
