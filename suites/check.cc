#include "suites/check.h"

#include "absl/container/flat_hash_set.h"
#include "suites/expansion.h"
#include "support/json.h"

namespace gridmark {
namespace {

constexpr size_t kMaxListed = 20;

void KeepSelected(const Matrix& selected, LockDifference& difference) {
  absl::flat_hash_set<absl::string_view> ids;
  for (const auto& generation : selected.generations) ids.insert(generation->id);
  for (const RunConfig& run : selected.runs) ids.insert(run.id);
  const auto is_left_out = [&](const LockEntry& entry) { return !ids.contains(entry.id); };
  std::erase_if(difference.changed, is_left_out);
  std::erase_if(difference.added, is_left_out);
}

std::vector<std::string> PresetWarnings(const Matrix& matrix) {
  std::vector<std::string> warnings;
  size_t count = 0;
  for (const RunConfig& run : matrix.runs) {
    if (run.presets.empty() && ++count <= kMaxListed) {
      warnings.push_back(absl::StrCat("the run '", run.name, "' is in no preset"));
    }
  }
  if (count > kMaxListed) {
    warnings.push_back(absl::StrCat(count - kMaxListed, " more runs are in no preset"));
  }
  return warnings;
}

Json SeriesJson(const std::vector<LockEntry>& entries) {
  Json list = Json::array();
  for (const LockEntry& entry : entries) {
    list.push_back({{"kind", entry.kind}, {"id", entry.id}, {"name", entry.name}});
  }
  return list;
}

void AppendSeries(absl::string_view heading, const std::vector<LockEntry>& entries,
                  std::string& text) {
  if (entries.empty()) return;
  absl::StrAppend(&text, entries.size(), " series ", heading, ":\n");
  for (size_t i = 0; i < std::min(entries.size(), kMaxListed); ++i) {
    absl::StrAppend(&text, "  ", entries[i].id.substr(0, 12), "  ", entries[i].name, "\n");
  }
  if (entries.size() > kMaxListed) {
    absl::StrAppend(&text, "  and ", entries.size() - kMaxListed, " more\n");
  }
}

}  // namespace

absl::StatusOr<CheckReport> CheckSuite(const Suite& suite, const Matrix& selected,
                                       const std::filesystem::path& lock_path, bool update) {
  CheckReport report{.lock_path = lock_path};
  GM_ASSIGN_OR_RETURN(const Matrix matrix, Expand(suite));
  report.generations = matrix.generations.size();
  report.runs = matrix.runs.size();
  if (!suite.is_of_file) report.warnings = PresetWarnings(selected);
  GM_ASSIGN_OR_RETURN(const Lock current, MakeLock(suite, matrix));

  if (std::error_code ignored; std::filesystem::exists(lock_path, ignored)) {
    const absl::StatusOr<Lock> locked = ReadLock(lock_path);
    // Even --update leaves alone a file that may be something else.
    if (!locked.ok()) {
      return BadInput(locked.status().message(), "; restore it, or remove it and use --update");
    }
    report.difference = CompareLocks(*locked, current);
    report.lock_state = CheckReport::LockState::kCompared;
    if (!update) KeepSelected(selected, report.difference);
  }
  if (update) {
    GM_RETURN_IF_ERROR(WriteLock(lock_path, current));
    report.lock_state = CheckReport::LockState::kWritten;
  }
  return report;
}

void to_json(Json& json, const CheckReport& report) {
  constexpr std::array kLockStates = {"absent", "compared", "written"};
  Json renames = Json::array();
  for (const Rename& rename : report.difference.renames) {
    renames.push_back({{"where", rename.where},
                       {"old_name", rename.old_name},
                       {"new_name", rename.new_name},
                       {"line", rename.line}});
  }
  json = {{"schema", 1},
          {"passed", report.passed()},
          {"lock", report.lock_path.string()},
          {"lock_state", kLockStates[static_cast<size_t>(report.lock_state)]},
          {"vanished", SeriesJson(report.difference.vanished)},
          {"changed", SeriesJson(report.difference.changed)},
          {"added", SeriesJson(report.difference.added)},
          {"renames", renames},
          {"warnings", report.warnings}};
}

std::string CheckText(const CheckReport& report) {
  const LockDifference& difference = report.difference;
  std::string text;
  AppendSeries("vanished", difference.vanished, text);
  AppendSeries("changed their definition under the same ID", difference.changed, text);
  AppendSeries("are new", difference.added, text);
  for (const Rename& rename : difference.renames) {
    absl::StrAppend(&text, rename.where, ": '", rename.new_name, "' has the definition that '",
                    rename.old_name, "' had. To keep its history, put this in its table:\n  ",
                    rename.line, "\n");
  }
  const std::string lock = report.lock_path.string();
  const std::string size =
      absl::StrCat(report.generations, " generations and ", report.runs, " runs");
  if (report.lock_state == CheckReport::LockState::kWritten) {
    absl::StrAppend(&text, "Wrote ", lock, " with ", size, ".\n");
  } else if (report.lock_state == CheckReport::LockState::kAbsent) {
    absl::StrAppend(&text, "The suite is valid, with ", size, ". It has no lock file; --update ",
                    "writes ", lock, ".\n");
  } else if (!report.passed()) {
    absl::StrAppend(&text, "The suite differs from ", lock, ". If that is meant, use --update.\n");
  } else {
    absl::StrAppend(&text, "The suite keeps every series of ", lock, ", and has ", size, ".",
                    difference.added.empty() ? "" : " --update locks the new ones.", "\n");
  }
  return text;
}

}  // namespace gridmark
