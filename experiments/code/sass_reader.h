// Disassembles NVIDIA's machine code, from Turing on.
#pragma once

#include "absl/container/flat_hash_map.h"
#include "experiments/code/instruction.h"

namespace gridmark {

// For one processor. Every instruction has 16 bytes and can be read alone, so nvdisasm gets just
// the distinct ones of all kernels, as raw code.
class SassReader {
 public:
  explicit SassReader(std::string processor) : processor_(std::move(processor)) {}

  // First all kernels are added, then Run is called once, and then their listings can be had.
  void Add(absl::string_view code);
  absl::Status Run();
  std::optional<Disassembly> ListingOf(absl::string_view code) const;

 private:
  void Parse(absl::string_view output);

  std::string processor_;
  std::string distinct_;  // The first instance of each.
  // The positions in that, by the bits that are not the schedule's.
  absl::flat_hash_map<std::array<uint64_t, 2>, uint32_t> positions_;
  std::vector<std::shared_ptr<const MachineOperation>> operations_;
};

}  // namespace gridmark
