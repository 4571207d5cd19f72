// A compiled model as the runner sees it: buffers, the launches that work on them, and how to
// check the result. Paths are relative to the generation's folder in the bundle.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "definitions/compile_config.h"
#include "definitions/element_type.h"
#include "definitions/json_fwd.h"
#include "definitions/model.h"

namespace gridmark {

enum class BufferRole {
  kInput,     // Filled from the seed, within [min, max].
  kOutput,    // Every element is written.
  kInOut,     // Filled like an input, and restored between samples.
  kScratch,   // Its content before the first launch is undefined.
  kConstant,  // Filled from `file`.
  kSample,    // Distinct i32 values from the seed, ascending, within [min, max]. See Reference.
  kNoise,     // An i32 for each launch of a reference: all 0, or the seeds of a noisy run.
};
GM_DECLARE_JSON(BufferRole);

// A dense row-major array in device memory, aligned to at least 256 bytes.
struct Buffer {
  std::string name;
  BufferRole role = BufferRole::kScratch;
  ElementType type = ElementType::kF32;
  std::vector<int64_t> shape;
  // The range of valid values, both ends included.
  double min = 0;
  double max = 0;
  // Raw little-endian elements, repeated if the buffer is longer. An input or in-out buffer that
  // has one takes nothing from the seed.
  std::string file;
  // The input or constant that an output or scratch buffer is a copy of when a sample starts.
  std::optional<int> copy_of = std::nullopt;
  // The model reads or writes these integers as unsigned. `min` and `max` are then unsigned too.
  bool is_unsigned = false;

  int64_t ElementCount() const;
  int64_t ByteSize() const { return ElementCount() * ByteWidth(type); }
};
GM_DECLARE_JSON(Buffer);

// Whether it is an input, output or in-out buffer: one of the model's arguments and results.
bool IsInterface(const Buffer& buffer);

// What cuTensorMapEncodeIm2col takes besides: the corners for each dimension of an image, and the
// element strides for all dimensions.
struct Im2col {
  std::vector<int> lower_corner;
  std::vector<int> upper_corner;
  std::vector<int> element_strides;
};
GM_DECLARE_JSON(Im2col);

// The arguments of cuTensorMapEncodeTiled, innermost dimension first. Element strides are 1, there
// is no interleaving, and elements out of bounds read as zero.
struct TensorMap {
  std::vector<int64_t> dims;
  std::vector<int64_t> byte_strides;  // Of all dimensions but the first.
  std::vector<int> box;
  int swizzle_bytes = 0;  // 0, 32, 64 or 128.
  bool tf32 = false;      // An f32 buffer is described as TFLOAT32, which rounds on loading.
  // With it, `box` is the channels and the pixels of one load.
  std::optional<Im2col> im2col = std::nullopt;
  std::optional<ElementType> type = std::nullopt;  // If it is not the buffer's.
};
GM_DECLARE_JSON(TensorMap);

// A number that a kernel takes by value: the low `bytes` of `bits`.
struct Scalar {
  int bytes = 4;  // 1, 2, 4 or 8.
  int64_t bits = 0;
};
GM_DECLARE_JSON(Scalar);

// A pointer to `byte_offset` in a buffer, or a 128-byte tensor map of that address, by value. With
// `scalar`, the other fields mean nothing; a CPU kernel gets its bits in place of a pointer.
struct KernelArgument {
  int buffer = 0;
  int64_t byte_offset = 0;
  std::optional<TensorMap> tensor_map;
  std::optional<Scalar> scalar = std::nullopt;
  // Set for a member of a struct that is passed by value: its offset in bytes. Each 0 starts one.
  std::optional<int> member_offset = std::nullopt;
};
GM_DECLARE_JSON(KernelArgument);

// A CPU kernel is called once for each `block` below the product of the grid, from any thread.
// `scratch` is the calling thread's own `shared_bytes`, aligned to 64.
using CpuKernel = void (*)(void* const* arguments, int64_t block, void* scratch);

struct Launch {
  std::string kernel;
  std::array<int64_t, 3> grid = {1, 1, 1};
  std::array<int, 3> block = {1, 1, 1};
  int64_t shared_bytes = 0;  // Dynamic shared memory.
  // The blocks loop over the work, so grid[0] is lowered to the device's multiprocessor count.
  bool persistent = false;
  std::vector<KernelArgument> arguments;
  // If set, they hold the kernel in place of the executable's files.
  std::string binary = {};
  std::string ptx = {};
  // It only prepares weights, so it runs once, before the others, and is not timed.
  bool setup = false;
  int cluster = 1;  // As the kernel itself declares. A persistent grid stays a multiple of it.
  // The model's operations that were fused into it, each as "node (Operator)" or "line (op)".
  std::vector<std::string> sources = {};
  // It may start before the launch before it has ended, as the kernel itself waits for that one.
  // This is CUDA's programmatic dependent launch. A runner may also launch it as any other.
  bool starts_early = false;
};
GM_DECLARE_JSON(Launch);

// An argument, a result or a named parameter of an IREE module.
struct IreeValue {
  std::optional<int> buffer;  // Absent for a result that is not read.
  // As IREE's tools spell it: "4x8xui8", or "i32" for a tensor without dimensions.
  std::string type;
  bool is_scalar = false;  // It is a plain number, and no tensor.
  std::string scope;       // This and the next name a parameter.
  std::string key;
};
GM_DECLARE_JSON(IreeValue);

// What IREE's own tools need to run a module. Without `arguments` and `results`, the function takes
// the input buffers in order, and returns the output buffers.
struct IreeModule {
  std::string function;
  std::string checked;  // The module without repeated dispatches, which is the one to verify.
  std::string tools;    // The compiler's folder on the compiling host, where its runtime may be.
  std::vector<IreeValue> arguments = {};
  std::vector<IreeValue> results = {};
  std::vector<ParameterFile> parameter_files = {};
  std::vector<IreeValue> parameters = {};  // Those that no file has, which input buffers hold.
  // Modules that run single dispatches, for a runtime that cannot time them within the whole.
  std::vector<std::string> dispatch_modules = {};
};
GM_DECLARE_JSON(IreeModule);

// One binary and the launches that run it, in order.
struct Executable {
  std::string binary;  // A .cubin, .hsaco or .so.
  std::string ptx;     // NVIDIA only: what a newer GPU loads in place of the cubin.
  std::vector<Buffer> buffers;
  std::vector<Launch> launches;
  // With it, `binary` is a .vmfb and there are no launches.
  std::optional<IreeModule> iree = std::nullopt;
};
GM_DECLARE_JSON(Executable);

// An element passes if |actual - expected| <= relative * |expected| + of_rms * RMS + absolute,
// where RMS is the root mean square of the buffer's expected values. All zero means equality.
// Where the reference has noisy runs, what those show is allowed as well.
struct Tolerance {
  double relative = 0;
  double of_rms = 0;
  double absolute = 0;
  // If not zero, the L2 norm of all errors must also be within this share of the expected values'.
  double norm = 0;
};
GM_DECLARE_JSON(Tolerance);

struct OutputCheck {
  int buffer = 0;  // An output or in-out buffer, at the same index in both executables.
  Tolerance tolerance;
  // If set, the reference computes only those positions along this dimension of the buffer that
  // its kSample buffer lists.
  std::optional<int> sampled_dim;
  // Its values come from rounding or ranking inexact ones. So an element is either right or a whole
  // step off, and what noise does to one element says nothing about its neighbours.
  bool stepped = false;
  // The reference may leave elements unwritten. The program must then leave the same ones.
  bool partial = false;
};
GM_DECLARE_JSON(OutputCheck);

// What a check holds against the reference.
enum class Strictness {
  kFull,    // Each element, each row, and the norm of all errors.
  kNorm,    // Only that norm, and that values are finite where the reference's are.
  kFinite,  // Only the latter.
};
GM_DECLARE_JSON(Strictness);

// An input with another range than its own.
struct StressedInput {
  int buffer = 0;
  double min = 0;
  double max = 0;
  bool whole = false;  // Its values are rounded to whole numbers.
};
GM_DECLARE_JSON(StressedInput);

// One more check, on inputs that bring out a kind of fault.
struct Stress {
  std::string name;  // Completes "with ...", as "softmax scores that are all far below zero".
  std::vector<StressedInput> inputs;
  Strictness strictness = Strictness::kFull;
};
GM_DECLARE_JSON(Stress);

// What a program's outputs are held against.
enum class ReferenceKind {
  kOwn,       // Gridmark's plain lowering of the model.
  kDeclared,  // The kernel or the model that a launch table names.
  kNone,      // Nothing. The executable is the program's own, which shows only that it repeats.
  kBase,      // What a paired run puts in place of kNone: the base build's program.
};
GM_DECLARE_JSON(ReferenceKind);

// The same model, lowered plainly. Its input, output and in-out buffers come first and are equal to
// the program's, index by index; the others are its own. It has at most one kSample buffer.
//
// With a kNoise buffer it can also make noisy runs, in which each inexact result is off by a little
// more than rounding could make it. They show how far right programs are apart on these inputs.
// The lowest bit of a seed is the sign of the noise.
struct Reference {
  Executable executable;
  std::vector<OutputCheck> checks;
  std::vector<Stress> stresses = {};
  ReferenceKind kind = ReferenceKind::kOwn;
};
GM_DECLARE_JSON(Reference);

// Present if the whole model is one dense matmul, which a vendor library can then be timed on.
struct MatmulBaseline {
  MatmulShape shape;
  Math math = Math::kExact;
  int a = 0;  // Indices of buffers.
  int b = 0;
  int c = 0;
  std::optional<int> addend;  // The product is added to this buffer's values. It may be `c`.
  std::optional<int> bias = std::nullopt;  // With shape.bias_gelu.
};
GM_DECLARE_JSON(MatmulBaseline);

struct Program {
  Executable executable;
  Reference reference;
  int repeat_count = 1;  // One sample runs all launches this many times.
  // The instruction sets that a CPU binary needs, such as "x86-64-v3". Empty for GPUs.
  std::string cpu_level;
  // The work that the model asks for: operations, and the bytes of its inputs and outputs.
  int64_t flops = 0;
  int64_t bytes = 0;
  // The precision of most of those operations: "f16", "bf16", "tf32", "f32", "f64" or "i8".
  std::string precision;
  std::optional<MatmulBaseline> baseline;
  // What the compiler did to the model that a reader of the results should know.
  std::vector<std::string> notes = {};
  // For a whole model, each distinct dispatch as a program of its own, to be checked alone.
  std::vector<Program> dispatches = {};
  // Where the compiler did not do what the user is likely to expect, such as an option that had no
  // effect. They do not name the case. Commands that compile or run the program print them.
  std::vector<std::string> warnings = {};
  // It is a file of kernels with no launch table, and cannot run. Its launches only name each
  // kernel and its binary: their grid is all zeros, and so is their block where that is unknown.
  bool compile_only = false;
  // Set if a Python function makes the work and its reference, so that both executables are empty.
  // The text of a PythonProgram, as definitions/python_case.h writes it.
  std::string python = {};
  // What the model is, for a framework that is timed beside it: the JSON of ShapeJson, or
  // {"onnx": {...}}. Empty if it is neither.
  std::string operation = {};
  // The processor that the code was made for, if the compiler does not know the target's own.
  std::string compiled_for = {};
};
GM_DECLARE_JSON(Program);

}  // namespace gridmark
