#include "harness/supervise/sandbox.h"

#include <fmt/format.h>

#include "harness/cases/case.h"
#include "harness/cases/encoding.h"
#include "harness/supervise/messages.h"
#include "harness/supervise/recorder.h"
#include "harness/system/watchdog.h"

namespace stridefuzz {
namespace {

constexpr char kCheck = 'c';
constexpr char kTrace = 't';
constexpr Patience kStartPatience{120, int64_t{16} << 30};

}  // namespace

Divergence death_by(const Ending& ending, size_t position) {
  return {position, Kind::Crash, "the process ends with " + ending.description};
}

Divergence hang_at(size_t position) { return {position, Kind::Hang, "the call does not return"}; }

Divergence runaway_memory_at(size_t position) { return {position, Kind::Crash, "the process takes ever more memory"}; }

void Sandbox::serve(Channel& channel) {
  std::unique_ptr<Judge> judge;
  try {
    judge = start_target(setup_, budget_);
  } catch (const InputError& error) {
    return channel.send(error.what());
  }
  channel.send("");
  Recorder recorder(board_, *slot_);
  Program program;
  while (const std::optional<std::string> request = channel.receive()) {
    if (!decode_program(std::string_view(*request).substr(1), program))
      throw std::logic_error("a malformed program was sent");
    if (request->front() == kCheck) {
      channel.send(pack_verdict(recorder.check(*judge, program, /*spare_last=*/true)));
    } else {
      judge->trace(program, [&](const Program& nested) { channel.send(encode_program(nested)); });
      channel.send("");
    }
  }
}

void Sandbox::start() {
  if (child_) return;
  child_.emplace([this](Channel& channel) { serve(channel); });
  Verdict death;
  const std::optional<std::string> complaint = await(kStartPatience, death);
  if (complaint && complaint->empty()) return;
  const std::string output = child_->output_tail();
  reset();
  if (complaint) throw InputError(*complaint);
  throw TargetError(
      fmt::format("the target {} does not start: {}\n{}", setup_.target->name, death.value().detail, output));
}

std::optional<std::string> Sandbox::await(Patience patience, Verdict& death) {
  constexpr int kPollMilliseconds = 2;
  Child& child = child_.value();
  std::optional<Watchdog> watchdog;
  while (!wait_for(child.channel(), kPollMilliseconds)) {
    if (!watchdog) watchdog.emplace(child.pid());
    if (watchdog->sample() > patience.seconds) death = hang_at(slot_->position);
    if (watchdog->grown_bytes() > patience.bytes) death = runaway_memory_at(slot_->position);
    if (death) return std::nullopt;
  }
  std::optional<std::string> message = child.channel().receive();
  if (!message) death = death_by(child.wait(), slot_->position);
  return message;
}

Verdict Sandbox::check(const Program& program, Patience patience) {
  if (program.calls.empty()) return std::nullopt;
  start();
  slot_->position = program.calls.size() - 1;
  child_->channel().send(kCheck + encode_program(program));
  Verdict verdict;
  if (const std::optional<std::string> reply = await(patience, verdict)) {
    std::string_view rest = *reply;
    verdict = unpack_verdict(rest);
  }
  if (verdict && is_lethal(verdict->kind)) reset();
  return verdict;
}

std::vector<Program> Sandbox::nested_calls(const Program& program, Patience patience) {
  constexpr size_t kMostCalls = 200;
  start();
  child_->channel().send(kTrace + encode_program(program));
  std::vector<Program> calls;
  Verdict death;
  while (calls.size() < kMostCalls) {
    const std::optional<std::string> message = await(patience, death);
    if (!message || message->empty()) break;
    if (!decode_program(*message, calls.emplace_back())) calls.pop_back();
  }
  reset();
  return calls;
}

}  // namespace stridefuzz
