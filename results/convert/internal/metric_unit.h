// Tells the times among the metrics of PyTorch's benchmark format, which has no field for a unit.
#pragma once

#include <optional>
#include <string>

namespace gridmark {

struct MetricLabel {
  std::string name;      // "avg_inference_latency(ms)"
  std::string unit;      // If the entry states one for this metric.
  std::string producer;  // The benchmark's name and the model's type.
};

struct MetricUnit {
  bool is_time = false;
  std::optional<double> nanoseconds;  // In one unit of it. A time may not tell.
};

// Goes by the stated unit, then by a unit in the name, and then by what the producer is known to
// write. Rates, ratios, counts and deviations are not times, whatever else their names say.
MetricUnit UnitOfMetric(const MetricLabel& label);

}  // namespace gridmark
