#include "harness/os/watchdog.h"

#include <algorithm>
#include <ctime>
#include <sstream>

#include "harness/os/files.h"

namespace stridefuzz {

Usage usage_of(pid_t pid) {
  Usage usage;
  std::string status;
  try {
    status = read_file("/proc/" + std::to_string(pid) + "/stat");
  } catch (const std::system_error&) {
    return usage;
  }
  // After the command's name come the state and, 21 fields on, the resident pages.
  std::istringstream fields(status.substr(status.rfind(')') + 1));
  std::string field;
  fields >> field;
  usage.sleeping = field == "S";
  for (int i = 0; i < 20; ++i) fields >> field;
  fields >> usage.resident_bytes;
  usage.resident_bytes *= sysconf(_SC_PAGESIZE);
  clockid_t clock = 0;
  timespec time{};
  if (clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &time) == 0) {
    usage.cpu_seconds = static_cast<double>(time.tv_sec) + (1e-9 * static_cast<double>(time.tv_nsec));
  }
  return usage;
}

double Watchdog::sample() {
  // A long gap means that the watcher itself was held up, and knows nothing of that time.
  constexpr double kLongestGap = 0.25;
  const Usage now = usage_of(pid_);
  const double spent = now.sleeping && last_.sleeping ? seconds_since(last_time_) : now.cpu_seconds - last_.cpu_seconds;
  counted_ += std::clamp(spent, 0.0, kLongestGap);
  last_ = now;
  last_time_ = Clock::now();
  return counted_;
}

}  // namespace stridefuzz
