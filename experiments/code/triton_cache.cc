#include "experiments/code/triton_cache.h"

#include <re2/re2.h>

#include "support/file.h"
#include "support/json.h"

namespace gridmark {
namespace {

constexpr int64_t kMostTritonFileBytes = 64 << 20;

// The metadata lacks the values of constexpr arguments and the signature. They show in the first
// IR: as constants, as the sizes of tensors, and as the types and attributes of the parameters.
void AddTraitsOfIr(const std::string& ir, std::set<std::string>& traits) {
  static const RE2 kValue(R"((tensor<[\dx]+x(?:!tt\.ptr<)?\w+|arith\.constant \S+))", RE2::Latin1);
  static const RE2 kSignature(R"(tt\.func public @([^\n]*))", RE2::Latin1);
  static const RE2 kParameter(R"(%\w+: ([^\s,)]+(?: \{[^}]*\})?))", RE2::Latin1);
  std::string found;
  for (re2::StringPiece rest = ir; RE2::FindAndConsume(&rest, kValue, &found);)
    traits.insert(found);
  re2::StringPiece signature;
  RE2::PartialMatch(ir, kSignature, &signature);
  for (int i = 0; RE2::FindAndConsume(&signature, kParameter, &found); ++i)
    traits.insert(absl::StrCat(i, ": ", found));
}

}  // namespace

void AddTritonMetadata(const std::filesystem::path& binary, SideKernel& kernel) {
  const auto beside = [&](const char* extension) {
    return ReadFile(std::filesystem::path(binary).replace_extension(extension),
                    kMostTritonFileBytes)
        .value_or("");
  };
  const Json metadata = ParseJson(beside(".json")).value_or(Json());
  const auto number = [&](const char* key) -> std::optional<int64_t> {
    if (!metadata.contains(key) || !metadata[key].is_number_integer()) return std::nullopt;
    return std::clamp<int64_t>(metadata[key].get<int64_t>(), 0, INT32_MAX);
  };
  const std::optional<int64_t> warps = number("num_warps");
  if (!warps) return;
  kernel.launches = {{.block = {*warps * kernel.machine.lanes, 1, 1},
                      .cluster = number("num_ctas"),
                      .shared_bytes = number("shared")}};
  kernel.schedule = absl::StrCat(*warps, " warps");
  if (const std::optional<int64_t> stages = number("num_stages"))
    absl::StrAppend(&kernel.schedule, ", ", *stages, " stages");
  for (const char* option : {"num_warps", "num_stages", "num_ctas", "maxnreg", "waves_per_eu",
                             "kpack", "matrix_instr_nonkdim"}) {
    if (const std::optional<int64_t> value = number(option); value > 0)
      kernel.traits.insert(absl::StrCat(option, "=", *value));
  }
  AddTraitsOfIr(beside(".ttir"), kernel.traits);
}

}  // namespace gridmark
