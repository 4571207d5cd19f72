// The opcodes are those of "CUDA Binary Utilities", under "Instruction Set Reference", and of AMD's
// ISA guides for CDNA and RDNA.
#include <re2/re2.h>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "experiments/code/instruction.h"

namespace gridmark {
namespace {

// The first rule whose pattern matches the start of an opcode applies. Integer is what is left.
struct ClassRule {
  ClassRule(InstructionClass own_kind, const char* own_pattern)
      : kind(own_kind), pattern(absl::StrCat("^(?:", own_pattern, ")")) {}
  InstructionClass kind;
  RE2 pattern;
};

using enum InstructionClass;

absl::Span<const ClassRule> RulesFor(Backend backend) {
  static const ClassRule kSass[] = {
      {kMatrix, R"([BDHIOQ]G?MMA\b|UTC[A-Z]MMA\b)"},
      {kAsyncCopy, R"((LDGSTS|UTMALDG|UTMASTG|UTMAREDG|UBLKCP|UBLKRED)\b)"},
      {kSharedLoad, R"((LDS|LDSM|LDTM)\b)"},
      {kSharedStore, R"((STS|STSM|STAS|STTM)\b)"},
      {kSpill, R"((LDL|STL)\b)"},
      {kGlobalLoad, R"((LDG|LD|TEX|TLD|TLD4|TXD|SULD)\b)"},
      {kGlobalStore, R"((STG|ST|SUST)\b)"},
      {kAtomic, R"((ATOM[GS]?|REDG?|REDAS|SUATOM|SURED)\b)"},
      {kConstantLoad, R"(U?LDCU?\b)"},
      {kBarrier, R"((BAR|MEMBAR|UCGABAR_\w+|SYNCS|UTCBAR)\b)"},
      {kWait, R"((DEPBAR|LDGDEPBAR|WARPGROUP|FENCE|ERRBAR|CGAERRBAR|ARRIVES)\b)"},
      {kSpecial, R"((MUFU|F2F|F2I|I2F|I2I|FRND)\b)"},
      {kMove, R"((U?MOV|MOVM|IMAD\.MOV|U?PRMT|SHFL|CS2R|S2U?R|R2UR|U?P2U?R|U?R2U?P)\b)"},
      {kFloat, R"(U?[FD](ADD|MUL|FMA|MNMX|SET|SEL|CHK)|H(ADD|MUL|FMA|MNMX|SET)|F2FP|F2IP|I2FP)"},
      {kControl, R"((BRA|BRXU?|JMP|JMXU?|CALL|RET|EXIT|BSSY|BSYNC|BREAK|WARPSYNC|NOP|YIELD|)"
                 R"(NANOSLEEP|BPT|KILL|ENDCOLLECTIVE)\b)"}};
  static const ClassRule kAmd[] = {
      {kMatrix, "v_(mfma|smfmac|wmma|swmmac)"},
      {kAsyncCopy, R"(global_load_(lds|async)|\w+ lds$|tensor_(load|store))"},
      {kSpill, "scratch_"},
      {kAtomic, "(global|flat|buffer)_atomic|ds_(add|sub|min|max|and|or|xor|inc|dec|cmp|pk_add)"},
      {kGlobalLoad, "(global|flat|t?buffer|image)_(load|sample)"},
      {kGlobalStore, "(global|flat|t?buffer|image)_store"},
      {kSharedLoad, "ds_(read|load)"},
      {kSharedStore, "ds_(write|store)"},
      {kConstantLoad, "s_(buffer_)?load"},
      {kBarrier, "s_barrier"},
      {kWait, "s_wait|s_nop|s_delay_alu"},
      {kSpecial, "v_(exp|log|rcp|rsq|sqrt|sin|cos|tanh)_"},
      {kMove,
       "[sv]_mov|v_(dual_mov|accvgpr|read\\w*lane|writelane|perm|swap)|ds_(swizzle|b?permute)"},
      {kFloat, R"(v_\w*_b?f(8|16|32|64))"},
      {kControl, "s_(c?branch|endpgm|setpc|swappc|call|setprio|sleep|clause|sendmsg|code_end)"}};
  static const ClassRule kCpu[] = {
      {kSpecial, "v?(sqrt|div|rcp|rsqrt|cvt)|f(sqrt|div|cvt)"},
      {kMove, "v?(mov|p?broadcast|perm|p?shuf|p?unpck|p?insert|p?extract)|push|pop|dup$"},
      {kFloat, R"(v?\w+[ps][sdh]$|f\w+)"},
      {kControl, "j|call|ret|nop|int3|(b|bl|br|cbn?z|tbn?z)\\b"}};
  if (backend == Backend::kCuda) return kSass;
  if (backend == Backend::kHip) return kAmd;
  return kCpu;
}

// "LDG.E.128", "LDS.U16", and "LDSM.16.M88.4" for four matrices of a register each.
int SassBytes(const std::string& opcode) {
  static const RE2 kMatrices(R"(^(?:LDSM|STSM).*\.([24])$)");
  static const RE2 kBits(R"(\.[USF]?(8|16|64|128|256)\b)");
  // A descriptor has the size of these.
  if (opcode.starts_with('U') || opcode.starts_with("LDTM") || opcode.starts_with("STTM")) return 0;
  int number = 0;
  if (RE2::PartialMatch(opcode, kMatrices, &number)) return 4 * number;
  if (opcode.starts_with("LDSM") || opcode.starts_with("STSM")) return 4;
  return RE2::PartialMatch(opcode, kBits, &number) ? number / 8 : 4;
}

// "global_load_dwordx4", "buffer_store_short", and "ds_read2_b64" for two of that size.
int AmdBytes(const std::string& opcode) {
  static const RE2 kWords(R"(dwordx(\d+))");
  static const RE2 kBits(R"(_[biuf](8|16|32|64|96|128|256|512)(?:_|$))");
  static const RE2 kTwice(R"(^ds_(read2|write2|\w+_2addr))");
  int number = 0;
  if (RE2::PartialMatch(opcode, kWords, &number)) return 4 * number;
  if (RE2::PartialMatch(opcode, kBits, &number))
    return number / 8 * (RE2::PartialMatch(opcode, kTwice) ? 2 : 1);
  return absl::StrContains(opcode, "byte") ? 1 : absl::StrContains(opcode, "short") ? 2 : 4;
}

// "HMMA.16816", "HGMMA.64x256x16" by four warps, "v_mfma_f32_16x16x4_4b_f16" in four blocks.
double ProductsOf(const std::string& opcode) {
  static const RE2 kShape(R"([._](\d+)x(\d+)x(\d+)(?:_(\d+)b)?)");
  static const RE2 kJoined(R"(\.(16|8)(8)(\d+))");
  double m = 0;
  double n = 0;
  double k = 0;
  std::string blocks;
  if (!RE2::PartialMatch(opcode, kShape, &m, &n, &k, &blocks) &&
      !RE2::PartialMatch(opcode, kJoined, &m, &n, &k))
    return 0;
  return m * n * k * (blocks.empty() ? 1 : std::stoi(blocks)) /
         (absl::StrContains(opcode, "GMMA") ? 4 : 1);
}

struct OpcodeFacts {
  InstructionClass kind = kInteger;
  int bytes = 0;
  double products = 0;
};

OpcodeFacts FactsOf(const std::string& opcode, Backend backend) {
  OpcodeFacts facts;
  for (const ClassRule& rule : RulesFor(backend)) {
    if (!RE2::PartialMatch(opcode, rule.pattern)) continue;
    facts.kind = rule.kind;
    break;
  }
  if (facts.kind == kMatrix) facts.products = ProductsOf(opcode);
  if (facts.kind >= kGlobalLoad && facts.kind <= kAtomic)
    facts.bytes = backend == Backend::kCuda ? SassBytes(opcode) : AmdBytes(opcode);
  return facts;
}

int X86RegisterBits(const std::string& text) {
  return absl::StrContains(text, "%zmm") ? 512 : absl::StrContains(text, "%ymm") ? 256 : 128;
}

// "vfmadd213ps" fills its registers, and "mulss" uses one float of them.
int X86VectorBits(const MachineOperation& operation) {
  static const RE2 kArithmetic(R"(v?(?:add|sub|mul|div|fn?m(?:add|sub)\d*)([ps])([sdh]))");
  char packing = 0;
  char type = 0;
  if (!RE2::FullMatch(operation.opcode, kArithmetic, &packing, &type)) return 0;
  if (packing == 'p') return X86RegisterBits(operation.text);
  return type == 'd' ? 64 : type == 's' ? 32 : 16;
}

// An x86 instruction may both compute and access memory. It then counts as the former, unless it
// spills. Sizes are known only for floats and vectors.
void ClassifyCpuAccess(const codegen::DecodedInstruction& decoded, MachineOperation& operation) {
  const auto has = [&](const char* part) { return absl::StrContains(decoded.text, part); };
  if ((!decoded.loads && !decoded.stores) || operation.kind == kControl) return;
  if (has("(%rsp") || has("[sp")) {
    operation.kind = kSpill;
  } else if (operation.kind == kMove || has("[")) {
    operation.kind = decoded.data ? kConstantLoad : decoded.stores ? kGlobalStore : kGlobalLoad;
    if (has("broadcast") || has("movss")) {
      operation.bytes = 4;
    } else if (has("mova") || has("movu") || has("movdq") || has(" q")) {
      operation.bytes = X86RegisterBits(decoded.text) / 8;
    }
  }
}

// What only the operands tell.
void RefineByOperands(Backend backend, bool lanes_hold_spills, MachineOperation& operation) {
  const std::string& text = operation.text;
  if (backend == Backend::kCuda) {
    // ptxas pads with loads that never run.
    if (text.starts_with("@!PT "))
      operation = {.text = text, .opcode = operation.opcode, .kind = kWait};
    return;
  }
  // Before gfx940 the stack is a buffer, whose descriptor a kernel has in its first registers.
  static const RE2 kStackAccess(R"(^buffer_\w+ \S+ off, s\[\d+:\d+\], (0|s\d+)( offset:\d+)?$)");
  const bool is_lane_access = text.starts_with("v_readlane") || text.starts_with("v_writelane");
  if ((is_lane_access && lanes_hold_spills) ||
      (text.starts_with("buffer_") && RE2::PartialMatch(text, kStackAccess))) {
    operation.kind = kSpill;
  } else if (operation.kind == kGlobalLoad && text.ends_with(" lds")) {
    operation.kind = kAsyncCopy;
  }
}

}  // namespace

MachineOperation Classify(const codegen::DecodedInstruction& decoded, Backend backend,
                          bool lanes_hold_spills) {
  const std::string& text = decoded.text;
  const size_t start = text.starts_with('@') ? text.find(' ') + 1 : 0;
  MachineOperation operation = {.text = text,
                                .opcode = text.substr(start, text.find(' ', start) - start),
                                .flow = decoded.flow,
                                .target = decoded.target};
  thread_local absl::flat_hash_map<std::pair<Backend, std::string>, OpcodeFacts> known;
  const auto [facts, is_new] = known.try_emplace({backend, operation.opcode});
  if (is_new) facts->second = FactsOf(operation.opcode, backend);
  operation.kind = facts->second.kind;
  operation.bytes = facts->second.bytes;
  operation.products = facts->second.products;
  if (backend == Backend::kCpu) {
    operation.vector_bits = X86VectorBits(operation);
    ClassifyCpuAccess(decoded, operation);
  } else {
    RefineByOperands(backend, lanes_hold_spills, operation);
  }
  return operation;
}

}  // namespace gridmark
