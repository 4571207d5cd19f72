// Measures two bundles against each other: the samples of a run alternate between them on one
// device, so that a drift of its clocks or temperature moves both alike.
#pragma once

#include <set>
#include <string>

#include "runners/run_bundle.h"

namespace gridmark {

// A round loads both sides of a pair afresh, and gives each a record with one Record::round_id. The
// first round also checks them. The sides swap their places in memory from one round to the next.
struct Rounds {
  // Pairs that would do the same on a device are recorded as skipped.
  bool skip_equal = false;
  // The standard error of the ratio that a round of this run aims for. Without it, each side is
  // timed as precisely as it would be alone.
  std::function<double(const std::string& name)> ratio_error = {};
  // Asked after each round for the IDs that get another. Without it, there is one round.
  std::function<absl::StatusOr<std::set<std::string>>()> next = {};
};

// As RunBundle on each. Runs pair by ID. One that has no partner, or whose partner fails, is run
// alone, and so are the two of a pair that differ in timing method, cache state or repeat count.
// Only `new_events` get notes and are asked whether to stop.
absl::Status RunInterleaved(const Bundle& base, const Bundle& next, const RunSettings& settings,
                            const RunEvents& base_events, const RunEvents& new_events,
                            const Rounds& rounds = {});

}  // namespace gridmark
