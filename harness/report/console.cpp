#include "harness/report/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "harness/report/escaping.h"

namespace stridefuzz {
namespace {

// A failed write to the console must not end a run, so errors are ignored.
void put(std::FILE* stream, std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
}

}  // namespace

bool is_terminal(int fd) {
  const char* kind = std::getenv("TERM");
  return isatty(fd) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

void Console::line(std::string_view text) { coloured_line(printable(text)); }

void Console::coloured_line(std::string_view text) {
  end_progress();
  put(lines_to_stderr_ ? stderr : stdout, std::string(text) + "\n");
}

void Console::warning(std::string_view text) {
  end_progress();
  put(stderr, "stridefuzz: " + printable(text) + "\n");
}

bool Console::wants_progress() const {
  static const double interval = is_terminal(STDERR_FILENO) ? 0.2 : 10;
  return seconds_since(last_progress_) >= interval;
}

void Console::progress(std::string_view text) {
  last_progress_ = Clock::now();
  if (!is_terminal(STDERR_FILENO)) return put(stderr, std::string(text) + "\n");
  winsize window{};
  const size_t width = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 1 ? window.ws_col - 1 : 79;
  put(stderr, "\r" + std::string(text.substr(0, width)) + "\x1b[K");
  showing_progress_ = true;
}

void Console::end_progress() {
  if (showing_progress_) put(stderr, "\r\x1b[K");
  showing_progress_ = false;
}

std::string grouped(int64_t count) {
  std::string digits = std::to_string(count);
  for (auto at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(at, ",");
  return digits;
}

}  // namespace stridefuzz
