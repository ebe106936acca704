#include "harness/generate/sample_pool.h"

#include <map>

#include "harness/generate/random_layouts.h"
#include "harness/generate/reshaping.h"
#include "harness/generate/sample_variants.h"
#include "harness/generate/schema_drawing.h"
#include "harness/generate/within_contract.h"
#include "harness/program/op_table.h"

namespace stridefuzz {
namespace {

constexpr size_t kMostValid = 48;
constexpr size_t kMostWithLeads = 256;
constexpr int64_t kDeathsOfALead = 3;

// What forward, backward, in-place and internal forms of one op have in common.
std::string_view family_name(const Op& op) {
  std::string_view name = op.base_name();
  for (const std::string_view prefix : {"_", "native_", "special_", "linalg_", "foreach_"}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  for (const std::string_view suffix : {"_", "_backward", "_forward", "_functional", "_ex"}) {
    if (name.ends_with(suffix)) name.remove_suffix(suffix.size());
  }
  return name;
}

// Its family, and the few ops whose parameters have most nearly the same names.
OpPool relatives_of(const Op& op) {
  constexpr size_t kMostAlike = 8;
  OpPool relatives;
  std::multimap<double, const Op*, std::greater<>> alike;
  for (const Op* other : unruled_ops()) {
    if (other != &op && family_name(*other) == family_name(op)) relatives.push_back(other);
    if (other == &op || op.params.size() < 4 || other->params.size() < 3) continue;
    const auto shared = std::ranges::count_if(op.params, [&](const Param& param) {
      return std::ranges::find(other->params, param.name, &Param::name) != other->params.end();
    });
    if (shared >= 3)
      alike.emplace(static_cast<double>(shared) / static_cast<double>(op.params.size() + other->params.size()), other);
  }
  for (auto it = alike.begin(); it != alike.end() && std::cmp_less(std::distance(alike.begin(), it), kMostAlike); ++it)
    relatives.push_back(it->second);
  return relatives;
}

}  // namespace

SamplePool::SamplePool(const OpPool& pool, const OpPool& trusting, RecordedSamples recorded, uint64_t seed)
    : pool_(pool), recorded_(std::move(recorded)), random_(seed), entries_(op_count()) {
  std::ranges::sort(recorded_.of_modules);
  for (const Op* op : trusting) {
    entry_of(*op).is_trusting = true;
    if (!is_checked_op(*op)) adopt_samples_of_overloads(entry_of(*op));
    if (recorded_for(entry_of(*op)).empty()) std::erase(pool_, op);
  }
  // The ops that the user's scripts call get half of the turns.
  int64_t favoured = 0;
  for (const Op* op : recorded_.of_scripts) {
    entry_of(*op).is_favoured = true;
    favoured += std::ranges::count(pool_, op);
  }
  if (favoured > 0) cost_of_others_ = std::max<int64_t>(std::ssize(pool_) / favoured, 1);
  for (int64_t left = std::ssize(pool_); left > 1; --left) std::swap(pool_[left - 1], pool_[random_.pick(left)]);
  for (size_t i = 0; i < pool_.size(); ++i)
    turns_.emplace(entry_of(*pool_[i]).is_favoured ? 0 : random_.pick(cost_of_others_), i);
  sort_ops();
}

// Most overloads are rare, and compilers leave them to eager. PyTorch's own tags and modules tell which models use.
void SamplePool::sort_ops() {
  constexpr size_t kFewOps = 200;
  constexpr size_t kWeightOfCommon = 16;
  for (const Op* op : pool_) {
    const Schema& schema = schema_of(*op);
    // Random values cannot be compared, nor can any that are computed from them.
    if (op->params.empty() || schema.has_tag("nondeterministic_seeded")) continue;
    const bool takes_a_tensor = type_of(op->params[0].role) == ArgType::Ref;
    if (op->params[0].written && takes_a_tensor) sorts_.writing.push_back(op);
    if (entry_of(*op).is_favoured || is_of_the_load(*op)) sorts_.of_the_user.push_back(op);
    if (std::ranges::any_of(op->params, &Param::is_out)) continue;
    const bool is_common =
        schema.has_tag("core") || schema.has_tag("reduction") || std::ranges::binary_search(recorded_.of_modules, op);
    const Computation own = is_common || pool_.size() < kFewOps ? computation_of(*op) : Computation::Other;
    // Common ops get extra weight, or they would be lost among thousands.
    OpPool& ops = sorts_.computing[static_cast<size_t>(own)];
    ops.insert(ops.end(), is_common && own == Computation::Other ? kWeightOfCommon : 1, op);
  }
}

SamplePool::Entry& SamplePool::entry_of(const Op& op) {
  entries_[op.index].op = &op;
  return entries_[op.index];
}

const std::vector<Sample>& SamplePool::recorded_for(Entry& entry) {
  if (!entry.recorded) entry.recorded = recorded_.of(*entry.op);
  return entry.recorded.value();
}

void SamplePool::adopt_samples_of_overloads(Entry& entry) {
  std::vector<Sample> samples;
  for (const Op* other : unruled_ops()) {
    if (other->base_name() != entry.op->base_name()) continue;
    for (const Sample& donor : recorded_.of(*other)) {
      std::optional<Sample> sample = as_sample_of(*entry.op, donor, random_);
      if (sample && sample->most_elements() <= kSampleBudget.elements / 2) samples.push_back(std::move(*sample));
    }
  }
  entry.recorded = std::move(samples);
}

const OpPool& SamplePool::relatives_for(Entry& entry) {
  if (!entry.relatives) entry.relatives = relatives_of(*entry.op);
  return entry.relatives.value();
}

void SamplePool::look_closer_at(const Op& op) {
  constexpr int kTurns = 100;
  constexpr int kMostLooks = 4;
  OpPool ops = relatives_for(entry_of(op));
  ops.push_back(&op);
  for (const Op* each : ops) {
    if (family_name(*each) == family_name(op) && std::ranges::count(pool_, each) > 0 &&
        entry_of(*each).closer_looks++ < kMostLooks)
      closer_looks_.insert(closer_looks_.end(), kTurns, each);
  }
}

const Sample* SamplePool::donor_for(Entry& entry) {
  const OpPool& relatives = relatives_for(entry);
  for (size_t tries = 0; tries < 2 * relatives.size(); ++tries) {
    Entry& other = entry_of(*relatives[random_.pick(std::ssize(relatives))]);
    const std::vector<Sample>& samples =
        other.valid.empty() || (random_.flip() && !recorded_for(other).empty()) ? recorded_for(other) : other.valid;
    if (!samples.empty()) return &samples[random_.pick(std::ssize(samples))];
  }
  return nullptr;
}

Sample SamplePool::choose(Entry& entry) {
  const std::vector<Sample>& recorded = recorded_for(entry);
  if (entry.is_trusting) {
    const Sample& sample = recorded[random_.pick(std::ssize(recorded))];
    if (schema_of(*entry.op).has_tag(kOnlyLayouts)) return sample;
    return with_dtype(sample, DType::Float32,
                      random_.percent(75) ? DType::Float32 : random_.one_of({DType::Float64, DType::BFloat16}));
  }
  if (entry.recorded_tried < recorded.size()) return shrunk(recorded[entry.recorded_tried++], random_);
  // After a few deaths, only arguments that are known to be valid are tried, and others ever more rarely.
  const bool dares = random_.pick(1 + (entry.deaths * entry.deaths)) == 0;
  if (entry.valid.empty() || (dares && random_.percent(12))) {
    // A script shows how its author means the op to be called.
    if (!recorded.empty() && (entry.is_favoured || random_.flip()))
      return shrunk(recorded[random_.pick(std::ssize(recorded))], random_, entry.is_favoured);
    return shrunk(draw_sample(*entry.op, random_, random_.percent(65) ? donor_for(entry) : nullptr), random_);
  }
  Sample sample = entry.valid[random_.pick(std::ssize(entry.valid))];
  if (!dares) return sample;
  if (random_.rarely(400)) return enlarged(std::move(sample), random_);
  return varied(std::move(sample), entry, false);
}

Sample SamplePool::varied(Sample sample, const Entry& entry, bool at_least_once) {
  const int64_t most = std::max(sample.most_elements(), 8 * kUsualElements);
  while (std::exchange(at_least_once, false) || random_.percent(35))
    sample = varied_once(std::move(sample), entry.valid, random_);
  return sample.most_elements() > most ? shrunk(std::move(sample), random_) : sample;
}

// Changes either the arguments or the layouts, seldom both, so that the call still reaches the lead's new code.
Draw SamplePool::follow(Lead lead, Entry& entry) {
  enum Change : uint8_t { Arguments, Layouts, Both };
  const int64_t change = random_.weighted({50, 25, 25});
  Sample sample = change == Layouts ? entry.valid[lead.index] : varied(entry.valid[lead.index], entry, true);
  return draw_for(std::move(sample), entry, change == Arguments ? lead.layout_seed : random_.next());
}

// The first sample is small, and the last has the sizes that the user gave. Those between have other dtypes or a batch.
Sample SamplePool::like_a_sample(Entry& entry) {
  constexpr size_t kTurnsForEachAtFullSize = 16;
  const std::vector<Sample>& recorded = recorded_for(entry);
  const size_t turn = entry.recorded_tried++;
  if (turn == 0 || turn % kTurnsForEachAtFullSize == 2) return turn == 0 ? recorded.front() : recorded.back();
  const Sample& sample = recorded[random_.flip() ? 0 : random_.pick(std::max<int64_t>(std::ssize(recorded) - 1, 1))];
  return entry.is_trusting ? sample : varied_within_contract(sample, random_);
}

Draw SamplePool::next_of(const Op& op) {
  Entry& entry = entry_of(op);
  if (is_checked_op(op) && !recorded_for(entry).empty()) {
    Sample sample = like_a_sample(entry);
    return {std::move(sample), entry.recorded_tried == 1 ? kSeedOfGaps : random_.next()};
  }
  const int64_t leads = std::ssize(entry.leads);
  // The later a lead was found, the harder its code is to reach.
  if (leads > 0 && entry.deaths == 0 && entry.recorded_tried == recorded_for(entry).size() && random_.flip())
    return follow(entry.leads[leads - 1 - random_.pick(1 + random_.pick(1 + random_.pick(leads)))], entry);
  Sample sample = choose(entry);
  return draw_for(std::move(sample), entry, random_.next());
}

Draw SamplePool::draw_for(Sample sample, Entry& entry, uint64_t layout_seed) {
  for (const int64_t size : favours_vector_sizes_ && !entry.is_trusting && random_.flip() ? sizes_of(sample) : Ints{}) {
    Sample wider = with_size(sample, size, vector_size(random_), size > 3);
    if (size > 1 && wider.most_elements() <= 4 * kUsualElements) sample = std::move(wider);
  }
  // What cannot be made small enough gives way to a drawn call.
  if (sample.most_elements() > kSampleBudget.elements / 2) sample = draw_sample(*entry.op, random_, nullptr);
  entry.debt += sample.most_elements() / (2 * kUsualElements);
  return {std::move(sample), layout_seed};
}

Sample SamplePool::laid_out(Draw draw) const {
  lay_out(draw.sample, entries_[draw.sample.call.op->index].is_trusting, draw.layout_seed);
  return std::move(draw.sample);
}

std::optional<Sample> SamplePool::call_on(const Tensor& tensor, const Op& op, Random& random) {
  constexpr int kSamplesTried = 8;
  Entry& entry = entry_of(op);
  const bool takes_valid = recorded_for(entry).empty() || (!entry.valid.empty() && random.flip());
  const std::vector<Sample>& samples = takes_valid ? entry.valid : recorded_for(entry);
  if (samples.empty() || !takes_any_operands(*entry.op) || !tends_to_run(*entry.op, random)) return std::nullopt;
  std::optional<Sample> sample;
  for (int i = 0; i < kSamplesTried && (!sample || sample->outputs.empty()); ++i) {
    std::optional<Sample> other =
        fitted_to(samples[random.pick(std::ssize(samples))], tensor, random.percent(70) ? kLeastSizeInArguments : 2);
    if (other && other->most_elements() <= std::max(kUsualElements, tensor.numel())) sample = std::move(other);
  }
  if (!sample) return std::nullopt;
  for (size_t p = 0; p < sample->call.args.size() && sample->outputs.empty() && tensor.dim() > 0; ++p) {
    Arg& arg = sample->call.args[p];
    if (entry.op->params[p].name != "dim" || type_of(arg) == ArgType::None) continue;
    const int64_t dim = random.pick(tensor.dim());
    if (type_of(arg) == ArgType::Int || type_of(arg) == ArgType::Ints)
      arg = type_of(arg) == ArgType::Int ? Arg(dim) : Arg(Ints{dim});
  }
  return random.flip() ? laid_out({std::move(*sample), random.next()}) : sample;
}

void SamplePool::learn_from_chain(const Program& program, bool has_run) {
  for (const Call& call : program.calls) {
    ++entries_[call.op->index].chains;
    entries_[call.op->index].chains_run += has_run ? 1 : 0;
  }
}

float SamplePool::chance_to_run(const Program& program) const {
  float chance = 1;
  for (const Call& call : program.calls) {
    const Entry& entry = entries_[call.op->index];
    if (!call.op->is_declaration()) chance *= static_cast<float>(entry.chains_run) / static_cast<float>(entry.chains);
  }
  return chance;
}

bool SamplePool::tends_to_run(const Op& op, Random& random) const {
  return random.pick(entries_[op.index].chains) < entries_[op.index].chains_run;
}

Draw SamplePool::next() {
  constexpr int64_t kFailuresPerStep = 200;
  // Leads get only some of the turns, so that every op is still tried early.
  if (!closer_looks_.empty() && random_.percent(30)) {
    std::swap(closer_looks_.back(), closer_looks_[random_.pick(std::ssize(closer_looks_))]);
    const Op& op = *closer_looks_.back();
    closer_looks_.pop_back();
    if (entry_of(op).deaths == 0) return next_of(op);
  }
  if (!fresh_leads_.empty() && random_.percent(50)) {
    const auto [op, lead] = fresh_leads_.front();
    fresh_leads_.pop_front();
    if (entry_of(*op).deaths < kDeathsOfALead) return follow(lead, entry_of(*op));
  }
  const auto [turn, position] = turns_.top();
  turns_.pop();
  Entry& entry = entry_of(*pool_[position]);
  const int64_t hopelessness = entry.valid.empty() ? entry.failures / kFailuresPerStep : 0;
  const int64_t cost = 1 + hopelessness + std::exchange(entry.debt, 0);
  turns_.emplace(turn + (cost * (entry.is_favoured ? 1 : cost_of_others_)), position);
  return next_of(*entry.op);
}

void SamplePool::learn(Draw draw, const Feedback& feedback) {
  using Result = Feedback::Result;
  constexpr int64_t kCostOfADeath = 10;
  constexpr size_t kTurnsOfALead = 12;
  auto& [sample, layout_seed] = draw;
  const Result result = feedback.result;
  const std::vector<Shape>& outputs = feedback.outputs;
  Entry& entry = entry_of(*sample.call.op);
  if (result == Result::Fatal) entry.debt += kCostOfADeath * ++entry.deaths;
  if (result != Result::Valid) return void(++entry.failures);
  if (is_checked_op(*entry.op)) return;

  sample.outputs.assign(outputs.begin(), outputs.end());
  size_t output = 0;
  sample.for_each_tensor([&](const Param& param, SampleTensor& tensor) {
    if (param.written && output < outputs.size()) make_contiguous(tensor, Ints(outputs[output++].sizes));
  });
  // Layouts mean nothing for a call on single numbers, and most variations of it would be such calls too.
  const int64_t elements = sample.most_elements();
  if (feedback.reached_new_code && elements <= 8 * kUsualElements && !entry.is_trusting) {
    // The oldest lead makes room, since its code was the easiest to reach.
    const bool is_full = entry.valid.size() == kMostWithLeads;
    const Lead lead{is_full ? entry.leads.front().index : entry.valid.size(),
                    feedback.layout_seed.value_or(layout_seed)};
    if (is_full) entry.leads.erase(entry.leads.begin());
    entry.leads.push_back(lead);
    fresh_leads_.insert(fresh_leads_.end(), kTurnsOfALead, {entry.op, lead});
    (is_full ? entry.valid[lead.index] : entry.valid.emplace_back()) = std::move(sample);
    return;
  }
  if ((elements > 8 * kUsualElements && !entry.is_favoured) ||
      ((elements < 2 || elements > kUsualElements / 2) && !entry.valid.empty()))
    return;
  if (entry.valid.size() < kMostValid / 2 || (entry.valid.size() < kMostValid && random_.percent(20))) {
    entry.valid.push_back(std::move(sample));
  } else if (entry.valid.size() == kMostValid && random_.percent(20)) {
    const auto index = static_cast<size_t>(random_.between(kMostValid / 2, kMostValid - 1));
    if (std::ranges::count(entry.leads, index, &Lead::index) == 0) entry.valid[index] = std::move(sample);
  }
}

}  // namespace stridefuzz
