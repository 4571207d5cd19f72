// What Debian 12's headers and archives take from a newer glibc than 2.28, for the portable build.
// Each does what glibc's manual says, as far as its callers here need.
#include <dirent.h>
#include <fcntl.h>
#include <malloc.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <cstring>

// NOLINTBEGIN(readability-*,bugprone-reserved-identifier): the names are glibc's.
extern "C" {

// Zero only says that there may be other threads.
char __libc_single_threaded = 0;

uint32_t arc4random() noexcept {
  uint32_t value = 0;
  if (getentropy(&value, sizeof value) != 0) std::abort();
  return value;
}

// LLVM reads only this field, for its statistics.
struct mallinfo2 mallinfo2() noexcept {
#pragma clang diagnostic ignored "-Wdeprecated-declarations"
  return {.uordblks = static_cast<unsigned>(mallinfo().uordblks)};
}

ssize_t getdents64(int folder, void* entries, size_t bytes) noexcept {
  return syscall(SYS_getdents64, folder, entries, bytes);
}

// It is called between fork and exec, so it allocates nothing. Linux has close_range from 5.9 on.
void closefrom(int lowest) noexcept {
  if (syscall(SYS_close_range, lowest, ~0U, 0) == 0) return;
  const int folder = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) std::abort();
  alignas(dirent64) std::array<char, 4096> entries{};
  for (ssize_t size = 0; (size = getdents64(folder, entries.data(), entries.size())) > 0;) {
    for (ssize_t at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(&entries[at]);
      int descriptor = -1;
      std::from_chars(entry->d_name, entry->d_name + std::strlen(entry->d_name), descriptor);
      if (descriptor >= lowest && descriptor != folder) close(descriptor);
      at += entry->d_reclen;
    }
  }
  close(folder);
}

}  // extern "C"
// NOLINTEND(readability-*,bugprone-reserved-identifier)
