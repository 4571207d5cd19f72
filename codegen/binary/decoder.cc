#include "codegen/binary/decoder.h"

#include <mutex>

#include "absl/strings/ascii.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCDisassembler/MCDisassembler.h"
#include "llvm/MC/MCInstPrinter.h"
#include "llvm/MC/MCInstrAnalysis.h"
#include "llvm/MC/MCInstrInfo.h"
#include "llvm/MC/MCRegisterInfo.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/MCTargetOptions.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/TargetParser.h"

namespace gridmark::codegen {
namespace {

class LlvmDecoder : public Decoder {
 public:
  LlvmDecoder(const llvm::Target& target, const llvm::Triple& triple, llvm::StringRef processor,
              llvm::StringRef features)
      : registers_(target.createMCRegInfo(triple)),
        syntax_(target.createMCAsmInfo(*registers_, triple, {})),
        subtarget_(target.createMCSubtargetInfo(triple, processor, features)),
        instructions_(target.createMCInstrInfo()),
        context_(triple, syntax_.get(), registers_.get(), subtarget_.get()),
        disassembler_(target.createMCDisassembler(*subtarget_, context_)),
        analysis_(target.createMCInstrAnalysis(instructions_.get())),
        printer_(target.createMCInstPrinter(triple, /*SyntaxVariant=*/0, *syntax_, *instructions_,
                                            *registers_)) {}

  std::optional<DecodedInstruction> Decode(absl::string_view bytes) const override {
    // Far enough from zero for any branch backwards.
    constexpr uint64_t kAddress = uint64_t{1} << 40;
    llvm::MCInst instruction;
    uint64_t size = 0;
    if (disassembler_->getInstruction(instruction, size,
                                      llvm::arrayRefFromStringRef({bytes.data(), bytes.size()}),
                                      kAddress, llvm::nulls()) == llvm::MCDisassembler::Fail)
      return std::nullopt;
    const llvm::MCInstrDesc& description = instructions_->get(instruction.getOpcode());
    DecodedInstruction decoded = {.size = static_cast<int>(size),
                                  .loads = description.mayLoad(),
                                  .stores = description.mayStore()};
    llvm::raw_string_ostream text(decoded.text);
    printer_->printInst(&instruction, kAddress, "", *subtarget_, text);
    std::ranges::replace_if(decoded.text, absl::ascii_isspace, ' ');
    absl::RemoveExtraAsciiWhitespace(&decoded.text);
    if (const auto data =
            analysis_->evaluateMemoryOperandAddress(instruction, subtarget_.get(), kAddress, size))
      decoded.data = *data - kAddress;
    if (uint64_t target = 0; (description.isBranch() || description.isCall()) &&
                             analysis_->evaluateBranch(instruction, kAddress, size, target)) {
      decoded.target = target - kAddress;
      decoded.text.resize(std::min(decoded.text.size(), decoded.text.rfind(' ')));
      decoded.flow = description.isCall()                ? Flow::kCall
                     : description.isConditionalBranch() ? Flow::kBranch
                                                         : Flow::kJump;
    } else if (description.isReturn() || decoded.text.starts_with("s_endpgm")) {
      decoded.flow = Flow::kEnd;
    } else if (description.isIndirectBranch()) {
      decoded.flow = Flow::kIndirect;
    }
    return decoded;
  }

 private:
  std::unique_ptr<llvm::MCRegisterInfo> registers_;
  std::unique_ptr<llvm::MCAsmInfo> syntax_;
  std::unique_ptr<llvm::MCSubtargetInfo> subtarget_;
  std::unique_ptr<llvm::MCInstrInfo> instructions_;
  llvm::MCContext context_;
  std::unique_ptr<llvm::MCDisassembler> disassembler_;
  std::unique_ptr<llvm::MCInstrAnalysis> analysis_;
  std::unique_ptr<llvm::MCInstPrinter> printer_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Decoder>> Decoder::For(const MachineKernel& kernel) {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::InitializeAllTargetInfos();
    llvm::InitializeAllTargetMCs();
    llvm::InitializeAllDisassemblers();
  });
  const bool is_amd = kernel.backend == Backend::kHip;
  const llvm::Triple triple(is_amd ? "amdgcn-amd-amdhsa" : kernel.processor + "-linux-gnu");
  std::string ignored;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, ignored);
  // LLVM ends the process if it is asked to decode anything before GFX8.
  if (target == nullptr || (is_amd && llvm::AMDGPU::getIsaVersion(kernel.processor).Major < 8))
    return BadInput(Version(), " cannot disassemble code for ", kernel.processor);
  if (is_amd) {
    const bool may_choose = llvm::AMDGPU::getIsaVersion(kernel.processor).Major >= 10;
    return std::make_unique<LlvmDecoder>(
        *target, triple, kernel.processor,
        may_choose && kernel.lanes == 64 ? "+wavefrontsize64" : "");
  }
  return std::make_unique<LlvmDecoder>(*target, triple, "", triple.isAArch64() ? "+all" : "");
}

std::string Decoder::Version() { return "LLVM " LLVM_VERSION_STRING; }

}  // namespace gridmark::codegen
