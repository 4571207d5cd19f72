// Vendor libraries, opened at run time, and calls into them that return a Status.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/status.h"

namespace gridmark {

// The text for one of a library's error codes.
using DescribeError = std::function<std::string(int code)>;

// A library's function that returns zero on success.
template <typename... Args>
struct ApiCall {
  absl::Status operator()(Args... args) const {
    const int code = function(args...);
    if (code == 0) return absl::OkStatus();
    return absl::InternalError(absl::StrCat(name, ": ", describe(code)));
  }

  int (*function)(Args...) = nullptr;
  const char* name = "";
  DescribeError describe;
};

namespace internal {
template <typename Result, typename... Args>
ApiCall<Args...> ApiCallOf(Result (*)(Args...));

// Whether a call passes its arguments as the declared function expects them.
template <typename... Args, typename Result, typename... Declared>
constexpr bool SameArguments(ApiCall<Args...>*, Result (*)(Declared...)) {
  return sizeof(Result) == sizeof(int) && ((sizeof(Args) == sizeof(Declared)) && ...);
}
}  // namespace internal

// The ApiCall for a function that a vendor's header declares.
#define GM_API_CALL(declared) decltype(::gridmark::internal::ApiCallOf(&::declared))

// Binds `call` to the symbol `declared` + `suffix`, and holds it against that declaration.
#define GM_BIND(library, call, declared, suffix)                                                   \
  static_assert(::gridmark::internal::SameArguments(static_cast<decltype(call)*>(nullptr),         \
                                                    static_cast<decltype(&::declared)>(nullptr))); \
  (library).Bind(call, #declared suffix)

// An open library. It stays loaded until the process ends.
class SharedLibrary {
 public:
  // Opens the first of `names` that loads, from the loader's path and then from `folders`. Any of
  // them in the `chosen` folders comes first, unless the process has loaded one already. If the
  // environment variable `variable` is set, only the file that it names is tried.
  static absl::StatusOr<SharedLibrary> Open(const char* variable,
                                            const std::vector<std::string>& names,
                                            const std::vector<std::string>& folders = {},
                                            const std::vector<std::string>& chosen = {});

  // Null if there is no such symbol.
  template <typename Function>
  Function* Find(const char* name) const {
    return reinterpret_cast<Function*>(FindSymbol(name));
  }

  // Applies to the calls that are bound after it. The default prints the number.
  void SetErrorText(DescribeError describe) { describe_ = std::move(describe); }

  // The same with the library's own function of that name, if it has one.
  void SetErrorTextFrom(const char* name) {
    if (auto* get_text = Find<const char*(int)>(name)) SetErrorText(get_text);
  }

  template <typename... Args>
  void Bind(ApiCall<Args...>& call, const char* name) {
    call = {Find<int(Args...)>(name), name, describe_};
    if (call.function == nullptr) missing_.emplace_back(name);
  }

  // An error that lists what Bind did not find, if anything.
  absl::Status AllBound() const;

 private:
  SharedLibrary(void* handle, std::string name);

  void* FindSymbol(const char* name) const;

  void* handle_;
  std::string name_;
  DescribeError describe_;
  std::vector<std::string> missing_;
};

// Each of `subfolders` under each of the roots that the environment variables name, and then under
// each of `roots`.
std::vector<std::string> LibraryFolders(const std::vector<const char*>& variables,
                                        const std::vector<std::string>& roots,
                                        const std::vector<std::string>& subfolders);

// A program of a vendor's toolkit: under the root that `variable` names, or in PATH, or under
// `usual_root`.
absl::StatusOr<std::string> FindToolkitProgram(const std::string& name, const char* variable,
                                               const std::string& usual_root);

}  // namespace gridmark
