#include "runners/drivers/driver.h"

namespace gridmark {

absl::Status Enqueue(const Work& work) {
  for (const Step& step : work) GM_RETURN_IF_ERROR(WithContext(step.name, step.enqueue()));
  return absl::OkStatus();
}

Work Repeat(const Work& work, int count) {
  Work repeated;
  for (int i = 0; i < count; ++i) repeated.insert(repeated.end(), work.begin(), work.end());
  return repeated;
}

absl::StatusOr<std::string> DownloadBytes(Driver& driver, DeviceAddress from, int64_t bytes) {
  std::string copy(bytes, '\0');
  GM_RETURN_IF_ERROR(driver.Download(copy.data(), from, bytes));
  return copy;
}

}  // namespace gridmark
