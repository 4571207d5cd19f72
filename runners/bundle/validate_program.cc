#include "runners/bundle/validate_program.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace gridmark {
namespace {

// Far beyond any device, and low enough that sums of sizes cannot overflow.
constexpr int64_t kMaxBufferBytes = int64_t{1} << 50;
constexpr size_t kMaxBuffers = 1 << 14;
constexpr size_t kMaxStresses = 64;
constexpr int kMaxParameterBytes = 32 << 10;  // CUDA passes no more to a kernel.
constexpr int64_t kMaxLaunchesPerSample = 1 << 20;
constexpr int64_t kMaxInt = std::numeric_limits<int32_t>::max();

template <typename Range>
bool ProductIsAtMost(const Range& factors, int64_t limit) {
  double product = 1;
  for (const auto factor : factors) product *= std::max<double>(factor, 1);
  return product <= static_cast<double>(limit);
}

template <typename Range>
bool AllWithin(const Range& values, int64_t low, int64_t high) {
  return std::ranges::all_of(values, [&](int64_t value) { return low <= value && value <= high; });
}

absl::StatusOr<const Buffer*> BufferAt(const Executable& executable, int index) {
  if (index >= 0 && index < std::ssize(executable.buffers)) return &executable.buffers[index];
  return BadInput("there is no buffer ", index);
}

absl::Status ValidateBuffer(const Buffer& buffer) {
  if (!AllWithin(buffer.shape, 0, kMaxBufferBytes) ||
      !ProductIsAtMost(buffer.shape, kMaxBufferBytes / ByteWidth(buffer.type))) {
    return BadInput("its shape is negative or too large");
  }
  if (!(buffer.min <= buffer.max)) return BadInput("min is above max");
  if (buffer.role == BufferRole::kConstant && buffer.file.empty())
    return BadInput("it has no file");
  if (buffer.role == BufferRole::kSample &&
      (buffer.type != ElementType::kI32 || buffer.min < 0 || buffer.max > kMaxInt ||
       buffer.ElementCount() < 1 ||
       static_cast<double>(buffer.ElementCount()) >
           std::floor(buffer.max) - std::floor(buffer.min) + 1)) {
    return BadInput("a sample is one or more distinct i32 positions within its range");
  }
  if (buffer.role == BufferRole::kNoise &&
      (buffer.type != ElementType::kI32 || buffer.ElementCount() > kMaxLaunchesPerSample)) {
    return BadInput("noise takes at most ", kMaxLaunchesPerSample, " seeds of i32");
  }
  if (buffer.is_unsigned && IsFloat(buffer.type)) return BadInput("a float cannot be unsigned");
  return absl::OkStatus();
}

absl::Status ValidateCopy(const Buffer& buffer, const Executable& executable) {
  if (!buffer.copy_of) return absl::OkStatus();
  GM_ASSIGN_OR_RETURN(const Buffer* source, BufferAt(executable, *buffer.copy_of));
  GM_RETURN_IF_ERROR(ValidateBuffer(*source));
  if ((buffer.role == BufferRole::kOutput || buffer.role == BufferRole::kScratch) &&
      (source->role == BufferRole::kInput || source->role == BufferRole::kConstant) &&
      source->ByteSize() == buffer.ByteSize()) {
    return absl::OkStatus();
  }
  return BadInput("'", buffer.name, "' cannot start as a copy of '", source->name, "'");
}

bool IsWellFormed(const TensorMap& map) {
  const size_t rank = map.dims.size();
  if (rank != map.byte_strides.size() + 1 ||
      std::ranges::count(std::array{0, 32, 64, 128}, map.swizzle_bytes) == 0)
    return false;
  if (!map.im2col) return map.box.size() == rank;
  return map.box.size() == 2 && map.im2col->element_strides.size() == rank &&
         map.im2col->lower_corner.size() + 2 == rank && map.im2col->upper_corner.size() + 2 == rank;
}

absl::Status ValidateLaunch(const Launch& launch, const Executable& executable, Backend backend) {
  const int64_t longest_side = backend == Backend::kCpu ? kMaxBufferBytes : kMaxInt;
  if (!AllWithin(launch.grid, 1, longest_side) || !ProductIsAtMost(launch.grid, kMaxBufferBytes) ||
      !AllWithin(launch.block, 1, kMaxInt) || launch.shared_bytes < 0 || launch.cluster < 1 ||
      launch.shared_bytes > kMaxInt) {
    return BadInput("its grid, block or shared memory is out of range");
  }
  for (const KernelArgument& argument : launch.arguments) {
    if (argument.scalar &&
        std::ranges::count(std::array{1, 2, 4, 8}, argument.scalar->bytes) == 0) {
      return BadInput("a scalar has 1, 2, 4 or 8 bytes");
    }
    if (const std::optional<int> offset = argument.member_offset;
        offset && (*offset < 0 || *offset > kMaxParameterBytes || argument.tensor_map))
      return BadInput("a member of a struct is out of range, or is a tensor map");
    GM_ASSIGN_OR_RETURN(const Buffer* buffer, BufferAt(executable, argument.buffer));
    if (argument.byte_offset < 0 || argument.byte_offset > buffer->ByteSize()) {
      return BadInput("offset ", argument.byte_offset, " is outside '", buffer->name, "'");
    }
    if (!argument.tensor_map) continue;
    if (backend != Backend::kCuda) return BadInput("only NVIDIA GPUs have tensor maps");
    if (!IsWellFormed(*argument.tensor_map)) {
      return BadInput("the tensor map of '", buffer->name, "' is malformed");
    }
  }
  return absl::OkStatus();
}

absl::Status ValidateIreeValues(const IreeModule& module, const Executable& executable) {
  for (const auto* values : {&module.arguments, &module.results, &module.parameters}) {
    for (const IreeValue& value : *values) {
      if (!value.buffer && values != &module.parameters) continue;
      GM_ASSIGN_OR_RETURN(const Buffer* buffer, BufferAt(executable, value.buffer.value_or(-1)));
      if (value.is_scalar && buffer->ElementCount() != 1)
        return BadInput("'", buffer->name, "' is not one number");
    }
  }
  return absl::OkStatus();
}

absl::Status ValidateExecutable(const Executable& executable, Backend backend) {
  if (executable.buffers.size() > kMaxBuffers) {
    return BadInput("it has more than ", kMaxBuffers, " buffers");
  }
  for (const Buffer& buffer : executable.buffers) {
    GM_RETURN_IF_ERROR(WithContext("buffer '" + buffer.name + "'", ValidateBuffer(buffer)));
    GM_RETURN_IF_ERROR(ValidateCopy(buffer, executable));
  }
  if (executable.iree) GM_RETURN_IF_ERROR(ValidateIreeValues(*executable.iree, executable));
  for (const Launch& launch : executable.launches) {
    GM_RETURN_IF_ERROR(WithContext("launch of '" + launch.kernel + "'",
                                   ValidateLaunch(launch, executable, backend)));
  }
  return absl::OkStatus();
}

std::vector<const Buffer*> SampleBuffers(const Executable& executable) {
  std::vector<const Buffer*> samples;
  for (const Buffer& buffer : executable.buffers) {
    if (buffer.role == BufferRole::kSample) samples.push_back(&buffer);
  }
  return samples;
}

absl::Status ValidateCheck(const OutputCheck& check, const Executable& reference) {
  GM_ASSIGN_OR_RETURN(const Buffer* buffer, BufferAt(reference, check.buffer));
  if (!IsInterface(*buffer) || buffer->role == BufferRole::kInput) {
    return BadInput("'", buffer->name, "' is checked but is no output");
  }
  const Tolerance& tolerance = check.tolerance;
  if (std::min({tolerance.relative, tolerance.of_rms, tolerance.absolute, tolerance.norm}) < 0) {
    return BadInput("the tolerance of '", buffer->name, "' is negative");
  }
  if (const auto dim = check.sampled_dim) {
    const std::vector<const Buffer*> samples = SampleBuffers(reference);
    if (samples.empty() || *dim < 0 || *dim >= std::ssize(buffer->shape) ||
        samples[0]->max >= static_cast<double>(buffer->shape[*dim])) {
      return BadInput("the sample does not fit dimension ", *dim, " of '", buffer->name, "'");
    }
  }
  return absl::OkStatus();
}

absl::Status ValidateStress(const Stress& stress, const Executable& executable) {
  for (const StressedInput& input : stress.inputs) {
    GM_ASSIGN_OR_RETURN(const Buffer* buffer, BufferAt(executable, input.buffer));
    if (!IsInterface(*buffer) || buffer->role == BufferRole::kOutput || input.min > input.max) {
      return BadInput("a stress cannot give '", buffer->name, "' that range");
    }
  }
  return absl::OkStatus();
}

absl::Status ValidateReference(const Program& program, Backend backend) {
  const Reference& reference = program.reference;
  GM_RETURN_IF_ERROR(ValidateExecutable(reference.executable, backend));
  if (SampleBuffers(reference.executable).size() > 1) return BadInput("it has two samples");
  const std::vector<Buffer>& ours = program.executable.buffers;
  const std::vector<Buffer>& theirs = reference.executable.buffers;
  const Buffer none;
  for (size_t i = 0; i < std::max(ours.size(), theirs.size()); ++i) {
    const Buffer& a = i < ours.size() ? ours[i] : none;
    const Buffer& b = i < theirs.size() ? theirs[i] : none;
    if (!IsInterface(a) && !IsInterface(b)) continue;
    if (a.role != b.role || a.type != b.type || a.shape != b.shape) {
      return BadInput("its buffer ", i, " differs from the program's");
    }
    if (a.role != BufferRole::kInput &&
        std::ranges::count(reference.checks, static_cast<int>(i), &OutputCheck::buffer) == 0) {
      return BadInput("it does not check '", a.name, "'");
    }
  }
  if (reference.stresses.size() > kMaxStresses) return BadInput("it has too many stresses");
  for (const Stress& stress : reference.stresses) {
    GM_RETURN_IF_ERROR(ValidateStress(stress, program.executable));
  }
  // An IREE function may return nothing, and is then only timed.
  if (reference.checks.empty() && reference.kind != ReferenceKind::kNone)
    return BadInput("it checks nothing");
  for (const OutputCheck& check : reference.checks) {
    GM_RETURN_IF_ERROR(ValidateCheck(check, reference.executable));
  }
  return absl::OkStatus();
}

absl::Status ValidateBaseline(const MatmulBaseline& baseline, const Executable& executable) {
  const MatmulShape& shape = baseline.shape;
  const auto fits = [&](int index, BufferRole role, ElementType type, int64_t rows,
                        int64_t columns) -> absl::Status {
    GM_ASSIGN_OR_RETURN(const Buffer* buffer, BufferAt(executable, index));
    const std::array sizes = {shape.batch, rows, columns};
    if ((buffer->role == role || buffer->role == BufferRole::kInOut) && buffer->type == type &&
        AllWithin(sizes, 0, kMaxBufferBytes) && ProductIsAtMost(sizes, kMaxBufferBytes) &&
        buffer->ElementCount() == shape.batch * rows * columns) {
      return absl::OkStatus();
    }
    return BadInput("'", buffer->name, "' does not fit its shape");
  };
  GM_RETURN_IF_ERROR(fits(baseline.a, BufferRole::kInput, shape.dtype, shape.m, shape.k));
  GM_RETURN_IF_ERROR(fits(baseline.b, BufferRole::kInput, shape.dtype, shape.k, shape.n));
  GM_RETURN_IF_ERROR(fits(baseline.c, BufferRole::kOutput, shape.out_dtype, shape.m, shape.n));
  if (baseline.bias.has_value() != shape.bias_gelu) return BadInput("a bias goes with bias_gelu");
  if (baseline.bias) {
    GM_RETURN_IF_ERROR(fits(*baseline.bias, BufferRole::kInput, shape.out_dtype, 1, shape.n));
  }
  if (!baseline.addend) return absl::OkStatus();
  return fits(*baseline.addend, BufferRole::kInput, shape.out_dtype, shape.m, shape.n);
}

}  // namespace

absl::Status ValidateProgram(const Program& program, Backend backend) {
  const Executable& executable = program.executable;
  GM_RETURN_IF_ERROR(ValidateExecutable(executable, backend));
  if (!SampleBuffers(executable).empty()) return BadInput("only a reference may have a sample");
  if (program.repeat_count < 1 ||
      program.repeat_count * std::ssize(executable.launches) > kMaxLaunchesPerSample) {
    return BadInput("repeat_count must give between 1 and ", kMaxLaunchesPerSample, " launches");
  }
  GM_RETURN_IF_ERROR(WithContext("reference", ValidateReference(program, backend)));
  for (const Program& dispatch : program.dispatches) {
    if (!dispatch.dispatches.empty() || dispatch.executable.launches.empty()) {
      return BadInput("a dispatch has launches, and no dispatches of its own");
    }
    GM_RETURN_IF_ERROR(WithContext("dispatch", ValidateProgram(dispatch, backend)));
  }
  if (!program.baseline) return absl::OkStatus();
  return WithContext("baseline", ValidateBaseline(*program.baseline, executable));
}

}  // namespace gridmark
