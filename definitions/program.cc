#include "definitions/program.h"

#include <functional>
#include <numeric>

#include "definitions/json_fields.h"

namespace gridmark {

constexpr std::array kRoleNames = {"input",    "output", "inout", "scratch",
                                   "constant", "sample", "noise"};
GM_DEFINE_ENUM_JSON(BufferRole, kRoleNames)

int64_t Buffer::ElementCount() const {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

bool IsInterface(const Buffer& buffer) {
  return buffer.role == BufferRole::kInput || buffer.role == BufferRole::kOutput ||
         buffer.role == BufferRole::kInOut;
}

template <typename F>
static void Fields(F& f, Buffer& v) {
  f("name", v.name);
  f("role", v.role);
  f("type", v.type);
  f("shape", v.shape);
  f.Optional("min", v.min);
  f.Optional("max", v.max);
  f.Optional("file", v.file);
  f.Optional("copy_of", v.copy_of);
  f.Optional("unsigned", v.is_unsigned);
}
GM_DEFINE_JSON(Buffer)

template <typename F>
static void Fields(F& f, Im2col& v) {
  f("lower_corner", v.lower_corner);
  f("upper_corner", v.upper_corner);
  f("element_strides", v.element_strides);
}
GM_DEFINE_JSON(Im2col)

template <typename F>
static void Fields(F& f, TensorMap& v) {
  f("dims", v.dims);
  f("byte_strides", v.byte_strides);
  f("box", v.box);
  f("swizzle_bytes", v.swizzle_bytes);
  f.Optional("tf32", v.tf32);
  f.Optional("im2col", v.im2col);
  f.Optional("type", v.type);
}
GM_DEFINE_JSON(TensorMap)

template <typename F>
static void Fields(F& f, Scalar& v) {
  f("bytes", v.bytes);
  f("bits", v.bits);
}
GM_DEFINE_JSON(Scalar)

template <typename F>
static void Fields(F& f, KernelArgument& v) {
  f("buffer", v.buffer);
  f.Optional("byte_offset", v.byte_offset);
  f.Optional("tensor_map", v.tensor_map);
  f.Optional("scalar", v.scalar);
  f.Optional("member_offset", v.member_offset);
}
GM_DEFINE_JSON(KernelArgument)

template <typename F>
static void Fields(F& f, Launch& v) {
  f("kernel", v.kernel);
  f("grid", v.grid);
  f("block", v.block);
  f.Optional("shared_bytes", v.shared_bytes);
  f.Optional("persistent", v.persistent);
  f("arguments", v.arguments);
  f.Optional("binary", v.binary);
  f.Optional("ptx", v.ptx);
  f.Optional("setup", v.setup);
  f.Optional("cluster", v.cluster, 1);
  f.Optional("sources", v.sources);
  f.Optional("starts_early", v.starts_early);
}
GM_DEFINE_JSON(Launch)

template <typename F>
static void Fields(F& f, IreeValue& v) {
  f.Optional("buffer", v.buffer);
  f.Optional("type", v.type);
  f.Optional("scalar", v.is_scalar);
  f.Optional("scope", v.scope);
  f.Optional("key", v.key);
}
GM_DEFINE_JSON(IreeValue)

template <typename F>
static void Fields(F& f, IreeModule& v) {
  f("function", v.function);
  f("checked", v.checked);
  f.Optional("tools", v.tools);
  f.Optional("arguments", v.arguments);
  f.Optional("results", v.results);
  f.Optional("parameter_files", v.parameter_files);
  f.Optional("parameters", v.parameters);
  f.Optional("dispatch_modules", v.dispatch_modules);
}
GM_DEFINE_JSON(IreeModule)

template <typename F>
static void Fields(F& f, Executable& v) {
  f("binary", v.binary);
  f.Optional("ptx", v.ptx);
  f("buffers", v.buffers);
  f("launches", v.launches);
  f.Optional("iree", v.iree);
}
GM_DEFINE_JSON(Executable)

template <typename F>
static void Fields(F& f, Tolerance& v) {
  f.Optional("relative", v.relative);
  f.Optional("of_rms", v.of_rms);
  f.Optional("absolute", v.absolute);
  f.Optional("norm", v.norm);
}
GM_DEFINE_JSON(Tolerance)

template <typename F>
static void Fields(F& f, OutputCheck& v) {
  f("buffer", v.buffer);
  f("tolerance", v.tolerance);
  f.Optional("sampled_dim", v.sampled_dim);
  f.Optional("stepped", v.stepped);
  f.Optional("partial", v.partial);
}
GM_DEFINE_JSON(OutputCheck)

constexpr std::array kStrictnessNames = {"full", "norm", "finite"};
GM_DEFINE_ENUM_JSON(Strictness, kStrictnessNames)

template <typename F>
static void Fields(F& f, StressedInput& v) {
  f("buffer", v.buffer);
  f("min", v.min);
  f("max", v.max);
  f.Optional("whole", v.whole);
}
GM_DEFINE_JSON(StressedInput)

template <typename F>
static void Fields(F& f, Stress& v) {
  f("name", v.name);
  f("inputs", v.inputs);
  f("strictness", v.strictness);
}
GM_DEFINE_JSON(Stress)

constexpr std::array kReferenceKindNames = {"own", "declared", "none", "base"};
GM_DEFINE_ENUM_JSON(ReferenceKind, kReferenceKindNames)

template <typename F>
static void Fields(F& f, Reference& v) {
  f("executable", v.executable);
  f("checks", v.checks);
  f.Optional("stresses", v.stresses);
  f.Optional("kind", v.kind);
}
GM_DEFINE_JSON(Reference)

template <typename F>
static void Fields(F& f, MatmulBaseline& v) {
  f("shape", v.shape);
  f.Optional("math", v.math);
  f("a", v.a);
  f("b", v.b);
  f("c", v.c);
  f.Optional("addend", v.addend);
  f.Optional("bias", v.bias);
}
GM_DEFINE_JSON(MatmulBaseline)

template <typename F>
static void Fields(F& f, Program& v) {
  f("executable", v.executable);
  f("reference", v.reference);
  f.Optional("repeat_count", v.repeat_count, 1);
  f.Optional("cpu_level", v.cpu_level);
  f.Optional("flops", v.flops);
  f.Optional("bytes", v.bytes);
  f.Optional("precision", v.precision);
  f.Optional("baseline", v.baseline);
  f.Optional("notes", v.notes);
  f.Optional("dispatches", v.dispatches);
  f.Optional("warnings", v.warnings);
  f.Optional("compile_only", v.compile_only);
  f.Optional("python", v.python);
  f.Optional("operation", v.operation);
  f.Optional("compiled_for", v.compiled_for);
}
GM_DEFINE_JSON(Program)

}  // namespace gridmark
