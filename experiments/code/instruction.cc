#include "experiments/code/instruction.h"

#include <re2/re2.h>

#include <algorithm>
#include <map>

#include "absl/container/flat_hash_map.h"

namespace gridmark {
namespace {

// Numbers each register of each kind in the order in which it first appears.
class RegisterNumbering {
 public:
  explicit RegisterNumbering(Backend backend) : pattern_(PatternFor(backend)) {}

  // AMD's hardware fills registers with the IDs of the block and the thread. So one that is read
  // before it is written keeps its own number.
  std::string RewriteAmd(const MachineOperation& operation) {
    using enum InstructionClass;
    const bool writes_first = !operation.opcode.starts_with("s_cmp") &&
                              !operation.opcode.starts_with("s_bitcmp") &&
                              operation.kind != kGlobalStore && operation.kind != kSharedStore &&
                              operation.kind != kAtomic;
    const size_t sources =
        writes_first ? std::min(operation.text.find(','), operation.text.size()) : 0;
    keeps_new_numbers_ = true;
    const std::string read = Rewrite(operation.text.substr(sources));
    keeps_new_numbers_ = false;
    return Rewrite(operation.text.substr(0, sources)) + read;
  }

  std::string Rewrite(const std::string& text) {
    std::string result;
    re2::StringPiece groups[5];
    size_t at = 0;
    for (; pattern_.Match(text, at, text.size(), RE2::UNANCHORED, groups, 5);
         at = groups[0].end() - text.data()) {
      result.append(text, at, groups[0].begin() - text.data() - at);
      const std::string kind(groups[1]);
      absl::StrAppend(&result, kind, "{");
      if (!groups[2].empty()) absl::StrAppend(&result, NumberOf(kind, std::string(groups[2])));
      if (!groups[3].empty()) {
        for (int i = std::stoi(std::string(groups[3])); i <= std::stoi(std::string(groups[4])); ++i)
          absl::StrAppend(&result, NumberOf(kind, absl::StrCat(i)), ",");
      }
      result += "}";
    }
    return result.append(text, at);
  }

 private:
  // The groups are the kind, and either one register or the ends of a range.
  static const RE2& PatternFor(Backend backend) {
    // Bank 4 of a cubin's constants has the addresses of its variables, in the order of the
    // symbols.
    static const RE2 kNvidia(R"(\b(U?[RP]|B|c\[0x4\]\[)(0x[0-9a-f]+|\d+)\b()())", RE2::Latin1);
    static const RE2 kAmd(R"(\b([vsa])(?:(\d+)\b|\[(\d{1,4}):(\d{1,4})\]))", RE2::Latin1);
    static const RE2 kCpu(R"((%[xyz]mm|%k|%r|\b[vxwsdq])(\d+)()())", RE2::Latin1);
    return backend == Backend::kCuda ? kNvidia : backend == Backend::kHip ? kAmd : kCpu;
  }

  std::string NumberOf(const std::string& kind, const std::string& name) {
    auto& numbers = numbers_[kind];
    const auto [number, is_new] = numbers.try_emplace(name);
    if (is_new) number->second = keeps_new_numbers_ ? "=" + name : absl::StrCat(numbers.size());
    return number->second;
  }

  const RE2& pattern_;
  std::map<std::string, absl::flat_hash_map<std::string, std::string>> numbers_;
  bool keeps_new_numbers_ = false;
};

}  // namespace

absl::string_view ClassName(InstructionClass kind) {
  constexpr std::array<const char*, kInstructionClasses> kNames = {
      "matrix",  "global_load", "global_store",  "async_copy", "shared_load", "shared_store",
      "spill",   "atomic",      "constant_load", "barrier",    "wait",        "float",
      "special", "integer",     "move",          "control"};
  return kNames[static_cast<size_t>(kind)];
}

std::optional<size_t> TargetOf(const Disassembly& listing, size_t index) {
  if (!listing[index]->target) return std::nullopt;
  const int64_t offset = listing[index].offset + *listing[index]->target;
  const auto found = std::ranges::lower_bound(listing, offset, {}, &Instruction::offset);
  // A CPU's loop may start with padding, which is not listed.
  if (offset < 0 || found == listing.end()) return std::nullopt;
  return found - listing.begin();
}

std::vector<std::string> AssemblyLines(const Disassembly& listing) {
  std::map<size_t, int> labels;
  for (size_t i = 0; i < listing.size(); ++i) {
    if (const std::optional<size_t> target = TargetOf(listing, i)) labels[*target];
  }
  for (int count = 0; auto& [index, number] : labels) number = count++;
  std::vector<std::string> lines;
  for (size_t i = 0; i < listing.size(); ++i) {
    if (labels.contains(i)) lines.push_back(absl::StrCat("L", labels[i], ":"));
    const std::optional<size_t> target = TargetOf(listing, i);
    lines.push_back(listing[i]->text + (target ? absl::StrCat(" L", labels[*target]) : ""));
  }
  return lines;
}

bool DifferOnlyInNames(const Disassembly& base, const Disassembly& next, Backend backend) {
  const auto is_alike = [](const Instruction& a, const Instruction& b) {
    return a.schedule == b.schedule && a->opcode == b->opcode;
  };
  if (!std::ranges::equal(base, next, is_alike)) return false;
  RegisterNumbering before(backend);
  RegisterNumbering after(backend);
  const auto rewrite = [&](RegisterNumbering& numbering, const Instruction& one) {
    return backend == Backend::kHip ? numbering.RewriteAmd(*one.operation)
                                    : numbering.Rewrite(one->text);
  };
  for (size_t i = 0; i < base.size(); ++i) {
    if (TargetOf(base, i) != TargetOf(next, i) ||
        rewrite(before, base[i]) != rewrite(after, next[i]))
      return false;
  }
  return true;
}

}  // namespace gridmark
