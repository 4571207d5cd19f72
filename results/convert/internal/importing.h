// What the readers of other tools' results share.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "definitions/record.h"

namespace gridmark {

// What a tool says of measurements that it did not keep.
struct ReportedTime {
  double ns = 0;
  bool is_median = true;    // Otherwise it is their mean.
  double deviation_ns = 0;  // Of one measurement. Zero if it is unknown.
  double count = 0;         // Zero if it is unknown, and the deviation is then the time's own.
};

// Makes the time the record's one sample, and gives it the interval that the deviation implies.
void SetReportedTime(const ReportedTime& time, Record& record);

// Sets the samples, of which there must be some, and their summary.
void SetSamples(std::vector<double> samples_ns, Record& record);

// Keeps benchmarks of one name apart. The first keeps the name, and so its ID.
class DistinctNames {
 public:
  // "copy", then "copy #2" and so on.
  std::string For(const std::string& name);

 private:
  std::map<std::string, int> uses_;
};

}  // namespace gridmark
