// Debian's LLD loads Polly for link-time optimisation, which Gridmark never asks for.
#include <cstdlib>

// NOLINTNEXTLINE(readability-identifier-naming,misc-use-internal-linkage): LLVM looks for it.
void getPollyPluginInfo() { std::abort(); }
