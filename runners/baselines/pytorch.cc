#include "runners/baselines/pytorch.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <string_view>

#include "runners/python/python_process.h"

namespace gridmark {
namespace {

constexpr int64_t kExchangeAlignment = 256;

// One program's work in the Python, and the file through which their buffers travel.
class PytorchWork {
 public:
  PytorchWork(Driver& driver, std::shared_ptr<PythonProcess> python, int slot)
      : driver_(driver),
        python_(std::move(python)),
        slot_(slot),
        file_(python_->folder() / absl::StrCat("buffers-", slot)) {}
  PytorchWork(const PytorchWork&) = delete;
  PytorchWork& operator=(const PytorchWork&) = delete;

  ~PytorchWork() {
    python_->Ask("unload", {{"slot", slot_}}).IgnoreError();
    if (memory_ != nullptr) munmap(memory_, size_);
    unlink(file_.c_str());
  }

  absl::Status Open(const Program& program, const BaselineBuffers& buffers, bool compiled) {
    GM_ASSIGN_OR_RETURN(const Json operation, ParseJson(program.operation));
    request_ = {{"slot", slot_},
                {"operation", operation},
                {"folder", absolute(buffers.folder).string()},
                {"compiled", compiled},
                {"threads", driver_.Threads()},
                {"file", absolute(file_).string()},
                {"inputs", Place(program, buffers.inputs, inputs_)},
                {"outputs", Place(program, buffers.outputs, outputs_)}};
    const int fd = open(file_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0) return absl::ErrnoToStatus(errno, file_.string());
    // A full disk would otherwise show as a signal.
    int error = posix_fallocate(fd, 0, size_);
    void* memory = MAP_FAILED;
    if (error == 0) memory = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (error == 0 && memory == MAP_FAILED) error = errno;
    close(fd);
    if (error != 0) return absl::ErrnoToStatus(error, file_.string());
    memory_ = static_cast<char*>(memory);
    return absl::OkStatus();
  }

  // Builds the work anew if the inputs are not those that it has.
  absl::Status Prepare() {
    std::vector<size_t> hashes;
    for (const Placed& input : inputs_) {
      GM_RETURN_IF_ERROR(driver_.Download(memory_ + input.offset, input.address, input.bytes));
      hashes.push_back(std::hash<std::string_view>()(
          {memory_ + input.offset, static_cast<size_t>(input.bytes)}));
    }
    if (std::exchange(hashes_, hashes) == hashes) return absl::OkStatus();
    GM_ASSIGN_OR_RETURN(const Json answer, python_->Ask("load_baseline", request_));
    way_ = FromJson<std::string>(answer).value_or("");
    return absl::OkStatus();
  }

  absl::Status Run() {
    GM_RETURN_IF_ERROR(python_->Ask("run_baseline", {{"slot", slot_}}).status());
    for (const Placed& output : outputs_)
      GM_RETURN_IF_ERROR(driver_.Upload(output.address, memory_ + output.offset, output.bytes));
    return absl::OkStatus();
  }

  // Which of PyTorch's ways was fastest.
  const std::string& way() const { return way_; }

 private:
  struct Placed {
    DeviceAddress address;
    int64_t offset;
    int64_t bytes;
  };

  Json Place(const Program& program, const std::map<int, DeviceAddress>& addresses,
             std::vector<Placed>& placed) {
    Json list = Json::array();
    for (const auto& [index, address] : addresses) {
      const Buffer& buffer = program.executable.buffers[index];
      list.push_back(buffer);
      list.back()["offset"] = size_;
      placed.push_back({address, size_, buffer.ByteSize()});
      size_ += (buffer.ByteSize() / kExchangeAlignment + 1) * kExchangeAlignment;
    }
    return list;
  }

  Driver& driver_;
  const std::shared_ptr<PythonProcess> python_;
  const int slot_;
  const std::filesystem::path file_;
  Json request_;
  std::vector<Placed> inputs_;
  std::vector<Placed> outputs_;
  char* memory_ = nullptr;
  int64_t size_ = 0;
  std::optional<std::vector<size_t>> hashes_;
  std::string way_;
};

class Pytorch : public BaselineLibrary {
 public:
  Pytorch(Driver& driver, bool compiled) : driver_(driver), compiled_(compiled) {}

  absl::StatusOr<BaselineWork> Load(const Program& program, const BaselineBuffers& buffers,
                                    BaselineResult& result) override {
    // A PyTorch that is missing is looked for once. One that a case has crashed starts again.
    if (version_.ok() && (python_ == nullptr || !python_->IsAlive())) version_ = Start();
    GM_ASSIGN_OR_RETURN(result.version, version_);
    result.threads = driver_.Threads();
    const int slot = ++slots_;
    const auto work = std::make_shared<PytorchWork>(driver_, python_, slot);
    absl::Status status = work->Open(program, buffers, compiled_);
    if (status.ok()) status = work->Prepare();
    if (!status.ok()) return absl::InternalError(status.message());
    result.core = work->way();
    Step step = python_->TimedStep("pytorch", slot);
    step.enqueue = [work] { return work->Run(); };
    return BaselineWork{.work = {step}, .setup = {{"copy", [work] { return work->Prepare(); }}}};
  }

 private:
  absl::StatusOr<std::string> Start() {
    python_.reset();
    GM_ASSIGN_OR_RETURN(const PythonEnvironment environment, DefaultPythonEnvironment());
    GM_ASSIGN_OR_RETURN(const std::shared_ptr<PythonProcess> python,
                        PythonProcess::Start({.environment = environment,
                                              .card = driver_.Card(),
                                              .cupti = driver_.GetTimer().Method() == "cupti"}));
    GM_ASSIGN_OR_RETURN(const Json version, python->Ask("find_pytorch", Json::object()));
    python_ = python;
    return FromJson<std::string>(version);
  }

  Driver& driver_;
  const bool compiled_;
  std::shared_ptr<PythonProcess> python_;
  absl::StatusOr<std::string> version_ = "";
  int slots_ = 0;
};

}  // namespace

// IREE's own tool times its modules, by another method.
bool SuitsPytorch(const Program& program) {
  return !program.operation.empty() && !program.executable.iree;
}

absl::StatusOr<std::unique_ptr<BaselineLibrary>> OpenPytorch(Driver& driver) {
  return std::make_unique<Pytorch>(driver, /*compiled=*/false);
}

absl::StatusOr<std::unique_ptr<BaselineLibrary>> OpenTorchCompile(Driver& driver) {
  return std::make_unique<Pytorch>(driver, /*compiled=*/true);
}

}  // namespace gridmark
