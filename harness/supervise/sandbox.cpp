#include "harness/supervise/sandbox.h"

#include <fmt/format.h>

#include <utility>

#include "harness/cases/case.h"
#include "harness/cases/encoding.h"
#include "harness/supervise/messages.h"
#include "harness/supervise/recorder.h"
#include "harness/system/watchdog.h"

namespace stridefuzz {
namespace {

constexpr char kCheck = 'c';
constexpr char kTrace = 't';
constexpr char kShow = 's';
// How a reply begins.
constexpr char kAnswer = 'a';
constexpr char kBadInput = 'i';
constexpr char kBroken = 'b';
constexpr Patience kStartPatience{120, int64_t{16} << 30};

class SightingSender final : public Watcher {
 public:
  explicit SightingSender(const Channel& channel) : channel_(channel) {}

  bool wants_sightings() const override { return true; }
  void sighted(const Sighting& sighting) override {
    std::string message{kAnswer};
    pack_sighting(message, sighting);
    channel_.send(message);
  }

 private:
  const Channel& channel_;
};

}  // namespace

Patience patience_for(const Program& program, Budget budget, double timeout_seconds, bool brief) {
  Interpreter reference(budget, Tracking::LayoutsOnly);
  double elements = 0;
  for (int32_t i = 0; std::cmp_less(i, program.calls.size()); ++i) {
    reference.step(program.calls[i]);
    if (const Tensor* result = reference.find({i, 0}))
      elements += static_cast<double>(std::min(result->numel(), budget.elements));
  }
  const int64_t bytes = reference.memory().bytes_in_use();
  const double work =
      (1e-6 * (elements + static_cast<double>(bytes))) + (1e-4 * static_cast<double>(program.calls.size()));
  if (brief) return {(timeout_seconds / 200) + work, (int64_t{32} << 20) + (16 * bytes)};
  return {timeout_seconds + work, Patience{}.bytes + (16 * bytes)};
}

Divergence death_by(const Ending& ending, size_t position) {
  return {position, Kind::Crash, "the process ends with " + ending.description};
}

Divergence hang_at(size_t position) { return {position, Kind::Hang, "the call does not return"}; }

Divergence runaway_memory_at(size_t position) { return {position, Kind::Crash, "the process takes ever more memory"}; }

void Sandbox::answer(Judge& judge, Channel& channel) {
  Recorder recorder(board_, *slot_);
  while (const std::optional<std::string> request = channel.receive()) {
    std::vector<Program> programs;
    for (std::string_view rest = std::string_view(*request).substr(1); !rest.empty();)
      programs.push_back(take_program(rest));
    std::string reply{kAnswer};
    if (request->front() == kTrace) {
      judge.trace(programs.front(), [&](const Program& nested) { channel.send(kAnswer + encode_program(nested)); });
    } else if (request->front() == kShow) {
      SightingSender sender(channel);
      judge.check(programs.front(), sender);
    } else if (setup_.target->style == Style::Whole) {
      for (const Verdict& verdict : recorder.check_together(judge, programs)) pack_verdict(reply, verdict);
    } else {
      for (const Program& program : programs) pack_verdict(reply, recorder.check(judge, program, /*spare_last=*/true));
    }
    channel.send(reply);
  }
}

void Sandbox::serve(Channel& channel) {
  try {
    const std::unique_ptr<Judge> judge = start_target(setup_, budget_);
    channel.send(std::string{kAnswer});
    answer(*judge, channel);
  } catch (const InputError& error) {
    channel.send(kBadInput + std::string(error.what()));
  } catch (const TargetError& error) {
    channel.send(kBroken + std::string(error.what()));
  }
}

void Sandbox::start() {
  if (child_) return;
  child_.emplace([this](Channel& channel) { serve(channel); });
  Verdict death;
  if (await(kStartPatience, death)) return;
  const std::string output = child_->output_tail();
  reset();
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
  if (!message) {
    death = death_by(child.wait(), slot_->position);
    return std::nullopt;
  }
  if (message->front() == kAnswer) return message->substr(1);
  reset();
  if (message->front() == kBadInput) throw InputError(message->substr(1));
  throw TargetError(fmt::format("the target {} cannot run: {}", setup_.target->name, message->substr(1)));
}

std::vector<Verdict> Sandbox::check_halves(std::span<const Program> programs, Patience patience) {
  std::vector<Verdict> verdicts = check_all(programs.first(programs.size() / 2), patience);
  for (Verdict& verdict : check_all(programs.subspan(programs.size() / 2), patience))
    verdicts.push_back(std::move(verdict));
  return verdicts;
}

std::vector<Verdict> Sandbox::check_all(std::span<const Program> programs, Patience patience) {
  if (programs.empty() || (programs.size() == 1 && programs[0].calls.empty()))
    return std::vector<Verdict>(programs.size());
  if (setup_.target->leaks && programs.size() > 1) return check_halves(programs, patience);
  if (setup_.target->leaks) reset();
  start();
  slot_->position = programs.back().calls.size() - 1;
  std::string request{kCheck};
  for (const Program& program : programs) pack_part(request, encode_program(program));
  const std::unique_ptr<Tally> before = programs.size() > 1 ? std::make_unique<Tally>(slot_->tally) : nullptr;
  child_->channel().send(request);
  std::vector<Verdict> verdicts;
  Verdict death;
  if (const std::optional<std::string> reply = await(patience, death)) {
    for (std::string_view rest = *reply; !rest.empty();) verdicts.push_back(take_verdict(rest));
    return verdicts;
  }
  reset();
  if (programs.size() == 1) return {death};
  slot_->tally = *before;
  return check_halves(programs, patience);
}

std::vector<std::string> Sandbox::stream(char type, const Program& program, Patience patience) {
  constexpr size_t kMostMessages = 400;
  start();
  std::string request{type};
  pack_part(request, encode_program(program));
  child_->channel().send(request);
  std::vector<std::string> messages;
  Verdict death;
  while (messages.size() < kMostMessages) {
    std::optional<std::string> message = await(patience, death);
    if (!message || message->empty()) break;
    messages.push_back(std::move(*message));
  }
  reset();
  return messages;
}

std::vector<Program> Sandbox::nested_calls(const Program& program, Patience patience) {
  std::vector<Program> calls;
  for (const std::string& message : stream(kTrace, program, patience)) {
    if (!decode_program(message, calls.emplace_back())) calls.pop_back();
  }
  return calls;
}

std::vector<Sighting> Sandbox::sightings(const Program& program, Patience patience) {
  reset();
  std::vector<Sighting> all;
  for (const std::string& message : stream(kShow, program, patience)) all.push_back(read_sighting(message));
  return all;
}

}  // namespace stridefuzz
