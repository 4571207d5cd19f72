#include "cli/run_against.h"

#include <iostream>
#include <map>

#include "definitions/record_writer.h"

namespace gridmark {

absl::StatusOr<Bundle> ReadPartners(const std::filesystem::path& path,
                                    const SelectionFlags& selection,
                                    const std::set<std::string>& run_ids) {
  GM_ASSIGN_OR_RETURN(Bundle bundle, ReadBundle(path));
  Manifest& manifest = bundle.manifest;
  const auto is_other = [&](const BundleRun& run) { return !run_ids.contains(run.id); };
  if (!selection.on_device.empty() && std::ranges::all_of(manifest.runs, is_other)) {
    GM_ASSIGN_OR_RETURN(
        manifest, SelectFromBundle(std::move(manifest), {.device_specs = selection.device_specs,
                                                         .on_device = selection.on_device}));
  }
  std::erase_if(manifest.runs, is_other);
  std::set<std::string> used;
  for (const BundleRun& run : manifest.runs) used.insert(run.generation_id);
  std::erase_if(manifest.generations,
                [&](const BundleGeneration& one) { return !used.contains(one.id); });
  return bundle;
}

absl::StatusOr<Comparison> HoldContest(const Bundle& base, const Bundle& next,
                                       const RunSettings& settings, const CompareOptions& options,
                                       const ContestRules& rules,
                                       const std::array<std::filesystem::path, 2>& outputs) {
  std::array<std::unique_ptr<RecordWriter>, 2> writers;
  for (const int side : {0, 1}) {
    if (outputs[side].empty()) continue;
    GM_ASSIGN_OR_RETURN(writers[side], RecordWriter::Open(outputs[side]));
  }
  std::set<std::string> notes;
  const auto note = [&](absl::string_view text) {
    if (notes.emplace(text).second) std::cerr << text << "\n";
  };
  std::map<std::string, int> rounds;
  const auto on_record = [&](const Record& record, bool is_base) {
    if (record.status == RecordStatus::kSkipped) {
      note(absl::StrCat("skipped on ", record.device.name, ": ", record.error));
    } else if (record.kind == RecordKind::kRun && !is_base) {
      const int round = ++rounds[record.id];
      std::cerr << "run " << record.name << ": " << RecordStatusName(record.status)
                << (round > 1 ? absl::StrCat(" (round ", round, ")") : "") << "\n";
    }
    const std::unique_ptr<RecordWriter>& writer = writers[is_base ? 0 : 1];
    return writer == nullptr ? absl::OkStatus() : writer->Append(record);
  };
  return Contest(base, next, settings, options, {on_record, note}).Run(rules);
}

}  // namespace gridmark
