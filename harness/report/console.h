// What a run prints: a live progress line on a terminal, plain lines in a log.
#pragma once

#include <string>

#include "harness/os/watchdog.h"

namespace stridefuzz {

class Console {
 public:
  // Lines go to stderr, for commands whose stdout is a case.
  void leave_stdout_alone() { lines_to_stderr_ = true; }

  void line(std::string_view text);
  // Its control characters are kept, so any text from outside must have been made printable.
  void coloured_line(std::string_view text);
  void warning(std::string_view text);

  // Whether it is time for another progress line.
  bool wants_progress() const;
  void progress(std::string_view text);
  void end_progress();

 private:
  bool lines_to_stderr_ = false;
  bool showing_progress_ = false;
  Clock::time_point last_progress_ = Clock::now();
};

bool is_terminal(int fd);

// 1234567 as "1,234,567".
std::string grouped(int64_t count);

}  // namespace stridefuzz
