// Tells an autotuner's trials from a benchmark's own loops, which look much the same.
#pragma once

#include "runners/trace/find_loops.h"

namespace gridmark::trace {

// The stretches of `launches` that are searches. A search runs several codes of one name, each for
// a while and never again, until it stays with one. XLA's searches are known by its helper kernels.
std::vector<Stretch> FindSearches(absl::Span<const Event> launches, const Timeline& timeline);

}  // namespace gridmark::trace
