#include "tests/runners/test_bundle.h"

#include <cstdlib>

#include "runners/child_process.h"
#include "support/hash.h"
#include "support/json.h"
#include "support/resources.h"

namespace gridmark {

std::filesystem::path BuiltFile(const std::string& name) {
  return ProgramPath().parent_path() / "runner_files" / name;
}

ScopedVariable::ScopedVariable(std::string name, const std::string& value)
    : name_(std::move(name)) {
  if (const char* old = std::getenv(name_.c_str())) old_ = old;
  setenv(name_.c_str(), value.c_str(), 1);
}

ScopedVariable::~ScopedVariable() {
  old_ ? setenv(name_.c_str(), old_->c_str(), 1) : unsetenv(name_.c_str());
}

void InChildProcess(const std::function<void()>& body) {
  GM_ASSERT_OK_AND_ASSIGN(const auto child, ChildProcess::Start([&](LineChannel& parent) {
                            body();
                            std::fflush(nullptr);
                            parent.Send(testing::Test::HasFailure() ? "failed" : "passed");
                          }));
  EXPECT_EQ(child->channel().Receive(-1), "passed");
}

TestBundle::TestBundle(Backend backend) : backend_(backend) {
  variables_.emplace_back("GRIDMARK_HIP_LIBRARY", BuiltFile("hip_stand_in.so"));
  variables_.emplace_back("GRIDMARK_ROCBLAS_LIBRARY", BuiltFile("hip_stand_in.so"));
  variables_.emplace_back("GRIDMARK_LOCK_DIR", scratch_.path() / "locks");
}

TestCase& TestBundle::Add(const std::string& name, const std::string& kernel, int64_t parameter) {
  const bool is_cuda = backend_ == Backend::kCuda;
  const std::string target = is_cuda ? "sm_75" : backend_ == Backend::kHip ? "gfx90a" : "cpu";
  Executable executable = {
      .binary = is_cuda ? "kernels.cubin" : "kernels.so",
      .ptx = is_cuda ? "kernels.ptx" : "",
      .buffers = {{"in", BufferRole::kInput, ElementType::kF32, {kRows, kColumns}, -1, 1, ""},
                  {.name = "out", .role = BufferRole::kOutput, .shape = {kRows, kColumns}},
                  {"parameter", BufferRole::kConstant, ElementType::kI64, {1}, 0, 0, "parameter"}},
      .launches = {{.kernel = "twice",
                    .grid = {kElements, 1, 1},
                    .arguments = {{.buffer = 0}, {.buffer = 1}, {.buffer = 2}}}}};
  Program program = {.reference = {executable, {{.buffer = 1, .tolerance = {.relative = 1e-6}}}}};
  executable.launches[0].kernel = kernel;
  program.executable = executable;

  TestCase& test = cases_.emplace_back();
  test.generation = {.id = "g-" + name,
                     .name = "g-" + name,
                     .target = target,
                     .fingerprint = "f-" + name,
                     .compiler = {"test", "1"},
                     .program = program,
                     .directory = name,
                     .binary_hash = "b-" + name};
  test.run = {.id = name,
              .name = name,
              .generation_id = test.generation.id,
              .device = {.id = "any", .name = "any", .target = target},
              .execution = {.max_samples = 9}};
  test.run.device.generic = true;
  AddFile(test, "parameter", {reinterpret_cast<const char*>(&parameter), sizeof parameter});
  for (const std::string& file : {executable.binary, executable.ptx}) {
    if (!file.empty()) AddFile(test, file, ReadFile(BuiltFile(file)).value());
  }
  return test;
}

TestCase& TestBundle::AddMatmul(const std::string& kernel, MatmulShape shape) {
  shape = {2, 24, 16, 40, shape.dtype, ElementType::kF32, shape.transpose_a, shape.transpose_b};
  TestCase& test = Add(absl::StrCat(kernel, "-", cases_.size()), kernel);
  ChangeBoth(test, [&](Executable& executable) {
    executable.buffers = {{"a", BufferRole::kInput, shape.dtype, {2, 24, 40}, -1, 1, ""},
                          {"c", BufferRole::kOutput, shape.out_dtype, {2, 24, 16}, -1, 1, ""},
                          {"b", BufferRole::kInput, shape.dtype, {2, 40, 16}, -1, 1, ""}};
    executable.launches[0].kernel = kernel;
    executable.launches[0].grid[0] = executable.buffers[1].ElementCount();
  });
  test.program().reference.checks[0].tolerance = {.of_rms = 1e-5};
  test.program().baseline = {.shape = shape, .a = 0, .b = 2, .c = 1};
  return test;
}

void TestBundle::AddFile(TestCase& test, const std::string& name, absl::string_view content) {
  GM_ASSERT_OK(WriteFileAtomically(folder_ / test.generation.directory / name, content));
  test.generation.files[name] = Sha256Hex(content);
}

void TestBundle::ChangeBoth(TestCase& test, const std::function<void(Executable&)>& change) {
  change(test.program().executable);
  change(test.program().reference.executable);
}

std::string TestBundle::Write() const {
  Manifest manifest;
  for (const TestCase& test : cases_) {
    manifest.generations.push_back(test.generation);
    manifest.runs.push_back(test.run);
  }
  EXPECT_EQ(WriteFileAtomically(folder_ / kManifestFileName, DumpJson(manifest, 1)),
            absl::OkStatus());
  return folder_.string();
}

std::vector<Record> TestBundle::Run(const RunSettings& settings) const {
  const absl::StatusOr<std::vector<Record>> records = RunBundleFolder(Write(), settings);
  EXPECT_EQ(records.status(), absl::OkStatus());
  return records.value_or(std::vector<Record>(cases_.size()));
}

absl::StatusOr<std::vector<Record>> RunBundleFolder(const std::filesystem::path& folder,
                                                    const RunSettings& settings) {
  GM_ASSIGN_OR_RETURN(const Bundle bundle, ReadBundle(folder));
  std::vector<Record> records;
  const auto keep = [&](const Record& record, bool) {
    if (record.kind == RecordKind::kRun) records.push_back(record);
    return absl::OkStatus();
  };
  GM_RETURN_IF_ERROR(RunBundle(bundle, settings, {keep}));
  return records;
}

std::vector<std::string> Outcomes(const std::vector<Record>& records) {
  std::vector<std::string> outcomes;
  for (const Record& record : records) {
    if (record.kind != RecordKind::kRun) continue;
    outcomes.push_back(absl::StrCat(record.name, ": ", RecordStatusName(record.status)));
  }
  return outcomes;
}

}  // namespace gridmark
