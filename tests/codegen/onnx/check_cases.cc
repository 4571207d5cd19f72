// Compiles ONNX models for the CPU, runs them on stored inputs, and compares with stored outputs.
//
//   check_onnx_cases FOLDER LEAST [TOLERANCE]
//
// FOLDER holds cases in the layout of ONNX's own tests: NAME/model.onnx, and input_I.pb and
// output_I.pb in NAME/test_data_set_0. Each case passes, is refused with an error, or is wrong. The
// program fails if any is wrong or fewer than LEAST pass. With a TOLERANCE, an element may also be
// off by that share of its tensor's largest. The variable TARGET names a GPU to emulate instead.
#include <cmath>
#include <iostream>
#include <thread>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "definitions/onnx_file.h"
#include "definitions/onnx_schema.h"
#include "runners/elements.h"
#include "support/forked_jobs.h"
#include "tests/codegen/harness.h"

namespace gridmark {
namespace {

namespace fs = std::filesystem;
using onnx::TensorProto;
using Tensors = std::vector<TensorProto>;

enum Verdict { kPassed = 0, kWrong = 1, kRefused = 2 };
constexpr int kSkipped = 77;

// Buffers have no unsigned types, so those are compared by their bits.
ElementType TypeOf(const TensorProto& tensor) {
  using enum ElementType;
  static const std::map<int, ElementType> kTypes = {
      {TensorProto::FLOAT16, kF16}, {TensorProto::BFLOAT16, kBF16}, {TensorProto::FLOAT, kF32},
      {TensorProto::DOUBLE, kF64},  {TensorProto::BOOL, kI1},       {TensorProto::INT8, kI8},
      {TensorProto::UINT8, kI8},    {TensorProto::INT16, kI16},     {TensorProto::UINT16, kI16},
      {TensorProto::INT32, kI32},   {TensorProto::UINT32, kI32},    {TensorProto::INT64, kI64},
      {TensorProto::UINT64, kI64}};
  return kTypes.at(tensor.data_type());
}

Array ValuesOf(const TensorProto& tensor) {
  const ElementType type = TypeOf(tensor);
  std::string bytes = tensor.raw_data();
  const auto append = [&](const auto& numbers) {
    for (const auto& x : numbers) bytes.append(reinterpret_cast<const char*>(&x), ByteWidth(type));
  };
  append(tensor.float_data());
  append(tensor.double_data());
  append(tensor.int32_data());
  append(tensor.int64_data());
  append(tensor.uint64_data());
  Array values(bytes.size() / ByteWidth(type));
  LoadElements(type, bytes.data(), absl::MakeSpan(values));
  return values;
}

// Before numpy had bfloat16, the tests stored it as uint16.
Tensors ReadTensors(const fs::path& dir, const char* prefix, const auto& declarations) {
  Tensors tensors;
  for (const onnx::ValueInfoProto& declared : declarations) {
    const auto bytes =
        ReadFile(dir / "test_data_set_0" / absl::StrCat(prefix, tensors.size(), ".pb"));
    if (!bytes.ok()) break;
    TensorProto& tensor = tensors.emplace_back();
    const bool is_tensor = !declared.has_type() || declared.type().has_tensor_type();
    if (!is_tensor || !tensor.ParseFromString(*bytes)) tensor.Clear();
    tensor.set_name(declared.name());
    if (declared.has_type()) tensor.set_data_type(declared.type().tensor_type().elem_type());
  }
  return tensors;
}

std::map<std::string, int64_t> DimsOf(const onnx::GraphProto& graph, const Tensors& inputs) {
  std::map<std::string, int64_t> dims;
  for (const onnx::ValueInfoProto& declared : graph.input()) {
    const auto input = std::ranges::find(inputs, declared.name(), &TensorProto::name);
    const auto& shape = declared.type().tensor_type().shape();
    for (int i = 0; input != inputs.end() && i < std::min(shape.dim_size(), input->dims_size());
         ++i) {
      if (shape.dim(i).has_dim_value()) continue;
      const std::string& symbol = shape.dim(i).dim_param();
      dims[symbol.empty() ? absl::StrCat(declared.name(), "_", i) : symbol] = input->dims(i);
    }
  }
  return dims;
}

std::string Target() {
  const char* target = std::getenv("TARGET");
  return target != nullptr ? target : "cpu";
}

// The tests give shapes, axes and the like as inputs. Those that the importer asks for become
// initializers, as they are in real models. If it asks for a computed one, all but the first do.
absl::StatusOr<CompiledModel> Compile(const fs::path& dir, onnx::ModelProto& model,
                                      Tensors& inputs) {
  const ScratchDir scratch;
  for (fs::path path = dir / "model.onnx";;) {
    const ModelFile file{
        .path = path, .dims = DimsOf(model.graph(), inputs), .random_weights = false};
    absl::StatusOr<CompiledModel> compiled = CompiledModel::Compile(
        Model{.source = file}, {.target = Target()}, /*dump_stages=*/Target() != "cpu");
    const std::string error = ErrorOf(compiled);
    if (!absl::StrContains(error, "must follow from shapes") || inputs.empty()) return compiled;
    auto input = std::ranges::find_if(inputs, [&](const TensorProto& tensor) {
      return absl::StrContains(error, "the values of '" + tensor.name() + "'");
    });
    if (input == inputs.end() && inputs.size() == 1) return compiled;
    if (input == inputs.end()) --input;
    *model.mutable_graph()->add_initializer() = *input;
    inputs.erase(input);
    path = scratch.Write("model.onnx", model.SerializeAsString());
  }
}

// Floats get the tolerance of ONNX's test runner, widened to two units for 16-bit types.
Verdict Compare(const TensorProto& expected, const Buffer& buffer, const Array& got,
                double share_of_largest) {
  const std::vector<int64_t> shape(expected.dims().begin(), expected.dims().end());
  if (buffer.type != TypeOf(expected) || buffer.shape != shape) {
    std::cout << expected.name() << " is " << ElementTypeName(buffer.type) << " "
              << testing::PrintToString(buffer.shape) << ", not " << testing::PrintToString(shape);
    return kWrong;
  }
  const Array want = ValuesOf(expected);
  double largest = 0;
  for (const double x : want) largest = std::isfinite(x) ? std::max(largest, std::abs(x)) : largest;
  const bool is_float = IsFloat(buffer.type);
  const double relative = is_float ? std::max(1e-3, 4 * UnitRoundoff(buffer.type)) : 0;
  const double absolute = is_float ? 1e-7 + share_of_largest * largest : 0;
  double worst = 0;
  for (size_t i = 0; i < want.size(); ++i) {
    if (got[i] == want[i] || (std::isnan(got[i]) && std::isnan(want[i]))) continue;
    const double error = std::abs(got[i] - want[i]);
    worst = std::max(worst, error);
    if (std::isfinite(error) && error <= absolute + relative * std::abs(want[i])) continue;
    std::cout << expected.name() << "[" << i << "] is " << got[i] << ", not " << want[i];
    return kWrong;
  }
  std::cout << (worst == 0 ? 0 : worst / largest) << " ";
  return kPassed;
}

absl::StatusOr<Verdict> Check(const fs::path& dir, double tolerance) {
  const std::string name = dir.filename();
  if (name.starts_with("test_resize_downsample_scales") && name.ends_with("align_corners")) {
    return BadInput("not comparable: ONNX 1.12 aligned the corners of the unrounded size");
  }
  // Their sums cancel to exact zeros, which f32 misses by a rounding of the largest term.
  if (name.starts_with("test_dft") || name.starts_with("test_stft")) tolerance += 1e-6;
  onnx::ModelProto model;
  GM_RETURN_IF_ERROR(ParseOnnx(dir, ReadFile(dir / "model.onnx").value_or(""), model));
  std::vector<onnx::ValueInfoProto> fed(model.graph().input().begin(), model.graph().input().end());
  for (const TensorProto& tensor : model.graph().initializer()) {
    std::erase_if(fed, [&](const auto& input) { return input.name() == tensor.name(); });
  }
  Tensors inputs = ReadTensors(dir, "input_", fed);
  Tensors expected = ReadTensors(dir, "output_", model.graph().output());
  GM_ASSIGN_OR_RETURN(const CompiledModel compiled, Compile(dir, model, inputs));
  for (const std::string& note : compiled.program().notes) {
    if (absl::StrContains(note, "random numbers")) return BadInput("not comparable: ", note);
  }
  const auto is_empty = [](const TensorProto& x) { return absl::c_linear_search(x.dims(), 0); };
  std::erase_if(inputs, is_empty);
  std::erase_if(expected, is_empty);
  std::vector<Array> values;
  for (const TensorProto& input : inputs) {
    // Some tests of CastLike store fewer elements than they declare for the input that gives the
    // type.
    values.push_back(ValuesOf(input));
    values.back().resize(compiled.program().executable.buffers[values.size() - 1].ElementCount());
  }
  const std::vector<Array> outputs = compiled.Run(values).value();
  std::vector<Buffer> buffers = compiled.program().executable.buffers;
  std::erase_if(buffers, [](const Buffer& buffer) { return buffer.role != BufferRole::kOutput; });
  if (expected.empty() || buffers.size() != expected.size()) return kWrong;
  std::cout << "largest error, as a share of the largest value: ";
  for (size_t i = 0; i < expected.size(); ++i) {
    if (Compare(expected[i], buffers[i], outputs[i], tolerance) == kWrong) return kWrong;
  }
  return kPassed;
}

int CheckAll(const fs::path& folder, int least, double tolerance) {
  if (!fs::is_directory(folder)) return kSkipped;
  std::vector<fs::path> cases(fs::directory_iterator(folder), {});
  std::ranges::sort(cases);
  std::map<Verdict, int> counts;
  const auto run = [&](size_t job) {
    const absl::StatusOr<Verdict> verdict = Check(cases[job], tolerance);
    std::cout << verdict.status().message() << std::flush;
    return verdict.value_or(kRefused);
  };
  const auto finish = [&](size_t job, const JobOutcome& outcome) {
    const bool ended = outcome.signal == 0 && !outcome.timed_out && outcome.exit_code <= kRefused;
    const Verdict verdict = ended ? static_cast<Verdict>(outcome.exit_code) : kWrong;
    ++counts[verdict];
    std::cout << std::array{"passed  ", "WRONG   ", "refused "}[verdict]
              << cases[job].filename().string() << ": " << (ended ? "" : "crashed or timed out ")
              << outcome.output << "\n"
              << std::flush;
    return absl::OkStatus();
  };
  const absl::Status status =
      RunForkedJobs({.count = cases.size(),
                     .parallelism = static_cast<int>(std::thread::hardware_concurrency()),
                     .timeout = std::chrono::hours(1),
                     .run = run,
                     .finish = finish});
  std::cout << counts[kPassed] << " of " << cases.size() << " passed, " << counts[kRefused]
            << " refused, " << counts[kWrong] << " wrong " << status.message() << "\n";
  return status.ok() && counts[kWrong] == 0 && counts[kPassed] >= least ? 0 : 1;
}

}  // namespace
}  // namespace gridmark

int main(int argc, char** argv) {
  int least = 0;
  double tolerance = 0;
  if (argc < 3 || !absl::SimpleAtoi(argv[2], &least) ||
      (argc > 3 && !absl::SimpleAtod(argv[3], &tolerance))) {
    std::cerr << "usage: check_onnx_cases FOLDER LEAST [TOLERANCE]\n";
    return 2;
  }
  return gridmark::CheckAll(argv[1], least, tolerance);
}
