#include "codegen/compilers/kernels/kernel_signature.h"

#include <re2/re2.h>

#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "codegen/compilers/kernels/kernel_names.h"
#include "codegen/lower/parameter_list.h"
#include "definitions/parameter_layout.h"

namespace gridmark::codegen {
namespace {

using ParameterKind = KernelParameter::Kind;

// The number that the words of a C++ declaration name, if they do.
std::optional<ElementType> NumberTypeIn(const std::string& declaration) {
  using enum ElementType;
  static const std::vector<std::pair<const char*, ElementType>> kSpellings = {
      {"float", kF32},
      {"double", kF64},
      {"__half|half|_Float16", kF16},
      {"(__)?(nv|hip)_bfloat16|__bf16|std::bfloat16_t", kBF16},
      {"bool|char|u?int8_t", kI8},
      {"short|u?int16_t", kI16},
      {"long|u?int64_t|size_t|ptrdiff_t", kI64},
      {"int|uint|unsigned|u?int32_t", kI32}};
  // In a template or a vector type, such a word is only a part.
  if (declaration.find_first_of("<(") != std::string::npos ||
      absl::StrContains(declaration, "vector["))
    return std::nullopt;
  for (const auto& [pattern, type] : kSpellings) {
    // Only qualifiers come first, so that the parameter's own name is not taken for its type.
    if (RE2::PartialMatch(declaration, absl::StrCat(R"(^((const|volatile|signed|unsigned) )*)",
                                                    "(std::)?(", pattern, R"()\b)")))
      return type;
  }
  return std::nullopt;
}

KernelParameter CppParameter(const std::string& text) {
  const std::string declaration(absl::StripAsciiWhitespace(text.substr(0, text.find('='))));
  KernelParameter parameter{.spelling = declaration};
  // The last bracket of a template ends all that is not the parameter's own.
  const size_t star = declaration.find('*', declaration.rfind('>') + 1);
  const std::string before = declaration.substr(0, star);
  parameter.type = NumberTypeIn(before);
  if (star != std::string::npos) {
    parameter.kind = ParameterKind::kPointer;
    const bool is_plain = declaration.rfind('*') == star;
    parameter.is_read_only =
        is_plain && RE2::PartialMatch(before.substr(before.rfind('>') + 1), R"(\bconst\b)");
    if (!is_plain) parameter.type.reset();
  } else if (declaration.ends_with(']') && parameter.type) {
    parameter.kind = ParameterKind::kPointer;
  } else if (parameter.type) {
    parameter.kind = IsFloat(*parameter.type) ? ParameterKind::kFloat : ParameterKind::kInteger;
  }
  return parameter;
}

KernelParameter LlvmParameter(const std::string& declaration) {
  using enum ElementType;
  static const std::map<std::string, ElementType> kFloats = {
      {"half", kF16}, {"bfloat", kBF16}, {"float", kF32}, {"double", kF64}};
  KernelParameter parameter{.spelling = declaration};
  const std::string type = declaration.substr(0, declaration.find(' '));
  if (RE2::PartialMatch(declaration, R"(\bby(val|ref)\b)")) return parameter;
  if (type == "ptr" || RE2::PartialMatch(declaration, R"(\*[^}>\]]*$)")) {
    parameter.kind = ParameterKind::kPointer;
    parameter.is_read_only = RE2::PartialMatch(declaration, R"( readonly\b)");
  } else if (kFloats.contains(type)) {
    parameter.kind = ParameterKind::kFloat;
    parameter.type = kFloats.at(type);
  } else if (RE2::FullMatch(type, R"(i\d+)")) {
    parameter.kind = ParameterKind::kInteger;
  }
  return parameter;
}

// PTX ISA, "Kernel Function Parameters". A .u64 may be an address, and the .b types are anything.
KernelParameter PtxParameter(const std::string& declaration) {
  KernelParameter parameter{.spelling = declaration};
  if (absl::StrContains(declaration, '[')) return parameter;
  if (absl::StrContains(declaration, ".ptr")) {
    parameter.kind = ParameterKind::kPointer;
  } else if (RE2::PartialMatch(declaration, R"(\.f(32|64)\b)")) {
    parameter.kind = ParameterKind::kFloat;
  } else if (RE2::PartialMatch(declaration, R"(\.[us](8|16|32|64)\b)")) {
    if (!absl::StrContains(declaration, ".u64")) parameter.kind = ParameterKind::kInteger;
  }
  return parameter;
}

// The text after the bracket that opens the kernel's parameters. Empty unless exactly one
// definition is found, as there may be several between #if and #endif.
std::string AfterKernelName(const std::string& symbol, KernelLanguage language, std::string text) {
  const bool is_llvm = language == KernelLanguage::kLlvm;
  RE2::GlobalReplace(&text, RE2(is_llvm ? ";.*" : R"(//.*|/\*(?s:.*?)\*/)", RE2::Latin1), " ");
  const char* before = is_llvm                            ? R"(\bdefine\b[^@]*@"?)"
                       : language == KernelLanguage::kPtx ? R"(\.entry\s+)"
                                                          : R"(\b__global__\b[^;{}]*?\b)";
  const RE2 start(absl::StrCat(before, RE2::QuoteMeta(symbol), R"("?\s*\()"), RE2::Latin1);
  re2::StringPiece rest(text);
  if (!RE2::FindAndConsume(&rest, start) || RE2::PartialMatch(rest, start)) return "";
  return std::string(rest);
}

// A pointer's buffer may hold bytes, or narrow numbers that the kernel reads as whole words.
bool Holds(ElementType given, ElementType wanted) {
  if (given == wanted || given == ElementType::kI8) return true;
  return !IsFloat(wanted) && (ByteWidth(wanted) < 4 || ByteWidth(given) < 4);
}

bool FitsType(const DeclaredArgument& argument, const KernelParameter& parameter) {
  const bool is_number = argument.kind == DeclaredArgument::Kind::kScalar;
  switch (parameter.kind) {
    case ParameterKind::kUnknown:
      return true;
    case ParameterKind::kPointer:
      return !is_number && (argument.kind == DeclaredArgument::Kind::kNull || !parameter.type ||
                            Holds(argument.type, *parameter.type));
    case ParameterKind::kInteger:
      return is_number && !IsFloat(argument.type);
    case ParameterKind::kFloat:
      return is_number && IsFloat(argument.type) &&
             argument.type == parameter.type.value_or(argument.type);
  }
}

std::string DescribeArgument(const DeclaredArgument& argument) {
  if (argument.member_offset) return "a struct";
  if (argument.descriptor) return "a TMA descriptor";
  if (argument.kind == DeclaredArgument::Kind::kNull) return "a null pointer";
  const bool is_number = argument.kind == DeclaredArgument::Kind::kScalar;
  return (is_number ? "a number of " : "a buffer of ") + DeclaredTypeName(argument);
}

// Whether the kernel could write the buffer only through this argument.
bool IsOnlyWayToOutput(const DeclaredLaunch& launch, const DeclaredArgument& argument) {
  const auto shares = [&](const DeclaredArgument& other) {
    return other.kind == DeclaredArgument::Kind::kPointer && other.buffer == argument.buffer;
  };
  return argument.kind == DeclaredArgument::Kind::kPointer &&
         launch.buffers[argument.buffer].role == BufferRole::kOutput &&
         std::ranges::count_if(launch.arguments, shares) == 1;
}

}  // namespace

std::vector<KernelParameter> ReadKernelParameters(const std::string& symbol,
                                                  KernelLanguage language,
                                                  const std::string& source) {
  const std::string mangled = DemangleKernel(symbol).parameters;
  const auto read = !mangled.empty()                    ? CppParameter
                    : language == KernelLanguage::kLlvm ? LlvmParameter
                    : language == KernelLanguage::kPtx  ? PtxParameter
                                                        : CppParameter;
  std::vector<KernelParameter> parameters;
  for (const std::string& declaration : SplitParameterList(
           mangled.empty() ? AfterKernelName(symbol, language, source) : mangled.substr(1)))
    parameters.push_back(read(declaration));
  return parameters;
}

absl::Status CheckSignature(const DeclaredLaunch& declared, const Launch& launch,
                            const std::vector<int>& parameter_bytes,
                            std::vector<KernelParameter> parameters) {
  if (parameters.size() != parameter_bytes.size()) {
    parameters.clear();
    for (const int bytes : parameter_bytes) parameters.push_back({absl::StrCat(bytes, " bytes")});
  }
  const std::vector<ParameterLayout> given = LayOutParameters(launch);
  if (given.size() != parameters.size()) {
    const auto spell = [](std::string* out, const KernelParameter& p) { *out += p.spelling; };
    return BadInput("it gives ", given.size(), " arguments, and the kernel takes ",
                    parameters.size(), ": (", absl::StrJoin(parameters, ", ", spell), ")");
  }
  for (size_t i = 0; i < given.size(); ++i) {
    const DeclaredArgument& argument = declared.arguments[given[i].first];
    const KernelParameter& parameter = parameters[i];
    const std::string start = absl::StrCat("argument ", i, " is ", DescribeArgument(argument));
    const bool is_plain = !argument.member_offset && !argument.descriptor;
    if (is_plain ? !FitsType(argument, parameter) : parameter.kind != ParameterKind::kUnknown)
      return BadInput(start, ", and the kernel takes '", parameter.spelling, "'");
    if (given[i].bytes != parameter_bytes[i]) {
      return BadInput(
          start, " and has ", given[i].bytes, " bytes, where the kernel takes ", parameter_bytes[i],
          parameter.spelling.ends_with(" bytes") ? "" : " for '" + parameter.spelling + "'");
    }
    if (parameter.is_read_only && IsOnlyWayToOutput(declared, argument))
      return BadInput("argument ", i, " is 'out', and the kernel takes '", parameter.spelling, "'");
  }
  return absl::OkStatus();
}

}  // namespace gridmark::codegen
