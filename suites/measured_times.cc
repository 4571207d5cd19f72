#include "suites/measured_times.h"

#include "definitions/record_reader.h"
#include "definitions/time_summary.h"

namespace gridmark {
namespace {

// Zero if the record has no time.
double MedianTime(const Record& record) {
  if (record.time_ns.has_value()) return record.time_ns->median;
  return record.samples_ns.empty() ? 0 : Summarize(record.samples_ns).median;
}

}  // namespace

absl::StatusOr<MeasuredTimes> ReadMeasuredTimes(const std::vector<std::string>& files,
                                                std::vector<std::string>& warnings) {
  MeasuredTimes medians;
  MeasuredTimes wall_times;
  for (const std::string& path : files) {
    GM_ASSIGN_OR_RETURN(const RecordFile file, ReadRecords(path));
    warnings.insert(warnings.end(), file.warnings.begin(), file.warnings.end());
    for (const Record& record : file.records) {
      const double median = MedianTime(record);
      if (record.kind != RecordKind::kRun || median <= 0) continue;
      medians[record.id] = median;
      if (record.wall_time_ns > 0) wall_times[record.id] = static_cast<double>(record.wall_time_ns);
    }
  }
  return wall_times.size() == medians.size() ? wall_times : medians;
}

}  // namespace gridmark
