#include "harness/campaign/job.h"

#include <fmt/format.h>

#include <cmath>

#include "harness/minimize/plainer_ops.h"
#include "harness/oracle/unsupported.h"
#include "harness/oracle/usage_drawing.h"
#include "harness/worker/libtorch.h"

namespace stridefuzz {
namespace {

constexpr int kWatchMilliseconds = 25;
constexpr double kSecondsToQuit = 1;
constexpr double kSecondsBetweenReports = 0.1;
constexpr int kDeathsOutsideTarget = 3;
constexpr size_t kMostWaiting = 1024;
constexpr std::string_view kOutOfTime = "diverges, but the time ran out before it was minimized";

// The plainest hits are minimized first, since they cost least and their cases fit most others.
int intricacy(const Program& program) {
  int total = 0;
  for (const Call& call : program.calls) total += call.op->is_declaration() ? 1 : 2 + (2 * elaborateness(*call.op));
  return total;
}

TriageSettings for_a_campaign(TriageSettings settings) {
  settings.steers = true;
  return settings;
}

// Ends a diagnosis between two of its experiments.
class TimedTestbed final : public Testbed {
 public:
  struct OutOfTime : std::exception {};

  explicit TimedTestbed(Testbed& inner) : inner_(inner) {}

  std::vector<Verdict> run(Side side, const Target& target, std::span<const Program> programs,
                           Conditions conditions) override {
    return in_time().run(side, target, programs, conditions);
  }
  std::vector<Program> nested_calls(const Target& target, const Program& program, Conditions conditions) override {
    return in_time().nested_calls(target, program, conditions);
  }

  std::function<bool()> is_late;

 private:
  Testbed& in_time() const { return is_late && is_late() ? throw OutOfTime() : inner_; }

  Testbed& inner_;
};

class Job {
 public:
  Job(TargetRun& target, Work& work, size_t number, const Shared<JobState>& state, const Channel& supervisor,
      const std::atomic<size_t>& filed)
      : target_(target), work_(work), number_(number), state_(state), supervisor_(supervisor), filed_(filed) {}

  void run() try {
    state_->sampled_share = triage_.settings().baseline != Baseline::None ? tuning().baseline_share : 0;
    const bool in_python = target_.setup().in_python();
    if (work_.blocks() != nullptr && in_python) target_.sandboxes().watch_lines(*work_.blocks());
    if (work_.has_unruled_ops()) sampled_.emplace(target_.sandboxes().apart());
    if (work_.blocks() != nullptr && !in_python) watch_libtorch(*work_.blocks());
    usage_random_ = Random(work_.seed(number_));
    while (!state_->must_stop && run_generator()) {
    }
    minimize_waiting(/*all=*/true);
    using enum Triage::Result;
    for (const auto& [rank, waiting] : waiting_) {
      if (examine_in_time(waiting, Triage::Effort::Recognize).value_or(NeedsMinimizing) == NeedsMinimizing)
        tally().retract(*waiting.hit.program.calls.back().op, kOutOfTime);
    }
    exchange({.excuses = sampled_ ? sampled_->excuses() : std::vector<LastExcuse>{}});
  } catch (const std::exception& error) {
    exchange({.trouble = error.what(), .gives_up = true});
  }

 private:
  struct Waiting {
    Hit hit;
    BatchMates mates;
  };

  const Tuning& tuning() const { return triage_.settings().tuning; }
  Tally& tally() { return state_->progress.tally; }

  // Gives the position of the finding that was filed last.
  size_t exchange(JobReport report) {
    report.diagnoses.insert(report.diagnoses.begin(), unreported_.begin(), unreported_.end());
    unreported_.clear();
    last_report_ = Clock::now();
    supervisor_.send(pack(report));
    const std::optional<std::string> reply = supervisor_.receive();
    if (!reply) _exit(1);
    std::vector<Diagnosis> news;
    unpack(*reply, news);
    seen_ += news.size();
    size_t position = Diagnosis::kNoFinding;
    for (const Diagnosis& diagnosis : news) position = target_.findings().file(diagnosis).position;
    return position;
  }

  size_t file(const Diagnosis& diagnosis) {
    if (diagnosis.status == FindingStatus::New && !diagnosis.program.calls.empty()) {
      if (const Op& op = *diagnosis.program.calls.back().op; !op.has_rule()) reply_.suspects.push_back(op.index);
    }
    if (!diagnosis.is_only_a_hit()) return exchange({{diagnosis}});
    const bool is_first = !target_.findings().all()[diagnosis.finding].listed;
    unreported_.push_back(diagnosis);
    if (is_first || seconds_since(last_report_) > kSecondsBetweenReports) exchange({});
    return target_.findings().file(diagnosis).position;
  }

  std::string answer() {
    const std::vector<Hazard>& hazards = target_.findings().hazards();
    state_->batch_size = batch_size();
    reply_.hazards.assign(hazards.begin() + static_cast<std::ptrdiff_t>(std::exchange(hazards_told_, hazards.size())),
                          hazards.end());
    return pack(std::exchange(reply_, {}));
  }

  // Infinite in a run without a time budget.
  double seconds_left() const {
    const Clock::time_point end = state_->stops_at;
    return end == Clock::time_point() ? INFINITY : -seconds_since(end);
  }

  // The generator learns only between batches, so one is to take about a second at the rate so far. Where a batch is
  // one compile, it may take half of the time that is left. A run without a time budget must repeat, so it measures
  // nothing.
  size_t batch_size() {
    constexpr double kSecondsForABatch = 1;
    if (seconds_left() == INFINITY) return tuning().batch;
    const double seconds = triage_.settings().target->batches ? seconds_left() / 2 : kSecondsForABatch;
    const double affordable = static_cast<double>(tally().programs) * seconds / seconds_since(started_);
    return static_cast<size_t>(std::clamp<double>(affordable, kSmallestBatch, kLargestBatch));
  }

  bool could_turn_red(const Hit& hit) const {
    return (triage_.settings().target->contract.demands(hit.worst().kind) || target_.run().options().strict) &&
           !target_.has_new_error();
  }

  // Nothing if the time runs out, which it never does for a hit that could turn a green run red.
  std::optional<Triage::Result> examine_in_time(const Waiting& waiting, Triage::Effort effort) {
    constexpr double kLeastGrace = 2;
    constexpr double kShareOfGrace = 0.03;
    testbed_.is_late = [&] {
      return -seconds_left() > std::max(kLeastGrace, kShareOfGrace * seconds_since(started_)) &&
             !could_turn_red(waiting.hit);
    };
    std::optional<Triage::Result> result;
    state_->is_judging = could_turn_red(waiting.hit);
    try {
      result = triage_.examine(waiting.hit, effort, waiting.mates).result;
    } catch (const TimedTestbed::OutOfTime&) {
      result.reset();
    }
    testbed_.is_late = nullptr;
    state_->is_judging = false;
    return result;
  }

  void examine(const Waiting& waiting, Triage::Effort effort, int rank) {
    if (seen_ < filed_) exchange({});
    const Op& op = *waiting.hit.program.calls.back().op;
    const std::optional<Triage::Result> result = examine_in_time(waiting, effort);
    if (!result) tally().retract(op, kOutOfTime);
    if (result == Triage::Result::EagerShowsTheSame)
      tally().retract(op, "eager shows the same, so the target is not blamed");
    if (result != Triage::Result::NeedsMinimizing) return;
    waiting_.emplace(rank, waiting);
    if (waiting_.size() > kMostWaiting)
      tally().retract(*waiting_.extract(--waiting_.end()).mapped().hit.program.calls.back().op, kOutOfTime);
  }

  void minimize_waiting(bool all) {
    const auto is_paid_for = [&] { return tries_spent_ * 100 / tuning().minimizing_share <= tally().programs; };
    while (!waiting_.empty() && !state_->must_stop && (all || is_paid_for())) {
      const int64_t before = triage_.tries();
      examine(waiting_.extract(waiting_.begin()).mapped(), Triage::Effort::Diagnose, 0);
      tries_spent_ += triage_.tries() - before;
    }
  }

  // A hit that could turn a green run red never waits. Of the others, the mild kinds wait until enough programs have
  // run to pay for minimizing them.
  void triage(const std::vector<Program>& programs, const std::vector<Verdict>& verdicts, int share) {
    constexpr int kHeadStartOfErrors = 4;
    const Target& target = *triage_.settings().target;
    std::multimap<std::pair<Kind, int>, Waiting> hits;
    for (auto& [position, hit] : triage_.screen(programs, verdicts, share)) {
      const std::pair key(hit.worst().kind, intricacy(hit.program));
      hits.emplace(key, Waiting{std::move(hit), batch_mates_of(position, programs, verdicts, target)});
    }
    for (const auto& [key, waiting] : hits) {
      const bool is_error = target.contract.demands(key.first);
      // A refusal from a new place in PyTorch is almost surely a bug of its own.
      const Divergence& worst = waiting.hit.worst();
      const bool is_unlike_others = key.first == Kind::Refuses && refusal_origins_.insert(worst.origin).second;
      const bool is_grave = is_error && (key.first <= Kind::Shape || is_unlike_others) && !state_->must_stop;
      examine(waiting, is_grave || could_turn_red(waiting.hit) ? Triage::Effort::Diagnose : Triage::Effort::Recognize,
              key.second - (is_error ? kHeadStartOfErrors : 0));
    }
    minimize_waiting(/*all=*/false);
  }

  // Runs or triages a batch. False if the generator's process may be corrupt, and must be restarted.
  bool take(const std::string& message) {
    std::vector<Program> programs;
    std::vector<Verdict> verdicts;
    unpack(message, programs, verdicts);
    const bool has_run = !verdicts.empty();
    for (Program& program : programs) {
      if (!has_run && work_.varies_usage()) draw_usage(program, *target_.setup().target, usage_random_);
    }
    if (!has_run && has_unruled_op(programs.front())) {
      SampledCalls::Batch batch = sampled_.value().run(std::move(programs), tally());
      // Further layouts pay only in libtorch, where generating a call costs more than running it. With --runs there are
      // none.
      if (tuning().is_linked() && target_.setup().target->style == Style::Stepwise && seconds_left() != INFINITY)
        sampled_->relay(batch, target_.findings().hazards(), usage_random_.next(), tally());
      reply_.feedback = std::move(batch.feedback);
      for (Feedback& feedback : reply_.feedback)
        feedback.reached_new_code = feedback.reached_new_code && !work_.is_blind();
      triage(batch.programs, batch.verdicts, tuning().baseline_share);
      return true;
    }
    if (!has_run) verdicts = target_.sandboxes().run_and_count(programs, tally());
    for (size_t i = 0; i < verdicts.size() && !has_run; ++i) {
      if (verdicts[i].new_blocks > 0 && !verdicts[i].is_unsafe()) reply_.leads.push_back(i);
      reply_.feedback.push_back({.has_run = !counts_against_the_target(verdicts[i].excuse)});
    }
    triage(programs, verdicts, has_run ? 1 : tuning().baseline_share);
    return !has_run || !verdicts.front().spoils_its_process(*target_.setup().target);
  }

  // A hang or runaway memory in the generator's process, if there is one.
  std::optional<Divergence> watch(Watchdog& watchdog, std::optional<int64_t>& settled_bytes) {
    const double stalled = watchdog.sample();
    const int64_t heartbeat = state_->heartbeat;
    const bool advanced = std::exchange(last_heartbeat_, heartbeat) != heartbeat;
    if (advanced || !state_->in_target) watchdog.reset();
    if (advanced) {
      deaths_outside_target_ = 0;
      settled_bytes = settled_bytes.value_or(watchdog.resident_bytes());
      state_->peak_bytes = std::max(state_->peak_bytes, watchdog.resident_bytes());
    }
    if (!state_->in_target) return std::nullopt;
    if (!advanced && stalled > target_.run().options().timeout_seconds) return hang_at(state_->progress.position);
    // A back end may need much to start with, so what counts then is growth.
    if (watchdog.resident_bytes() > settled_bytes.value_or(kMostGrowthBytes) + kMostGrowthBytes)
      return runaway_memory_at(state_->progress.position);
    return std::nullopt;
  }

  // Says whether to start it again.
  bool recover(Divergence death, const std::string& output) {
    if (!state_->in_target) {
      // Perhaps an earlier call corrupted the heap. There is no program to blame, but it is never passed over in
      // silence.
      const bool gives_up = ++deaths_outside_target_ == kDeathsOutsideTarget;
      exchange({.trouble = fmt::format("a job died outside the target: {}\n{}", death.detail, output),
                .gives_up = gives_up});
      return !gives_up;
    }
    const Program program = work_.last_program(*state_);
    death.position = std::min(death.position, program.calls.size() - 1);
    tally().count_call(*program.calls[death.position].op, 0);
    triage({program}, {{{death}}}, 1);
    return true;
  }

  // Says whether there is more to do.
  bool run_generator() {
    state_->in_target = false;
    work_.prepare(number_, *state_);
    catch_up_on_blocks();
    Child generator([&](Channel& channel) { work_.perform(number_, *state_, channel); });
    hazards_told_ = 0;
    reply_ = {};
    generator.channel().send(answer());
    Watchdog watchdog(generator.pid());
    std::optional<int64_t> settled_bytes;
    std::optional<Divergence> death;
    bool is_done = false;
    for (Clock::time_point watched = Clock::now(), running = watched; !death && !is_done;) {
      if (!wait_for(generator.channel(), kWatchMilliseconds) || seconds_since(watched) > kSecondsBetweenReports) {
        death = watch(watchdog, settled_bytes);
        generator.discard_old_output();
        watched = Clock::now();
        // A generator that is stuck inside the target is not killed early, since that may be a hang to report.
        if (!state_->must_stop || state_->in_target || wait_for(generator.channel(), 0)) running = watched;
        is_done = seconds_since(running) > kSecondsToQuit;
      } else if (const std::optional<std::string> message = generator.channel().receive()) {
        const bool is_sound = take(*message);
        last_heartbeat_ = -1;  // the wait for the triage is no stall
        if (!is_sound) break;
        generator.channel().send(answer());
      } else {
        const Ending ending = generator.wait();
        is_done = ending.succeeded && !state_->in_target;
        if (!is_done) death = death_by(ending, state_->progress.position);
      }
    }
    const std::string output = generator.output_tail();
    generator.kill();
    work_.tidy(number_);
    return death ? recover(*death, output) : !is_done;
  }

  TargetRun& target_;
  Work& work_;
  size_t number_;
  const Shared<JobState>& state_;
  const Channel& supervisor_;
  const std::atomic<size_t>& filed_;
  TimedTestbed testbed_{target_.sandboxes()};
  Triage triage_{for_a_campaign(target_.triage().settings()), testbed_, target_.findings(),
                 [this](const Diagnosis& diagnosis) { return file(diagnosis); }};
  size_t seen_ = 0;  // of the supervisor's diagnoses
  std::vector<Diagnosis> unreported_;
  Clock::time_point last_report_ = Clock::now();
  size_t hazards_told_ = 0;  // to the generator
  JobReply reply_;           // to the generator's last batch
  std::optional<SampledCalls> sampled_;
  Random usage_random_{0};
  Clock::time_point started_ = Clock::now();
  std::multimap<int, Waiting> waiting_;
  std::set<std::string> refusal_origins_;
  int64_t tries_spent_ = 0;
  int64_t last_heartbeat_ = 0;
  int deaths_outside_target_ = 0;  // in a row
};

}  // namespace

OpPool part_of(const OpPool& ops, size_t job, size_t jobs) {
  constexpr size_t kRun = 32;
  OpPool part;
  for (size_t i = 0; i < ops.size(); ++i) {
    if (ops.size() < 4 * kRun * jobs || i / kRun % jobs == job) part.push_back(ops[i]);
  }
  return part;
}

void run_job(TargetRun& target, Work& work, size_t number, const Shared<JobState>& state, const Channel& supervisor,
             const std::atomic<size_t>& filed) {
  Job(target, work, number, state, supervisor, filed).run();
  target.stop_processes();
}

}  // namespace stridefuzz
