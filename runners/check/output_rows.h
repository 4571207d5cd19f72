// Reads an output from the device in rows: the unit that errors are measured and judged by.
#pragma once

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "definitions/program.h"
#include "runners/drivers/driver.h"
#include "runners/thread_pool.h"

namespace gridmark {

// Float outputs are filled with this before a run. It makes a NaN that arithmetic does not.
inline constexpr uint8_t kFloatPoison = 0xFF;
// And integer outputs with this, before a run of the reference.
inline constexpr uint8_t kReferencePoison = 0x5A;

// A row is the last dimension. Short ones are joined and long ones cut, so that a row's errors make
// a usable statistic and a small fault does not drown in it.
class OutputRows {
 public:
  // One row of two versions of the output.
  struct Row {
    int64_t number;
    int64_t first;  // The index of its first element.
    absl::Span<const double> x;
    absl::Span<const double> y;
    const std::byte* x_bytes;
    const std::byte* y_bytes;
  };

  // With `sampled_dim`, the reference computes only the positions along it that `sample` lists.
  OutputRows(Driver& driver, ThreadPool& pool, const Buffer& buffer,
             std::optional<int> sampled_dim = std::nullopt, absl::Span<const int32_t> sample = {});

  // The same rows without a sample.
  OutputRows All() const { return {driver_, pool_, buffer_}; }

  const Buffer& buffer() const { return buffer_; }
  int64_t count() const { return count_; }
  bool IsSampled() const { return !in_sample_.empty(); }
  // Along the sampled dimension.
  int32_t PositionOf(int64_t index) const { return index / run_length_ % std::ssize(in_sample_); }

  // Visits the rows that reach into the sample, from several threads.
  absl::Status Read(DeviceAddress x, DeviceAddress y,
                    absl::FunctionRef<void(const Row&)> visit) const;
  // Visits all rows of one version. `Row::y` is empty.
  absl::Status ReadAll(DeviceAddress x, absl::FunctionRef<void(const Row&)> visit) const;

  // Visits the parts of a row that lie wholly in the sample or wholly outside.
  void ForEachPart(const Row& row,
                   absl::FunctionRef<void(size_t begin, size_t end, bool in_sample)> visit) const;

 private:
  int64_t FirstOf(int64_t row) const;
  bool ReachesSample(int64_t begin, int64_t end) const;

  Driver& driver_;
  ThreadPool& pool_;
  const Buffer& buffer_;
  int64_t line_ = 1;    // The length of the joined last dimensions.
  int64_t pieces_ = 1;  // The rows that such a line is cut into.
  int64_t count_ = 0;
  std::vector<bool> in_sample_;
  int64_t run_length_ = 1;  // Of the elements at one position of the sampled dimension.
};

}  // namespace gridmark
