#include "tests/codegen/harness.h"

#include <dlfcn.h>

#include <cmath>
#include <cstring>
#include <deque>
#include <numeric>

#include "definitions/target_table.h"
#include "runners/elements.h"

namespace gridmark {
namespace {

using emulator::Bytes;

// Aligned, and full of NaNs or -1.
class Memory {
 public:
  explicit Memory(size_t size) : pages_(size / sizeof(Page) + 1), size_(size) {
    std::memset(pages_.data(), 0xFF, pages_.size() * sizeof(Page));
  }
  Bytes bytes() { return {pages_.front().data, size_}; }

 private:
  struct alignas(256) Page {
    char data[256];
  };
  std::vector<Page> pages_;
  size_t size_;
};

absl::StatusOr<emulator::CpuKernels> LoadLibrary(const std::filesystem::path& library) {
  void* opened = dlopen(library.c_str(), RTLD_NOW);
  if (opened == nullptr) return absl::InternalError(dlerror());
  return [handle = std::shared_ptr<void>(opened, dlclose)](const std::string& name) {
    return reinterpret_cast<CpuKernel>(dlsym(handle.get(), name.c_str()));
  };
}

absl::Status RunNatively(const absl::StatusOr<emulator::CpuKernels>& kernels,
                         const std::vector<Launch>& launches, const std::vector<Bytes>& buffers) {
  GM_RETURN_IF_ERROR(kernels.status());
  for (const Launch& launch : launches) {
    const CpuKernel kernel = (*kernels)(launch.kernel);
    std::vector<void*> pointers;
    pointers.reserve(launch.arguments.size());
    for (const KernelArgument& argument : launch.arguments)
      pointers.push_back(buffers[argument.buffer].data());
    Memory scratch(launch.shared_bytes);
    for (int64_t block = launch.grid[0]; block-- > 0;)
      kernel(pointers.data(), block, scratch.bytes().data());
  }
  return absl::OkStatus();
}

}  // namespace

Model MatmulModel(const MatmulShape& shape) { return {.name = "matmul", .source = shape}; }

GenerationConfig MakeGeneration(const std::string& name, Model model, CompileConfig config) {
  return {.id = name + "-id",
          .name = name,
          .model = std::make_shared<Model>(std::move(model)),
          .compile = std::make_shared<CompileConfig>(std::move(config))};
}

Array SmallIntegers(int64_t count, std::mt19937& random, int limit) {
  Array values(count);
  for (double& value : values) value = static_cast<int>(random() % (2 * limit + 1)) - limit;
  return values;
}

Array ExactMatmul(const MatmulShape& shape, const Array& a, const Array& b) {
  const auto [batch, m, n, k, dtype, out_dtype, transpose_a, transpose_b, unused] = shape;
  Array c(batch * m * n);
  for (int64_t at = 0; at < batch * m * n; ++at) {
    const int64_t item = at / (m * n);
    const double* row = &a[item * m * k + at / n % m * (transpose_a ? 1 : k)];
    const double* col = &b[item * n * k + at % n * (transpose_b ? k : 1)];
    double sum = 0;
    for (int64_t i = 0; i < k; ++i)
      sum += row[i * (transpose_a ? m : 1)] * col[i * (transpose_b ? 1 : n)];
    c[at] = RoundToElement(out_dtype, sum);
  }
  return c;
}

Array ExactConvolution(const ConvShape& s, const Array& image, const Array& filter) {
  const bool nhwc = s.layout == ConvLayout::kNhwc;
  const int64_t height = (s.h + 2 * s.pad_h - s.dilation_h * (s.r - 1) - 1) / s.stride_h + 1;
  const int64_t width = (s.w + 2 * s.pad_w - s.dilation_w * (s.s - 1) - 1) / s.stride_w + 1;
  const int64_t depth = s.c / s.groups;
  Array result(s.n * s.k * height * width);
  for (int64_t at = 0; at < std::ssize(result); ++at) {
    const int64_t n = at / (s.k * height * width), k = at / (height * width) % s.k,
                  pixel = at % (height * width);
    double& sum = result[nhwc ? (n * height * width + pixel) * s.k + k : at];
    for (int64_t tap = 0; tap < depth * s.r * s.s; ++tap) {
      const int64_t i = tap / (s.r * s.s), c = k / (s.k / s.groups) * depth + i;
      const int64_t y = pixel / width * s.stride_h + tap / s.s % s.r * s.dilation_h - s.pad_h;
      const int64_t x = pixel % width * s.stride_w + tap % s.s * s.dilation_w - s.pad_w;
      if (y < 0 || y >= s.h || x < 0 || x >= s.w) continue;
      sum +=
          image[nhwc ? ((n * s.h + y) * s.w + x) * s.c + c : ((n * s.c + c) * s.h + y) * s.w + x] *
          filter[nhwc ? (tap % (s.r * s.s) * depth + i) * s.k + k : k * depth * s.r * s.s + tap];
    }
  }
  return result;
}

Array ExactSoftmax(Array rows, int64_t cols) {
  for (int64_t first = 0; first < std::ssize(rows); first += cols) {
    const std::span<double> row = std::span(rows).subspan(first, cols);
    const double largest = std::ranges::max(row);
    for (double& x : row) x = std::exp(x - largest);
    const double sum = std::accumulate(row.begin(), row.end(), 0.0);
    for (double& x : row) x /= sum;
  }
  return rows;
}

Array ExactAttention(const AttentionShape& s, const Array& q, const Array& k, const Array& v) {
  Array result(s.batch * s.heads_q * s.seq_q * s.head_dim_v);
  for (int64_t row = 0; row < s.batch * s.heads_q * s.seq_q; ++row) {
    const int64_t first_key = row / s.seq_q / (s.heads_q / s.heads_kv) * s.seq_kv;
    Array weights(s.causal ? std::min(row % s.seq_q + 1, s.seq_kv) : s.seq_kv);
    for (size_t j = 0; j < weights.size(); ++j) {
      const auto query = q.begin() + row * s.head_dim_qk;
      weights[j] = std::inner_product(query, query + s.head_dim_qk,
                                      k.begin() + (first_key + j) * s.head_dim_qk, 0.0) /
                   std::sqrt(s.head_dim_qk);
    }
    weights = ExactSoftmax(weights, std::ssize(weights));
    for (size_t i = 0; i < weights.size() * s.head_dim_v; ++i) {
      result[row * s.head_dim_v + i % s.head_dim_v] +=
          weights[i / s.head_dim_v] * v[first_key * s.head_dim_v + i];
    }
  }
  return result;
}

CompiledModel::CompiledModel(Compilation compilation, absl::string_view target)
    : compilation_(std::move(compilation)), lanes_(FindTarget(target)->gpu.lanes) {}

absl::StatusOr<CompiledModel> CompiledModel::Compile(const Model& model,
                                                     const CompileConfig& config,
                                                     bool dump_stages) {
  CompiledModel compiled;
  const std::unique_ptr<Compiler> compiler = CreateCompiler(config);
  GM_ASSIGN_OR_RETURN(compiled.compilation_,
                      compiler->Compile(MakeGeneration("test", model, config),
                                        dump_stages ? compiled.dir_.path() : ""));
  compiled.lanes_ = FindTarget(config.target)->gpu.lanes;
  return compiled;
}

absl::StatusOr<CompiledModel> CompiledModel::Compile(const std::string& mlir,
                                                     const CompileConfig& config) {
  const ScratchDir dir;
  return Compile(Model{.source = ModelFile{.path = dir.Write("model.mlir", mlir)}}, config);
}

std::string CompiledModel::Stage(const std::string& suffix, const std::string& folder) const {
  for (const auto& entry : std::filesystem::directory_iterator(dir_.path() / folder)) {
    if (entry.path().string().ends_with(suffix)) return ReadFile(entry).value();
  }
  return "";
}

std::string CompiledModel::IrOf(const Executable& executable, const std::string& folder) const {
  if (executable.binary.ends_with(".ll")) return file(executable.binary);
  return program().cpu_level.empty() ? Stage("-kernels.ll", folder) : "";
}

absl::StatusOr<std::vector<Array>> CompiledModel::Run(
    const std::vector<Array>& inputs, const emulator::Conditions& conditions) const {
  return RunEdited(IrOf(program().executable), inputs, conditions);
}

absl::StatusOr<std::vector<Array>> CompiledModel::RunReference(
    const std::vector<Array>& inputs) const {
  const Executable& executable = program().reference.executable;
  return Execute(executable, IrOf(executable, "reference"), inputs, {});
}

absl::StatusOr<std::vector<Array>> CompiledModel::RunEdited(
    const std::string& llvm_ir, const std::vector<Array>& inputs,
    const emulator::Conditions& conditions) const {
  return Execute(program().executable, llvm_ir, inputs, conditions);
}

absl::StatusOr<std::vector<Array>> CompiledModel::Execute(
    const Executable& executable, const std::string& llvm_ir, const std::vector<Array>& inputs,
    const emulator::Conditions& conditions) const {
  using enum BufferRole;
  std::deque<Memory> memory;
  std::vector<Bytes> buffers;
  size_t next = 0;
  for (const Buffer& buffer : executable.buffers) {
    const Bytes bytes = buffers.emplace_back(memory.emplace_back(buffer.ByteSize()).bytes());
    if (buffer.role == kConstant) {
      const std::string& content = file(buffer.file);
      for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = content[i % content.size()];
    } else if (buffer.role == kNoise) {
      std::ranges::fill(bytes, 0);
    } else if (buffer.role != kOutput && buffer.role != kScratch) {
      if (next == inputs.size() || std::ssize(inputs[next]) != buffer.ElementCount()) {
        return BadInput("no values of the right size for ", buffer.name);
      }
      StoreElements(buffer.type, inputs[next++], bytes.data());
    }
  }
  const auto load = [&] {
    return llvm_ir.empty() ? LoadLibrary(dir_.Write(executable.binary, file(executable.binary)))
                           : emulator::LoadCpuKernels(llvm_ir, executable.launches);
  };
  GM_RETURN_IF_ERROR(program().cpu_level.empty()
                         ? emulator::Emulate(llvm_ir, lanes_, executable, buffers, conditions)
                         : RunNatively(load(), executable.launches, buffers));
  std::vector<Array> outputs;
  for (size_t i = 0; i < buffers.size(); ++i) {
    const Buffer& buffer = executable.buffers[i];
    if (buffer.role != kOutput && buffer.role != kInOut) continue;
    LoadElements(buffer.type, buffers[i].data(),
                 absl::MakeSpan(outputs.emplace_back(buffer.ElementCount())));
  }
  return outputs;
}

CompiledModel CompileShape(const ModelSource& shape, const std::string& target,
                           const CompileOptions& options) {
  return CompiledModel::Compile(Model{.source = shape}, {.target = target, .options = options})
      .value();
}

void ExpectOutputs(const CompiledModel& model, const Arrays& inputs, const Arrays& expected) {
  EXPECT_EQ(model.Run(inputs).value(), expected);
  EXPECT_EQ(model.RunReference(inputs).value(), expected);
}

}  // namespace gridmark
