// What every kind of case shares on its way from an execution config to the times in its record.
#pragma once

#include "definitions/device_spec.h"
#include "definitions/execution_config.h"
#include "runners/timing/measure.h"

namespace gridmark {

// The execution config's limits, with the defaults for those that it leaves open. A default gives
// way to a stated limit that it would contradict.
SamplingRules RulesOf(const ExecutionConfig& execution);

// For two contenders that are timed by turns. `ratio_error` is as in SamplingRules.
MeasureSettings PairSettingsOf(const ExecutionConfig& execution, int repeat_count,
                               double ratio_error);

// Takes the times of one program, and of its baseline if it has one, out of those of a pair.
Measurement ShareOf(Measurement& all, size_t program, size_t first_baseline, size_t baselines);

// Stores the first contender's times, and a second's as the baseline's, with the rates that the
// program's work then amounts to. The record has its `timing`.
void AddTimes(Measurement measurement, const Program& program, const DeviceSpec& device,
              Record& record);

}  // namespace gridmark
