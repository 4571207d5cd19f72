// Follows one NVTX range. It holds for all threads, since a framework may launch on another one
// than that which opened the range, as PyTorch's backward pass does.
#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <atomic>
#include <cctype>
#include <cstdlib>

#include "runners/trace/tracer/tracer.h"

namespace gridmark::tracer {
namespace {

std::atomic<uint32_t> openings = 0;
std::atomic<int> open_count = 0;
// The stack of each domain, of whether each range on it is the chosen one.
thread_local std::unordered_map<const void*, std::vector<bool>> stacks;

// NVTX takes any pointer for the handle of a string, and this needs to tell only two kinds.
char chosen_string = 0;
char other_string = 0;

// "step" also stands for "step 12" and "step#3".
bool IsChosen(std::string_view name) {
  const char* chosen = std::getenv(spool::kRangeVariable);
  if (chosen == nullptr || !name.starts_with(chosen)) return false;
  const std::string_view wanted = chosen;
  name.remove_prefix(wanted.size());
  const auto is_letter = [](unsigned char c) { return std::isalpha(c) != 0; };
  return name.empty() || (!wanted.empty() && std::isdigit(wanted.back()) == 0 &&
                          std::ranges::none_of(name, is_letter));
}

bool IsChosen(const char* name) { return name != nullptr && IsChosen(std::string_view(name)); }

bool IsChosen(const wchar_t* name) {
  const std::wstring_view wide = name == nullptr ? L"" : name;
  return IsChosen(std::string_view(std::string(wide.begin(), wide.end())));
}

bool IsChosen(const nvtxEventAttributes_t* event) {
  switch (event == nullptr ? NVTX_MESSAGE_UNKNOWN : event->messageType) {
    case NVTX_MESSAGE_TYPE_ASCII:
      return IsChosen(event->message.ascii);
    case NVTX_MESSAGE_TYPE_UNICODE:
      return IsChosen(event->message.unicode);
    case NVTX_MESSAGE_TYPE_REGISTERED:
      return static_cast<void*>(event->message.registered) == &chosen_string;
    default:
      return false;
  }
}

constexpr nvtxRangeId_t kChosenId = 2;

template <typename Name>
nvtxRangeId_t StartIn(const void* /*domain*/, Name name) {
  if (!IsChosen(name)) return 1;
  if (open_count++ == 0) ++openings;
  return kChosenId;
}

void EndIn(const void* /*domain*/, nvtxRangeId_t id) {
  if (id == kChosenId) --open_count;
}

template <typename Name>
int PushIn(const void* domain, Name name) {
  std::vector<bool>& stack = stacks[domain];
  stack.push_back(StartIn(domain, name) == kChosenId);
  return static_cast<int>(stack.size()) - 1;
}

int PopIn(const void* domain) {
  std::vector<bool>& stack = stacks[domain];
  if (stack.empty()) return -1;
  if (stack.back()) EndIn(domain, kChosenId);
  stack.pop_back();
  return static_cast<int>(stack.size());
}

template <typename Name>
nvtxRangeId_t StartRange(Name name) {
  return StartIn(nullptr, name);
}
void EndRange(nvtxRangeId_t id) { EndIn(nullptr, id); }
template <typename Name>
int PushRange(Name name) {
  return PushIn(nullptr, name);
}
int PopRange() { return PopIn(nullptr); }

template <typename Name>
void* RegisterString(const void* /*domain*/, Name name) {
  return IsChosen(name) ? &chosen_string : &other_string;
}

// Only its address matters.
void* CreateDomain(const void* /*name*/) { return new char; }

int Attach(NvtxGetExportTableFunc_t get_table) {
  const auto* exports =
      static_cast<const NvtxExportTableCallbacks*>(get_table(NVTX_ETID_CALLBACKS));
  if (exports == nullptr) return 0;
  const auto set = [&](NvtxCallbackModule module, unsigned id, auto* function) {
    NvtxFunctionTable table = nullptr;
    unsigned size = 0;
    if (exports->GetModuleFunctionTable(module, &table, &size) != 0 && id < size)
      *table[id] = reinterpret_cast<NvtxFunctionPointer>(function);
  };
  using Attributes = const nvtxEventAttributes_t*;
  constexpr NvtxCallbackModule kCore = NVTX_CB_MODULE_CORE;
  constexpr NvtxCallbackModule kDomains = NVTX_CB_MODULE_CORE2;
  set(kCore, NVTX_CBID_CORE_RangeStartEx, StartRange<Attributes>);
  set(kCore, NVTX_CBID_CORE_RangeStartA, StartRange<const char*>);
  set(kCore, NVTX_CBID_CORE_RangeStartW, StartRange<const wchar_t*>);
  set(kCore, NVTX_CBID_CORE_RangeEnd, EndRange);
  set(kCore, NVTX_CBID_CORE_RangePushEx, PushRange<Attributes>);
  set(kCore, NVTX_CBID_CORE_RangePushA, PushRange<const char*>);
  set(kCore, NVTX_CBID_CORE_RangePushW, PushRange<const wchar_t*>);
  set(kCore, NVTX_CBID_CORE_RangePop, PopRange);
  set(kDomains, NVTX_CBID_CORE2_DomainRangeStartEx, StartIn<Attributes>);
  set(kDomains, NVTX_CBID_CORE2_DomainRangeEnd, EndIn);
  set(kDomains, NVTX_CBID_CORE2_DomainRangePushEx, PushIn<Attributes>);
  set(kDomains, NVTX_CBID_CORE2_DomainRangePop, PopIn);
  set(kDomains, NVTX_CBID_CORE2_DomainRegisterStringA, RegisterString<const char*>);
  set(kDomains, NVTX_CBID_CORE2_DomainRegisterStringW, RegisterString<const wchar_t*>);
  set(kDomains, NVTX_CBID_CORE2_DomainCreateA, CreateDomain);
  set(kDomains, NVTX_CBID_CORE2_DomainCreateW, CreateDomain);
  return 1;
}

}  // namespace

uint32_t OpenRange() { return open_count > 0 ? openings.load() : 0; }

}  // namespace gridmark::tracer

// Each copy of NVTX in the program calls this, in the library that NVTX_INJECTION64_PATH names.
extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
  return gridmark::tracer::Attach(get_table);
}
