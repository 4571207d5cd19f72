// Tells the changes that are new from those that have been announced. A key stands for one
// announcement, and HistoryDb keeps the keys.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "results/history/history_changes.h"

namespace gridmark {

// The keys to store once everything in `found` has been announced.
std::vector<std::string> AnnouncementKeys(const History& history, const HistoryChanges& found);

// Removes from `found` what `announced` covers. A change is still covered if later values have
// moved it by a few commits, but not if it was no alert then and is one now. Returns the keys of
// the changes that have moved, which should be stored too.
std::vector<std::string> KeepOnlyNew(const History& history, const std::set<std::string>& announced,
                                     HistoryChanges& found);

}  // namespace gridmark
