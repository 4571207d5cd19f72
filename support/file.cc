#include "support/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>

#include "absl/cleanup/cleanup.h"
#include "support/interrupt.h"

namespace gridmark {

namespace fs = std::filesystem;

absl::StatusOr<std::string> ReadFile(const fs::path& path, int64_t max_bytes) {
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return absl::ErrnoToStatus(errno, path.string());
  absl::Cleanup closer = [fd] { close(fd); };

  struct stat info{};
  const int64_t size = fstat(fd, &info) == 0 ? info.st_size : 0;
  std::string content;
  if (size <= max_bytes) content.reserve(size);
  // The size is checked while reading too, because pipes and devices state none.
  while (size <= max_bytes && std::ssize(content) <= max_bytes) {
    char chunk[1 << 16];
    const ssize_t count = read(fd, chunk, sizeof chunk);
    if (count == 0) return content;
    if (count > 0) {
      content.append(chunk, count);
    } else if (errno != EINTR) {
      return absl::ErrnoToStatus(errno, path.string());
    }
  }
  return BadInput(path.string(), ": larger than the limit of ", max_bytes, " bytes");
}

absl::Status WriteAll(int fd, absl::string_view content) {
  while (!content.empty()) {
    const ssize_t count = write(fd, content.data(), content.size());
    if (count >= 0) {
      content.remove_prefix(count);
    } else if (errno != EINTR) {
      return absl::ErrnoToStatus(errno, "cannot write");
    }
  }
  return absl::OkStatus();
}

absl::Status WriteFileAtomically(const fs::path& path, absl::string_view content) {
  // As root, renaming would even replace /dev/null.
  if (std::error_code ignored; fs::is_other(path, ignored))
    return BadInput(path.string(), ": is a device or a pipe, and not a file");
  if (path.has_parent_path()) GM_RETURN_IF_ERROR(CreateDirectories(path.parent_path()));
  static std::atomic<int> serial = 0;
  const fs::path draft = path.parent_path() / absl::StrCat(".draft-", getpid(), "-", serial++);
  RemoveOnInterrupt(draft);
  const absl::Cleanup forget = [&] { ForgetOnInterrupt(draft); };
  const int fd = open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (fd < 0) return absl::ErrnoToStatus(errno, path.string());

  absl::Status status = WriteAll(fd, content);
  if (status.ok() && fdatasync(fd) != 0) status = absl::ErrnoToStatus(errno, "cannot write");
  close(fd);
  if (status.ok() && rename(draft.c_str(), path.c_str()) != 0) {
    status = absl::ErrnoToStatus(errno, "cannot replace");
  }
  if (!status.ok()) unlink(draft.c_str());
  return WithContext(path.string(), status);
}

absl::Status CreateDirectories(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (!error) return absl::OkStatus();
  return absl::ErrnoToStatus(error.value(), absl::StrCat(path.string(), ": cannot create folder"));
}

absl::StatusOr<TempDir> TempDir::Create(const fs::path& parent) {
  std::error_code error;
  const fs::path base = parent.empty() ? fs::temp_directory_path(error) : parent;
  if (error) return absl::ErrnoToStatus(error.value(), "no temporary folder (check TMPDIR)");
  GM_RETURN_IF_ERROR(CreateDirectories(base));
  std::string pattern = (base / "gridmark-XXXXXX").string();
  const BlockedSignals blocked;
  if (mkdtemp(pattern.data()) == nullptr) return absl::ErrnoToStatus(errno, base.string());
  RemoveOnInterrupt(pattern);
  return TempDir(pattern);
}

TempDir::~TempDir() {
  if (path_.empty()) return;
  std::error_code ignored;
  fs::remove_all(path_, ignored);
  ForgetOnInterrupt(path_);
}

std::vector<fs::path> PathsIn(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator it(folder, error); !error && it != end(it); it.increment(error))
    paths.push_back(it->path());
  std::ranges::sort(paths);
  return paths;
}

}  // namespace gridmark
