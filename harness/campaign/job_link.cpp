#include "harness/campaign/job_link.h"

#include <bit>

#include "harness/cases/encoding.h"
#include "harness/supervise/messages.h"

namespace stridefuzz {
namespace {

// The 16th hit of a signature, the 256th, the 4096th and so on.
bool is_sampled(int64_t hits) {
  const auto count = static_cast<uint64_t>(hits);
  return count > 1 && std::has_single_bit(count) && std::countr_zero(count) % 4 == 0;
}

}  // namespace

void judge_and_report(Judge& judge, Recorder& recorder, const Program& program, const Slot& slot,
                      const Channel& supervisor) {
  const Verdict verdict = recorder.check(judge, program);
  if (!verdict) return;
  const std::optional<size_t> signature = recorder.recognize(program, *verdict);
  if (signature && !is_sampled(slot.hits[*signature])) return;
  supervisor.send(pack_verdict(verdict, (signature ? "r" : "n") + encode_program(program)));
  if (!supervisor.receive()) _exit(1);
}

Report unpack_report(std::string_view message) {
  Report report{{}, unpack_verdict(message).value(), message.starts_with('r')};
  if (!decode_program(message.substr(1), report.program)) throw std::runtime_error("a job sent a malformed program");
  return report;
}

}  // namespace stridefuzz
