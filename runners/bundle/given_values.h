// The inputs and expected outputs that a user gives in files, as the elements of a model's buffers.
#pragma once

#include <map>

#include "runners/bundle/case.h"
#include "runners/bundle/numpy_files.h"
#include "runners/run_settings.h"

namespace gridmark {

// By the index of the buffer. An input that is left out stays random.
struct GivenValues {
  std::map<int, std::string> inputs;
  std::map<int, std::string> expected;
};

// How many of the case's inputs, which are its last, stand in for constants that repeat one value.
size_t CountRandomizedConstants(const Case& subject);

// Reads the files that the settings name, or else those of the case's own inputs. Empty if there
// are none. An error names the file and the array.
absl::StatusOr<GivenValues> ReadGivenValues(const Case& subject, const RunSettings& settings);

// The array of a .npy file, which has the buffer's shape, as elements of the buffer's type.
absl::StatusOr<std::string> ReadNpyFor(const std::filesystem::path& file, const Buffer& buffer);

// NumPy has no bf16 or fp8, so those become f32, which holds them exactly.
NumpyArray ToNumpy(const Buffer& buffer, std::string elements);

}  // namespace gridmark
