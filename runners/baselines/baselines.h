// Libraries that can do a program's work, and are timed beside it. One table lists them.
#pragma once

#include <map>
#include <memory>

#include "runners/drivers/driver.h"

namespace gridmark {

// A program's work, as a library does it.
struct BaselineWork {
  Work work;
  // By the index of an output: the input that is copied to it before each run.
  std::map<int, int> initial_values;
  Work setup = {};  // Runs before `work`, and again if the inputs may have changed.
};

// The addresses of a program's buffers, by index. An in-out buffer is in both.
struct BaselineBuffers {
  std::map<int, DeviceAddress> inputs;   // The program's own, which must not be written.
  std::map<int, DeviceAddress> outputs;  // Apart from the program's.
  std::filesystem::path folder = {};     // Holds the program's files.
};

// An open library. It must not outlive its driver, nor its work outlive it.
class BaselineLibrary {
 public:
  virtual ~BaselineLibrary() = default;

  // Notes the library's version and settings in `result`, even on failure.
  virtual absl::StatusOr<BaselineWork> Load(const Program& program, const BaselineBuffers& buffers,
                                            BaselineResult& result) = 0;
};

struct BaselineKind {
  const char* name;  // In records, and for --baseline-library.
  Backend backend;
  // Whether the program is an operation that the library has.
  bool (*serves)(const Program& program);
  absl::StatusOr<std::unique_ptr<BaselineLibrary>> (*open)(Driver& driver);
};

std::vector<std::string> BaselineNames();

// The first library that serves `program` on `backend`, of those in `preferred` and then of all.
// Null if there is none.
const BaselineKind* ChooseBaseline(const Program& program, Backend backend,
                                   const std::vector<std::string>& preferred);

}  // namespace gridmark
