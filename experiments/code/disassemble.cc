#include "experiments/code/disassemble.h"

#include <re2/re2.h>

#include <map>

#include "absl/strings/escaping.h"
#include "experiments/code/sass_reader.h"

namespace gridmark {
namespace {

using codegen::MachineKernel;

// For the kernels of one processor that LLVM knows.
class LlvmReader {
 public:
  explicit LlvmReader(const MachineKernel& kernel) : decoder_(codegen::Decoder::For(kernel)) {}

  absl::StatusOr<Disassembly> ListingOf(const MachineKernel& kernel) {
    GM_RETURN_IF_ERROR(decoder_.status());
    Disassembly listing;
    for (uint32_t at = 0; at < kernel.code.size();) {
      const auto [operation, size] =
          kernel.backend == Backend::kHip ? ReadAmd(kernel, at) : ReadCpu(kernel, at);
      if (operation == nullptr) {
        return BadInput(codegen::Decoder::Version(), " does not know an instruction for ",
                        kernel.processor);
      }
      // A CPU's loops are aligned with these.
      if (!operation->opcode.starts_with("nop")) listing.push_back({operation, at});
      at += size;
    }
    const auto is_padding = [](const std::string& opcode) {
      return opcode == "s_nop" || opcode == "s_code_end" || opcode == "int3";
    };
    while (!listing.empty() && is_padding(listing.back()->opcode)) listing.pop_back();
    return listing;
  }

 private:
  using Sized = std::pair<std::shared_ptr<const MachineOperation>, int>;

  Sized ReadAmd(const MachineKernel& kernel, uint32_t at) {
    const absl::string_view rest = absl::string_view(kernel.code).substr(at);
    const bool spills = kernel.resources.scalar_spill_bytes > 0;
    auto& known = known_[spills ? 1 : 0];
    for (const int size : {4, 8}) {
      if (const auto found = known.find(rest.substr(0, size)); found != known.end())
        return {found->second, size};
    }
    const std::optional<codegen::DecodedInstruction> decoded = (*decoder_)->Decode(rest);
    if (!decoded) return {};
    auto operation = std::make_shared<MachineOperation>(Classify(*decoded, Backend::kHip, spills));
    known[rest.substr(0, decoded->size)] = operation;
    return {operation, decoded->size};
  }

  // The distance to a constant moves with the other functions, so its first bytes stand for it.
  Sized ReadCpu(const MachineKernel& kernel, uint32_t at) const {
    static const RE2 kDistance(R"(-?\d+\(%rip\))");
    auto decoded = (*decoder_)->Decode(absl::string_view(kernel.code).substr(at));
    if (!decoded) return {};
    if (decoded->data) {
      const absl::string_view constants = *kernel.constants;
      const uint64_t offset = at + *decoded->data - kernel.constants_distance;
      const bool is_single = decoded->text.find("ss ") != std::string::npos;
      const absl::string_view value =
          offset < constants.size() ? constants.substr(offset, is_single ? 4 : 8) : "";
      RE2::Replace(&decoded->text, kDistance, "<" + absl::BytesToHexString(value) + ">(%rip)");
    }
    return {std::make_shared<MachineOperation>(Classify(*decoded, Backend::kCpu)), decoded->size};
  }

  absl::StatusOr<std::unique_ptr<codegen::Decoder>> decoder_;
  // By encoding, for kernels without scalar spills and with them. The kernels outlive it.
  std::array<absl::flat_hash_map<absl::string_view, std::shared_ptr<const MachineOperation>>, 2>
      known_;
};

}  // namespace

std::vector<std::optional<Disassembly>> Disassemble(
    const std::vector<const MachineKernel*>& kernels, std::set<std::string>& warnings) {
  const auto warn = [&](const absl::Status& status) {
    if (!status.ok())
      warnings.insert(absl::StrCat("some instructions are not counted: ", status.message()));
  };
  std::map<std::string, SassReader> sass;
  for (const MachineKernel* kernel : kernels) {
    if (kernel->backend == Backend::kCuda && !kernel->code.empty())
      sass.try_emplace(kernel->processor, kernel->processor).first->second.Add(kernel->code);
  }
  for (auto& [processor, reader] : sass) warn(reader.Run());

  std::map<std::pair<std::string, int>, LlvmReader> others;
  std::vector<std::optional<Disassembly>> listings(kernels.size());
  for (size_t i = 0; i < kernels.size(); ++i) {
    const MachineKernel& kernel = *kernels[i];
    if (kernel.code.empty()) continue;
    if (kernel.backend == Backend::kCuda) {
      listings[i] = sass.at(kernel.processor).ListingOf(kernel.code);
      continue;
    }
    absl::StatusOr<Disassembly> listing =
        others.try_emplace({kernel.processor, kernel.lanes}, kernel)
            .first->second.ListingOf(kernel);
    warn(listing.status());
    if (listing.ok()) listings[i] = *std::move(listing);
  }
  return listings;
}

}  // namespace gridmark
