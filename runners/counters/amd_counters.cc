#include "runners/counters/amd_counters.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "absl/strings/match.h"

namespace gridmark {
namespace {

enum AmdFamily : unsigned {
  kCdna1 = 1,
  kCdna2 = 2,
  kCdna3 = 4,
  kCdna4 = 8,
  kRdna2And3 = 16,
  kRdna4 = 32,
};
constexpr unsigned kSinceCdna2 = kCdna2 | kCdna3 | kCdna4;
constexpr unsigned kAllCdna = kCdna1 | kSinceCdna2;
constexpr unsigned kAllRdna = kRdna2And3 | kRdna4;

unsigned AmdFamilyOf(absl::string_view target) {
  constexpr std::pair<const char*, AmdFamily> kPrefixes[] = {
      {"gfx908", kCdna1},     {"gfx90a", kCdna2},    {"gfx94", kCdna3}, {"gfx95", kCdna4},
      {"gfx103", kRdna2And3}, {"gfx11", kRdna2And3}, {"gfx120", kRdna4}};
  for (const auto& [prefix, family] : kPrefixes) {
    if (absl::StartsWith(target, prefix)) return family;
  }
  return 0;
}

// The sequencers, the L1 caches and the L2 cache, which is TCC on CDNA and GL2C on RDNA. Their
// registers are those of aqlprofile's gfx9_block_info.h to gfx12_block_info.h.
enum AmdBlock { kSequencer, kVectorL1, kL2Cache };
constexpr std::array kRegistersOfBlock = {8, 4, 4};

enum class AmdForm {
  kCount,
  kCountWithoutScratch,  // It also counts accesses to scratch memory, so the kernel must have none.
  kPercentOfTime,
};

struct AmdTerm {
  const char* name;
  unsigned families;
  const char* counter;
  double factor = 1;
  AmdForm form = AmdForm::kCount;
  AmdBlock block = kSequencer;
  int registers = 1;  // A derived counter takes one for each of its parts.
};

constexpr double kQuadCycle = 4;
constexpr double kKibibyte = 1024;

// A name is the sum of its terms. Meanings and units are from rocprofiler-sdk's counter_defs.yaml,
// and the sizes of L1's requests from rocprofiler-compute's formulas. That file gives RDNA's wave
// cycles two units, so they are left out.
constexpr AmdTerm kAmdTerms[] = {
    // These four are read in one pass, so that the states add up to the whole.
    {"warp_cycles", kAllCdna, "SQ_WAVE_CYCLES", kQuadCycle},
    {"state.executing", kAllCdna, "SQ_ACTIVE_INST_ANY", kQuadCycle},
    {"state.waiting", kAllCdna, "SQ_WAIT_ANY", kQuadCycle},
    {"state.waiting_to_issue", kAllCdna, "SQ_WAIT_INST_ANY", kQuadCycle},

    {"warp_instructions", kAllCdna, "SQ_INSTS"},
    {"branch_instructions", kAllCdna, "SQ_INSTS_BRANCH"},
    {"matrix_instructions", kAllCdna, "SQ_INSTS_MFMA"},
    {"special_instructions", kSinceCdna2, "SQ_INSTS_VALU_TRANS_F16"},
    {"special_instructions", kSinceCdna2, "SQ_INSTS_VALU_TRANS_F32"},
    {"f64_instructions", kSinceCdna2, "SQ_INSTS_VALU_ADD_F64"},
    {"f64_instructions", kSinceCdna2, "SQ_INSTS_VALU_MUL_F64"},
    {"f64_instructions", kSinceCdna2, "SQ_INSTS_VALU_FMA_F64"},
    {"f64_instructions", kSinceCdna2, "SQ_INSTS_VALU_TRANS_F64"},
    {"memory_instructions", kAllCdna, "SQ_INSTS_VMEM"},
    {"memory_instructions", kAllCdna, "SQ_INSTS_LDS"},
    {"global_load_requests", kAllCdna, "SQ_INSTS_VMEM_RD", 1, AmdForm::kCountWithoutScratch},
    {"global_store_requests", kAllCdna, "SQ_INSTS_VMEM_WR", 1, AmdForm::kCountWithoutScratch},
    {"busy.matrix", kSinceCdna2, "MfmaUtil", 1, AmdForm::kPercentOfTime},

    {"shared_instructions", kAllCdna | kAllRdna, "SQ_INSTS_LDS"},
    {"shared_wavefronts", kAllCdna, "SQ_LDS_IDX_ACTIVE"},
    {"shared_wavefronts", kAllRdna, "SQC_LDS_IDX_ACTIVE"},
    {"shared_conflicts", kAllCdna, "SQ_LDS_BANK_CONFLICT"},
    {"shared_conflicts", kAllRdna, "SQC_LDS_BANK_CONFLICT"},

    {"l2_read_bytes", kCdna1 | kCdna2, "TCP_TCC_READ_REQ_sum", 64, AmdForm::kCount, kVectorL1},
    {"l2_read_bytes", kCdna3 | kCdna4, "TCP_TCC_READ_REQ_sum", 128, AmdForm::kCount, kVectorL1},
    {"dram_read_bytes", (kAllCdna & ~kCdna4) | kAllRdna, "FETCH_SIZE", kKibibyte, AmdForm::kCount,
     kL2Cache, 4},
    {"dram_read_bytes", kCdna4, "TCC_EA0_RDREQ_32B_sum", 32, AmdForm::kCount, kL2Cache},
    {"dram_read_bytes", kCdna4, "TCC_EA0_RDREQ_64B_sum", 64, AmdForm::kCount, kL2Cache},
    {"dram_read_bytes", kCdna4, "TCC_EA0_RDREQ_128B_sum", 128, AmdForm::kCount, kL2Cache},
    {"dram_write_bytes", kAllCdna | kRdna2And3, "WRITE_SIZE", kKibibyte, AmdForm::kCount, kL2Cache,
     2},
};

}  // namespace

std::vector<std::vector<std::string>> AmdCounterPasses(absl::string_view target) {
  const unsigned family = AmdFamilyOf(target);
  if (family == 0) return {};
  std::vector<std::vector<std::string>> passes = {{kAmdWavesCounter}};
  std::vector<std::array<int, kRegistersOfBlock.size()>> used(1);
  used[0][kSequencer] = 1;
  std::set<std::string> placed;
  for (const AmdTerm& term : kAmdTerms) {
    if ((term.families & family) == 0 || !placed.insert(term.counter).second) continue;
    size_t pass = 0;
    while (pass < used.size() &&
           used[pass][term.block] + term.registers > kRegistersOfBlock[term.block])
      ++pass;
    passes.resize(std::max(passes.size(), pass + 1));
    used.resize(passes.size());
    passes[pass].emplace_back(term.counter);
    used[pass][term.block] += term.registers;
  }
  return passes;
}

std::map<std::string, double> TranslateAmdCounts(absl::string_view target,
                                                 const AmdLaunchCounts& counts) {
  std::map<std::string, double> values;
  std::set<std::string> incomplete;
  for (const AmdTerm& term : kAmdTerms) {
    if ((term.families & AmdFamilyOf(target)) == 0) continue;
    const bool is_share = term.form == AmdForm::kPercentOfTime;
    if (!counts.values.contains(term.counter) ||
        (is_share && !counts.pass_ns.contains(term.counter)) ||
        (term.form == AmdForm::kCountWithoutScratch && counts.has_scratch)) {
      incomplete.insert(term.name);
      continue;
    }
    const double factor = is_share ? counts.pass_ns.at(term.counter) / 100 : term.factor;
    values[term.name] += std::round(factor * counts.values.at(term.counter));
  }
  for (const std::string& name : incomplete) values.erase(name);
  if (counts.pass_ns.contains(kAmdWavesCounter))
    values["time_ns"] = counts.pass_ns.at(kAmdWavesCounter);
  return values;
}

}  // namespace gridmark
