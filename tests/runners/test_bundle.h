// Bundles of the kernels in kernels/, for any backend.
#pragma once

#include <functional>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "runners/drivers/backends.h"
#include "runners/run_bundle.h"
#include "tests/testing/testing.h"

namespace gridmark {

// A file that the build puts beside the test programs, such as "kernels.so".
std::filesystem::path BuiltFile(const std::string& name);

// Sets a variable of the environment while it lasts.
class ScopedVariable {
 public:
  ScopedVariable(std::string name, const std::string& value);
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable();

 private:
  std::string name_;
  std::optional<std::string> old_;
};

// Runs `body`, with its assertions, in a child: a process that has opened a driver cannot fork.
void InChildProcess(const std::function<void()>& body);

struct TestCase {
  Program& program() { return *generation.program; }

  BundleGeneration generation;
  BundleRun run;
};

// While it lasts, HIP and rocBLAS are the stand-in, and device locks are the test's own.
class TestBundle {
 public:
  static constexpr int64_t kRows = 8;
  static constexpr int64_t kColumns = 16;
  static constexpr int64_t kElements = kRows * kColumns;

  explicit TestBundle(Backend backend = Backend::kCpu);

  const std::filesystem::path& path() const { return folder_; }
  const ScratchDir& scratch() const { return scratch_; }

  // Adds a case whose ID and name are `name`. Its buffers are `in`, `out` and a constant that holds
  // `parameter`, and its reference is the kernel `twice`. It takes a few samples only.
  TestCase& Add(const std::string& name, const std::string& kernel, int64_t parameter = 0);

  // Adds a case of one of the matmul kernels, with a baseline. It is its own reference.
  TestCase& AddMatmul(const std::string& kernel, MatmulShape shape = {.dtype = ElementType::kF32});

  // Adds or replaces a file of the case's generation.
  void AddFile(TestCase& test, const std::string& name, absl::string_view content);

  // Applies `change` to the case's program and to its reference.
  static void ChangeBoth(TestCase& test, const std::function<void(Executable&)>& change);

  // Writes the manifest, and returns the folder.
  std::string Write() const;

  // Writes it and runs it.
  std::vector<Record> Run(const RunSettings& settings = {}) const;

 private:
  Backend backend_;
  ScratchDir scratch_;
  std::filesystem::path folder_ = scratch_.path() / "bundle";
  std::list<ScopedVariable> variables_;
  std::list<TestCase> cases_;
};

// Reads the bundle in `folder`, runs it, and returns the records of kind `run`.
absl::StatusOr<std::vector<Record>> RunBundleFolder(const std::filesystem::path& folder,
                                                    const RunSettings& settings = {});

// "name: status" of each run record.
std::vector<std::string> Outcomes(const std::vector<Record>& records);

}  // namespace gridmark
