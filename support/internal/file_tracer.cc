#include "support/internal/file_tracer.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstring>
#include <optional>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "support/file.h"

namespace gridmark {

FileStamp FileStamp::Of(const std::filesystem::path& path) {
  struct stat info{};
  if (stat(path.c_str(), &info) != 0) return {};
  const auto ns = [](const timespec& time) {
    return static_cast<int64_t>(time.tv_sec * uint64_t{1'000'000'000} + time.tv_nsec);
  };
  return {info.st_mode, static_cast<int64_t>(info.st_ino), info.st_size, ns(info.st_mtim),
          ns(info.st_ctim)};
}

namespace internal {
namespace {

namespace fs = std::filesystem;

enum class Use {
  kLook,
  kRead,
  kOpen,     // The flags follow the path.
  kOpenHow,  // A pointer to the flags follows the path.
  kExecute,
  kList,
  kCreate,
  kReplace,
  kConnect,
  kMount,
  kRing,
  kDebug,
};

struct SystemCall {
  int number;
  Use use;
  // Indices of arguments. A relative path starts at `folder`, or else at the working folder.
  int path = -1;
  int folder = -1;
  // The call is of interest only if the argument `flags` has `flag`, or only if it lacks it.
  int flags = -1;
  uint32_t flag = 0;
  bool needs_flag = false;
};

#if defined(__x86_64__)
constexpr uint32_t kArchitecture = AUDIT_ARCH_X86_64;
#else
constexpr uint32_t kArchitecture = AUDIT_ARCH_AARCH64;
#endif

// A call with two paths has a row for each.
constexpr SystemCall kSystemCalls[] = {
    {SYS_openat, Use::kOpen, 1, 0},
    {SYS_openat2, Use::kOpenHow, 1, 0},
    // With AT_EMPTY_PATH these are fstat, which follows nearly every open.
    {SYS_newfstatat, Use::kLook, 1, 0, 3, AT_EMPTY_PATH},
    {SYS_statx, Use::kLook, 1, 0, 2, AT_EMPTY_PATH},
    {SYS_faccessat, Use::kLook, 1, 0},
    {SYS_faccessat2, Use::kLook, 1, 0},
    {SYS_readlinkat, Use::kLook, 1, 0},
    {SYS_chdir, Use::kLook, 0},
    {SYS_execve, Use::kExecute, 0},
    {SYS_execveat, Use::kExecute, 1, 0},
    {SYS_getdents64, Use::kList, -1, 0},
    {SYS_mkdirat, Use::kCreate, 1, 0},
    {SYS_mknodat, Use::kCreate, 1, 0},
    {SYS_symlinkat, Use::kCreate, 2, 1},
    {SYS_unlinkat, Use::kReplace, 1, 0},
    {SYS_linkat, Use::kRead, 1, 0},
    {SYS_linkat, Use::kCreate, 3, 2},
    {SYS_renameat, Use::kRead, 1, 0},
    {SYS_renameat, Use::kReplace, 3, 2},
    {SYS_renameat2, Use::kRead, 1, 0},
    {SYS_renameat2, Use::kReplace, 3, 2},
#if defined(__x86_64__)
    {SYS_open, Use::kOpen, 0},
    {SYS_creat, Use::kReplace, 0},
    {SYS_stat, Use::kLook, 0},
    {SYS_lstat, Use::kLook, 0},
    {SYS_access, Use::kLook, 0},
    {SYS_readlink, Use::kLook, 0},
    {SYS_getdents, Use::kList, -1, 0},
    {SYS_mkdir, Use::kCreate, 0},
    {SYS_symlink, Use::kCreate, 1},
    {SYS_unlink, Use::kReplace, 0},
    {SYS_link, Use::kRead, 0},
    {SYS_link, Use::kCreate, 1},
    {SYS_rename, Use::kRead, 0},
    {SYS_rename, Use::kReplace, 1},
#endif
    {SYS_connect, Use::kConnect},
    {SYS_mount, Use::kMount},
    {SYS_move_mount, Use::kMount},
    {SYS_chroot, Use::kMount},
    {SYS_pivot_root, Use::kMount},
    {SYS_setns, Use::kMount},
    {SYS_io_uring_setup, Use::kRing},
    {SYS_ptrace, Use::kDebug},
    // LeakSanitizer starts its own tracer so.
    {SYS_clone, Use::kDebug, -1, -1, 0, CLONE_UNTRACED, true},
};

// Where libc asks for the names of users, and logs.
constexpr std::array kSystemSockets = {"/var/run/nscd/", "/run/nscd/", "/run/systemd/",
                                       "/var/lib/sss/", "/dev/log"};

std::vector<sock_filter> Filter() {
  const auto load = [](size_t offset) -> sock_filter {
    return BPF_STMT(BPF_LD | BPF_W | BPF_ABS, static_cast<uint32_t>(offset));
  };
  const auto skip_unless = [](uint16_t test, uint32_t value, uint8_t count) -> sock_filter {
    return BPF_JUMP(BPF_JMP | test | BPF_K, value, 0, count);
  };
  const sock_filter trace = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE);
  const sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  std::vector<sock_filter> filter = {load(offsetof(seccomp_data, arch)),
                                     BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kArchitecture, 1, 0),
                                     trace, load(offsetof(seccomp_data, nr))};
  for (const SystemCall& call : kSystemCalls) {
    if (call.flags < 0) {
      filter.insert(filter.end(), {skip_unless(BPF_JEQ, call.number, 1), trace});
      continue;
    }
    filter.insert(filter.end(), {skip_unless(BPF_JEQ, call.number, 4),
                                 load(offsetof(seccomp_data, args) + sizeof(uint64_t) * call.flags),
                                 skip_unless(BPF_JSET, call.flag, 1),
                                 call.needs_flag ? trace : allow, call.needs_flag ? allow : trace});
  }
  filter.push_back(allow);
  return filter;
}

void InstallFilter() {
  std::vector<sock_filter> filter = Filter();
  const sock_fprog program = {static_cast<uint16_t>(filter.size()), filter.data()};
  // Without SPEC_ALLOW, kernels before 5.16 slow a filtered process with Spectre mitigations.
  const auto install = [&] {
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program);
  };
  // Only root may filter and still gain privileges.
  if (install() != 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0) install();
}

// Up to `size` bytes of a stopped thread's memory, or with `is_text` up to the first null.
std::optional<std::string> Peek(pid_t thread, uint64_t address, size_t size, bool is_text) {
  std::string bytes;
  // An aligned word never reaches into the next page, which may not be mapped.
  for (uint64_t at = address / sizeof(long) * sizeof(long); bytes.size() < size;
       at += sizeof(long)) {
    errno = 0;
    const long word = ptrace(PTRACE_PEEKDATA, thread, at, nullptr);
    if (errno != 0) return std::nullopt;
    for (size_t i = at < address ? address - at : 0; i < sizeof word && bytes.size() < size; ++i) {
      const char byte = reinterpret_cast<const char*>(&word)[i];
      if (is_text && byte == '\0') return bytes;
      bytes.push_back(byte);
    }
  }
  return bytes;
}

// The program on a script's #! line, which the kernel opens with no system call to see.
std::string InterpreterOf(const std::string& script) {
  std::array<char, 256> start{};  // As much as execve(2) reads.
  const int fd = open(script.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (fd < 0) return "";
  absl::string_view line(start.data(), std::max<ssize_t>(read(fd, start.data(), start.size()), 0));
  close(fd);
  if (!absl::ConsumePrefix(&line, "#!")) return "";
  line = absl::StripLeadingAsciiWhitespace(line);
  return std::string(line.substr(0, line.find_first_of(" \t\n")));
}

bool IsUnder(absl::string_view path, absl::string_view folder) {
  return absl::ConsumePrefix(&path, folder) && (path.empty() || path[0] == '/');
}

}  // namespace

FileTracer::FileTracer(const std::string& temp_dir) {
  if (pipe2(attached_.data(), O_CLOEXEC) != 0) attached_ = {-1, -1};
  if (std::error_code ignored; !temp_dir.empty())
    temp_dirs_ = {fs::path(temp_dir).lexically_normal(), fs::weakly_canonical(temp_dir, ignored)};
}

void FileTracer::AwaitAttach() {
  close(attached_[1]);
  // With no tracer, every call that the filter stops would fail.
  if (char byte = 0; read(attached_[0], &byte, 1) == 1) InstallFilter();
  close(attached_[0]);
}

void FileTracer::Attach(pid_t child) {
  constexpr long kOptions = PTRACE_O_TRACESECCOMP | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                            PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL;
  if (ptrace(PTRACE_SEIZE, child, nullptr, kOptions) != 0 || write(attached_[1], "", 1) != 1)
    NoteGap("this system does not allow ptrace");
  for (const int end : attached_) close(end);
}

void FileTracer::Resume(pid_t thread, int wait_status) {
  const int event = wait_status >> 16;
  const long signal = WSTOPSIG(wait_status);
  if (event == PTRACE_EVENT_SECCOMP) OnSystemCall(thread);
  // ptrace(2), "Group-stop": a process that a signal has stopped must stay so.
  const bool is_stopped = event == PTRACE_EVENT_STOP && signal != SIGTRAP;
  ptrace(is_stopped ? PTRACE_LISTEN : PTRACE_CONT, thread, nullptr, event == 0 ? signal : 0L);
}

void FileTracer::OnSystemCall(pid_t thread) {
  __ptrace_syscall_info info{};
  if (ptrace(PTRACE_GET_SYSCALL_INFO, thread, sizeof info, &info) <= 0) {
    if (errno != ESRCH) NoteGap("this system's kernel is older than Linux 5.3");
    return;
  }
  saw_any_ = true;
  if (info.arch != kArchitecture) return NoteGap("it runs a program of another architecture");
  const auto& arguments = info.seccomp.args;
  for (const SystemCall& call : kSystemCalls) {
    if (call.number != static_cast<int>(info.seccomp.nr)) continue;
    std::string path;
    if (call.path >= 0 || call.folder >= 0) {
      if (call.path >= 0 && arguments[call.path] == 0) continue;
      const std::optional<std::string> name =
          call.path < 0 ? "" : Peek(thread, arguments[call.path], PATH_MAX, /*is_text=*/true);
      if (!name && errno != ESRCH) NoteGap("it runs a program whose memory cannot be read");
      if (!name) continue;
      const int folder = call.folder < 0 ? AT_FDCWD : static_cast<int>(arguments[call.folder]);
      path = PathOf(thread, folder, *name);
      if (path.empty()) continue;
    }
    switch (call.use) {
      case Use::kLook:
      case Use::kRead:
        Look(path, call.use == Use::kRead);
        break;
      case Use::kOpen:
        OnOpen(path, arguments[call.path + 1]);
        break;
      case Use::kOpenHow: {
        uint64_t flags = O_RDONLY;
        if (const auto how = Peek(thread, arguments[call.path + 1], sizeof flags, false))
          std::memcpy(&flags, how->data(), sizeof flags);
        OnOpen(path, flags);
        break;
      }
      case Use::kExecute:
        OnExecute(path);
        break;
      case Use::kList:
        OnList(path);
        break;
      case Use::kCreate:
      case Use::kReplace:
        Write(path, call.use == Use::kReplace);
        break;
      case Use::kConnect:
        OnConnect(thread, arguments[1], arguments[2]);
        break;
      case Use::kMount:
        NoteGap("it runs in a container, where paths name other files");
        break;
      case Use::kRing:
        NoteGap("it uses io_uring");
        break;
      case Use::kDebug:
        trace_.hindered = true;
        break;
    }
  }
}

void FileTracer::OnOpen(const std::string& path, uint64_t flags) {
  if ((flags & O_TMPFILE) == O_TMPFILE) return;
  const bool replaces = (flags & O_TRUNC) != 0;
  if ((flags & O_ACCMODE) != O_WRONLY && !replaces) Look(path, /*reads=*/true);
  if (replaces || (flags & O_CREAT) != 0) Write(path, replaces);
}

void FileTracer::OnExecute(std::string path) {
  // execve(2): an interpreter may be a script itself, up to four times.
  for (int depth = 0; depth <= 4 && absl::StartsWith(path, "/"); ++depth) {
    Look(path, /*reads=*/true);
    const FileStamp stamp = FileStamp::Of(path);
    if (!S_ISREG(stamp.mode)) return;
    trace_.hindered |= (stamp.mode & (S_ISUID | S_ISGID)) != 0;
    path = InterpreterOf(path);
  }
}

void FileTracer::OnList(const std::string& folder) {
  if (IsIgnored(folder) || own_.contains(folder) || trace_.listings.contains(folder)) return;
  std::set<std::string>& names = trace_.listings[folder];
  for (const fs::path& path : PathsIn(folder)) names.insert(path.filename());
}

void FileTracer::OnConnect(pid_t thread, uint64_t address, uint64_t size) {
  sockaddr_un peer{};
  const std::string bytes =
      Peek(thread, address, std::min<uint32_t>(size, sizeof peer), false).value_or("");
  std::memcpy(&peer, bytes.data(), bytes.size());
  const std::string name(peer.sun_path, strnlen(peer.sun_path, sizeof peer.sun_path));
  if (peer.sun_family == AF_UNIX && !name.empty()) {
    const std::string path = PathOf(thread, AT_FDCWD, name);
    const auto is_it = [&](const char* socket) { return absl::StartsWith(path, socket); };
    if (IsIgnored(path) || std::ranges::any_of(kSystemSockets, is_it)) return;
    if (!FileStamp::Of(path).exists()) return Look(path, /*reads=*/false);
  }
  NoteGap("it talks to a server");
}

void FileTracer::Look(const std::string& path, bool reads) {
  if (IsIgnored(path) || own_.contains(path)) {
    // A link of its own may lead to an input. Those in /proc would be the tracer's.
    if (absl::StartsWith(path, "/proc/") || absl::StartsWith(path, "/dev/")) return;
    std::error_code error;
    const std::string real = fs::canonical(path, error);
    if (!error && real != path) Look(real, reads);
    return;
  }
  const auto [input, is_new] = trace_.inputs.try_emplace(path);
  if (is_new) input->second = FileStamp::Of(path);
  if (reads && S_ISFIFO(input->second.mode)) NoteGap("it reads a named pipe");
  // Python only looks at a source file if it has the bytecode.
  if (reads || absl::EndsWith(path, ".py")) read_.insert(path);
}

void FileTracer::Write(const std::string& path, bool replaces) {
  if (IsIgnored(path)) return;
  trace_.written.insert(path);
  const auto input = trace_.inputs.find(path);
  const bool existed =
      (input == trace_.inputs.end() ? FileStamp::Of(path) : input->second).exists();
  // What was read before it was written stays an input, and its stamp will show the change.
  if (existed && (!replaces || read_.contains(path))) return;
  trace_.inputs.erase(path);
  own_.insert(path);
}

// ".." stays, since after a link it does not undo the name before it. Empty if there is no path.
std::string FileTracer::PathOf(pid_t thread, int folder, std::string name) {
  if (!absl::StartsWith(name, "/")) {
    std::error_code error;
    const std::string start = fs::read_symlink(
        absl::StrCat("/proc/", thread, folder == AT_FDCWD ? "/cwd" : absl::StrCat("/fd/", folder)),
        error);
    if (error && folder == AT_FDCWD) NoteGap("its working folder is not in /proc");
    if (!absl::StartsWith(start, "/")) return "";
    name = absl::StrCat(start, "/", name);
  }
  std::string path;
  for (const absl::string_view part : absl::StrSplit(name, '/', absl::SkipEmpty())) {
    if (part != ".") absl::StrAppend(&path, "/", part);
  }
  return path.empty() ? "/" : path;
}

bool FileTracer::IsIgnored(const std::string& path) const {
  const auto holds_it = [&](const std::string& folder) { return IsUnder(path, folder); };
  return IsUnder(path, "/proc") || IsUnder(path, "/sys") ||
         (IsUnder(path, "/dev") && !IsUnder(path, "/dev/shm")) ||
         std::ranges::any_of(temp_dirs_, holds_it);
}

void FileTracer::NoteGap(const char* why) {
  if (trace_.gap.empty()) trace_.gap = why;
}

// Each item is a letter, a text and a null. An input's stamp follows it, and a name belongs to the
// listing before it. The gap comes last, so that a trace which is cut short has one.
std::string FileTracer::Encode() const {
  std::string encoded;
  const auto add = [&](char letter, const std::string& text) { encoded += letter + text + '\0'; };
  for (const auto& [path, stamp] : trace_.inputs) {
    add('i', path);
    encoded.append(reinterpret_cast<const char*>(&stamp), sizeof stamp);
  }
  for (const auto& [folder, names] : trace_.listings) {
    add('l', folder);
    for (const std::string& name : names) add('n', name);
  }
  for (const std::string& path : trace_.written) add('w', path);
  if (trace_.hindered) add('h', "");
  add('g', saw_any_ || !trace_.gap.empty() ? trace_.gap : "this system does not allow seccomp");
  return encoded;
}

FileTrace FileTracer::Decode(absl::string_view encoded) {
  FileTrace trace{.gap = "its tracer was killed"};
  std::string folder;
  for (size_t end = 0; (end = encoded.find('\0', 1)) != absl::string_view::npos;) {
    const char letter = encoded[0];
    const std::string text(encoded.substr(1, end - 1));
    encoded.remove_prefix(end + 1);
    if (letter == 'i' && encoded.size() >= sizeof(FileStamp)) {
      std::memcpy(&trace.inputs[text], encoded.data(), sizeof(FileStamp));
      encoded.remove_prefix(sizeof(FileStamp));
    }
    if (letter == 'l') trace.listings[folder = text];
    if (letter == 'n') trace.listings[folder].insert(text);
    if (letter == 'w') trace.written.insert(text);
    if (letter == 'h') trace.hindered = true;
    if (letter == 'g') trace.gap = text;
  }
  return trace;
}

}  // namespace internal
}  // namespace gridmark
