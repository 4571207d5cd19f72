#include "experiments/code/sass_reader.h"

#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "codegen/binary/cuda_tools.h"
#include "support/processors.h"
#include "support/tools.h"

namespace gridmark {
namespace {

constexpr size_t kSassBytes = 16;
// The last 23 bits are the schedule's: Jia and others, "Dissecting the NVIDIA Volta GPU
// Architecture via Microbenchmarking", section 2.1.
constexpr int kScheduleShift = 41;
// The code is said to lie here, so that an operand near it is the target of a branch.
constexpr int64_t kSassAddress = int64_t{0x7A} << 36;
constexpr int64_t kFarthestBranch = int64_t{1} << 30;
// A run of nvdisasm should take well over the time of its start.
constexpr size_t kLeastPerRun = 30'000;
constexpr size_t kMostPerRun = 400'000;

// The bits that say what it does, and those of its schedule.
std::pair<std::array<uint64_t, 2>, uint32_t> SplitInstruction(const char* bytes) {
  std::array<uint64_t, 2> words;
  std::memcpy(words.data(), bytes, kSassBytes);
  return {{words[0], words[1] & ((uint64_t{1} << kScheduleShift) - 1)},
          static_cast<uint32_t>(words[1] >> kScheduleShift)};
}

codegen::Flow FlowOf(const MachineOperation& operation) {
  using codegen::Flow;
  const absl::string_view text = operation.text;
  const absl::string_view name = absl::string_view(operation.opcode).substr(0, 4);
  const bool is_guarded = text.front() == '@';
  // As in "BRA P1," and "BRA.DIV UR4,".
  const bool has_condition = is_guarded || text.size() > operation.opcode.size() ||
                             absl::StrContains(text, ".DIV") || absl::StrContains(text, ".CONV");
  if (name == "BRA" || name == "BRA.") return has_condition ? Flow::kBranch : Flow::kJump;
  if (name == "CALL") return Flow::kCall;
  if (is_guarded) return Flow::kNext;
  if (absl::StartsWith(name, "BRX") || absl::StartsWith(name, "JM")) return Flow::kIndirect;
  const bool ends = (name == "EXIT" && !has_condition) || absl::StartsWith(name, "RET");
  return ends ? Flow::kEnd : Flow::kNext;
}

// `line` is what follows the address.
MachineOperation ParseSass(absl::string_view line, int64_t address) {
  line = absl::StripAsciiWhitespace(line.substr(0, line.rfind(';')));
  // Which operands are reused is part of the schedule.
  codegen::DecodedInstruction decoded = {.text = absl::StrReplaceAll(line, {{".reuse", ""}})};
  std::string& text = decoded.text;
  absl::RemoveExtraAsciiWhitespace(&text);
  const size_t last = text.rfind(" 0x");
  if (int64_t target = 0; last != std::string::npos &&
                          absl::SimpleHexAtoi(absl::string_view(text).substr(last + 1), &target) &&
                          target > kSassAddress - kFarthestBranch &&
                          target < kSassAddress + 2 * kFarthestBranch) {
    decoded.target = target - address;
    text.resize(last);
  }
  MachineOperation operation = Classify(decoded, Backend::kCuda);
  operation.flow = FlowOf(operation);
  return operation;
}

}  // namespace

void SassReader::Add(absl::string_view code) {
  for (size_t at = 0; at + kSassBytes <= code.size(); at += kSassBytes) {
    if (positions_.try_emplace(SplitInstruction(&code[at]).first, positions_.size()).second)
      distinct_.append(&code[at], kSassBytes);
  }
}

absl::Status SassReader::Run() {
  const size_t count = positions_.size();
  operations_.resize(count);
  GM_ASSIGN_OR_RETURN(const std::filesystem::path tool,
                      codegen::FindCudaTool(codegen::CudaTool::kNvdisasm));
  GM_ASSIGN_OR_RETURN(const TempDir scratch, TempDir::Create());
  const int processors = UsableProcessors();
  const size_t per_run = std::clamp(count / processors + 1, kLeastPerRun, kMostPerRun);
  const size_t runs = (count + per_run - 1) / per_run;
  for (size_t i = 0; i < runs; ++i) {
    GM_RETURN_IF_ERROR(WriteFileAtomically(
        scratch.path() / absl::StrCat(i),
        absl::string_view(distinct_).substr(i * per_run * kSassBytes, per_run * kSassBytes)));
  }
  // From sm_90 on, the variant "a" has all of a processor's instructions.
  const absl::string_view number = absl::StripPrefix(processor_, "sm_");
  const std::string architecture =
      absl::StrCat("SM", number, number.size() > 2 || number >= "90" ? "a" : "");
  const auto spec_of = [&](size_t i) {
    return ProcessSpec{
        .command = {tool, "--binary", architecture, "--no-dataflow", "--print-raw",
                    "--base-address",
                    absl::StrCat("0x", absl::Hex(kSassAddress + i * per_run * kSassBytes)),
                    scratch.path() / absl::StrCat(i)},
        .outputs = {kWholeOutput, {}}};
  };
  absl::Status failure;
  GM_RETURN_IF_ERROR(RunInParallel(runs, processors, spec_of, [&](size_t, const ProcessEnd& end) {
    if (end.Succeeded()) {
      Parse(end.outputs[0]);
    } else {
      const absl::string_view said = end.outputs[1];
      failure = BadInput(tool.string(), " cannot read code for ", processor_, ": ",
                         said.substr(0, said.find('\n')));
    }
    return absl::OkStatus();
  }));
  return failure;
}

void SassReader::Parse(absl::string_view output) {
  for (absl::string_view line : absl::StrSplit(output, '\n')) {
    line = absl::StripLeadingAsciiWhitespace(line);
    const size_t end = line.find("*/");
    int64_t address = 0;
    if (!absl::StartsWith(line, "/*") || end == absl::string_view::npos ||
        !absl::SimpleHexAtoi(line.substr(2, end - 2), &address) || !absl::StrContains(line, ';'))
      continue;
    if (const size_t position = (address - kSassAddress) / kSassBytes;
        position < operations_.size())
      operations_[position] =
          std::make_shared<MachineOperation>(ParseSass(line.substr(end + 2), address));
  }
}

std::optional<Disassembly> SassReader::ListingOf(absl::string_view code) const {
  Disassembly listing;
  listing.reserve(code.size() / kSassBytes);
  for (uint32_t at = 0; at + kSassBytes <= code.size(); at += kSassBytes) {
    const auto [bits, schedule] = SplitInstruction(&code[at]);
    listing.push_back({operations_[positions_.at(bits)], at, schedule});
    if (listing.back().operation == nullptr) return std::nullopt;
  }
  // A kernel ends with a branch to itself, and NOPs.
  while (!listing.empty() && (listing.back()->opcode == "NOP" || listing.back()->target == 0))
    listing.pop_back();
  return listing;
}

}  // namespace gridmark
