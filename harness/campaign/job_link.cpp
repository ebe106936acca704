#include "harness/campaign/job_link.h"

#include <bit>

#include "harness/cases/encoding.h"
#include "harness/supervise/messages.h"

namespace stridefuzz {
namespace {

constexpr char kNewHit = 'n';
constexpr char kRecognizedHit = 'r';
constexpr char kDiagnosis = 'd';

std::string packed(char type, const Program& program, const Divergence& divergence) {
  std::string message{type};
  pack_part(message, encode_program(program));
  pack_verdict(message, divergence);
  return message;
}

void hand_over(const std::string& message, const Channel& supervisor) {
  supervisor.send(message);
  if (!supervisor.receive()) _exit(1);
}

}  // namespace

bool is_sampled(int64_t hits) {
  const auto count = static_cast<uint64_t>(hits);
  return count > 1 && std::has_single_bit(count) && std::countr_zero(count) % 4 == 0;
}

void judge_and_report(Judge& judge, Recorder& recorder, const Program& program, const Slot& slot,
                      const Channel& supervisor) {
  const Verdict verdict = recorder.check(judge, program);
  if (!verdict) return;
  const std::optional<size_t> signature = recorder.recognize(program, *verdict);
  if (signature && !is_sampled(slot.hits[*signature])) return;
  hand_over(packed(signature ? kRecognizedHit : kNewHit, program, *verdict), supervisor);
}

void report_diagnosis(const Diagnosis& diagnosis, const Signature& hit, const Channel& supervisor) {
  std::string message = packed(kDiagnosis, diagnosis.program, diagnosis.divergence);
  pack_plain(message, diagnosis.signature);
  pack_part(message, diagnosis.layer);
  pack_plain(message, diagnosis.seconds);
  pack_plain(message, hit);
  hand_over(message, supervisor);
}

Report unpack_report(std::string_view message) {
  const char type = message.front();
  message.remove_prefix(1);
  Report report{take_program(message), take_verdict(message).value(), type == kRecognizedHit};
  if (type != kDiagnosis) return report;
  const Diagnosis diagnosis{report.program, report.divergence, take_plain<Signature>(message),
                            std::string(take_part(message)), take_plain<double>(message)};
  return {.diagnosis = diagnosis, .hit = take_plain<Signature>(message)};
}

}  // namespace stridefuzz
