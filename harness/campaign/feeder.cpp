#include "harness/campaign/feeder.h"

namespace stridefuzz {

Feeder::Feeder(const Setup& setup, const FuzzerSettings& settings, Board& board, Slot& slot, const Channel& supervisor)
    : target_(*setup.target),
      runs_(settings.job.runs),
      slot_(slot),
      pool_(op_pool(target_, settings.ops)),
      examiner_(setup, settings.job.timeout_seconds, board, slot, supervisor),
      selector_(target_, board, [this](const Signature& calls) { return examiner_.avoids(calls); }),
      random_(settings.job.seed) {}

void Feeder::feed(const Program& program) {
  constexpr int kSlices = 2;
  constexpr int kChains = 10;
  for (int i = 0; i < kSlices; ++i) {
    Program slice = short_programs_.slice(program, random_.next());
    const auto is_wanted = [&](const Call& call) {
      return call.op->is_declaration() || std::find(pool_.begin(), pool_.end(), call.op) != pool_.end();
    };
    if (std::all_of(slice.calls.begin(), slice.calls.end(), is_wanted)) selector_.offer(std::move(slice));
  }
  for (int i = 0; i < kChains; ++i) selector_.offer(short_programs_.chain(random_.next()));
  offered_ += kSlices + kChains;
  const auto batch = static_cast<int64_t>(target_.pace.batch);
  if (offered_ < batch * target_.pace.candidates) return;
  offered_ = 0;
  const std::vector<Program> programs = selector_.take(runs_ < 0 ? batch : std::min(batch, runs_ - slot_.runs));
  slot_.runs += std::ssize(programs);
  examiner_.examine(programs);
}

}  // namespace stridefuzz
