// From the timelines of a program's processes to its records.
#pragma once

#include <set>

#include "definitions/record.h"
#include "device_specs/catalog.h"
#include "runners/trace/steady_work.h"

namespace gridmark::trace {

struct RecordSettings {
  std::string program;
  Scope scope = Scope::kSteady;
  std::string settings_hash;
  // Cubins are copied into `code_folder`, and named from `records_folder`. Not if that is empty.
  std::filesystem::path code_folder;
  std::filesystem::path records_folder;
  bool was_cut_short = false;  // The program may have ended in the middle of a step.
};

// Takes one process at a time, and keeps only its steady work.
class RecordMaker {
 public:
  // `catalog` must outlive it.
  RecordMaker(RecordSettings settings, const DeviceCatalog& catalog)
      : settings_(std::move(settings)), catalog_(catalog) {}

  void Add(Timeline timeline);

  // For each kind of device that ran steady work, its kernels in the order of a step, and then the
  // whole. Processes and cards that do the same work, as the ranks of a job do, are pooled. The
  // files of the timelines' codes must still exist.
  absl::StatusOr<std::vector<Record>> Finish() const;

  // From now on, Finish copies no code.
  void KeepNoCode() { settings_.code_folder.clear(); }

  // The record of a program that has none of those. If it used no device, it is on `gpu`.
  Record RecordOfNothing(const std::optional<HostDevice>& gpu) const;

 private:
  struct Kernel {
    Code code;
    Shape shape;
    SteadyKernel steady;
    std::string family;
  };

  // The work of one process on one card.
  struct Track {
    uint64_t start_ns = 0;
    std::vector<Kernel> kernels;    // In the order of a step.
    std::vector<SteadyLoop> loops;  // They name kernels by their place in `kernels`.
  };

  // All on one kind of device.
  struct Group {
    HostDevice device;
    std::string driver;
    std::set<std::string> packages;
    std::set<std::string> tried;
    std::vector<Track> tracks;
    int64_t launches = 0;
    int64_t warmup_launches = 0;
    int processes = 0;
    std::optional<int64_t> peak_memory_bytes;
    bool sees_copies = false;
    bool sees_copy_bytes = false;
  };

  static Track TrackOf(SteadyWork work, const Timeline& timeline);
  static Track Pool(std::vector<Track> tracks);
  std::string DeviceName(const HostDevice& device) const;
  Record NewRecord(const std::string& kernel, const std::string& device) const;
  absl::Status AddRecords(const std::string& device, const Group& group,
                          std::vector<Record>& records) const;

  RecordSettings settings_;
  const DeviceCatalog& catalog_;
  std::map<std::string, Group> groups_;  // By the name of the device.
};

}  // namespace gridmark::trace
