// Runs whole programs in Python.
#include <map>

#include "harness/identify/signature.h"
#include "harness/save/python_spelling.h"
#include "harness/targets/python/python.h"
#include "harness/targets/python/wire.h"

namespace stridefuzz {
namespace {

// Compilers keep something of every program, so a server is replaced after this many.
constexpr size_t kTasksPerServer = 400;

Json turn_json(const Turn& turn, Message& request) {
  Json items = Json::array();
  for (const Declared& declared : turn.declared) {
    Json& item = items.emplace_back(Json{{"layout", layout_json(declared.layout)}});
    if (declared.is_input) {
      item["over"] = declared.layout.storage;
    } else {
      item.update({{"bytes", request.attach(declared.bytes)}, {"resizable", declared.resizable}});
    }
  }
  return items;
}

// What the worker goes by when it guesses that a program will make its graph fail. Few, so that it learns fast.
Json traits_of(const Program& program) {
  using enum Feature;
  constexpr FeatureBits kOfWritten = bit(Input) | bit(Aliased) | bit(Broadcast) | bit(NonContiguous) | bit(Resized) |
                                     bit(Given) | bit(RaggedStorage) | bit(Bits);
  constexpr FeatureBits kOfAny = bit(Given) | bit(Outside) | bit(Huge) | bit(SharesStorage);
  Json traits = Json::array();
  const Signature calls = signature_of_calls(program, Kind::Crash, Budget{});
  for (size_t i = 0; i < calls.call_count(); ++i) {
    Pattern call = calls.call(i);
    const Op& op = *call.op();
    for (size_t slot = 0; slot < call.needs.bits.size(); ++slot)
      call.needs.bits[slot] &= slot == op.written_param() ? kOfWritten : kOfAny;
    traits.push_back(op.name);
    for (const std::string& word : feature_words(call))
      traits.push_back(op.family == Family::InPlaceLayout ? "layout " + word : word);
  }
  return traits;
}

Snapshot snapshot_from(const Json& json, const Message& reply) {
  Snapshot snapshot;
  if (json.contains("refusal")) {
    snapshot.refusal = raised_from(json["refusal"]);
    return snapshot;
  }
  std::map<std::string, int> numbers;
  for (const auto& [key, storage] : json.at("storages").items()) {
    numbers[key] = static_cast<int>(snapshot.storages.size());
    snapshot.storages.push_back({storage.at("nbytes"), reply.bytes_at(storage.at("bytes"))});
  }
  for (const Json& tensor : json.at("tensors"))
    snapshot.tensors.push_back(observed_from(tensor, numbers.at(tensor.at("storage"))));
  if (json.contains("digests")) json["digests"].get_to(snapshot.digests);
  return snapshot;
}

class PythonRunner final : public Runner {
 public:
  PythonRunner(int hub_fd, const Target& target)
      : hub_fd_(hub_fd), recipe_(recipe_of(target)), connection_(hub_fd, recipe_) {}

  bool has(const Op& op) override { return connection_.has(op); }

  std::vector<std::vector<Snapshot>> run(std::span<const Task> tasks) override {
    if (served_ >= kTasksPerServer) {
      connection_ = Connection(hub_fd_, recipe_);
      served_ = 0;
    }
    served_ += tasks.size();
    Message request{{{"jobs", Json::array()}}};
    for (const Task& task : tasks) {
      const Turn& first = task.turns.front();
      Json job{{"source", python_function(first.program, {.recipe = recipe_})},
               {"arity", std::count_if(first.declared.begin(), first.declared.end(),
                                       [](const Declared& d) { return d.is_input; })},
               {"marked", task.marked},
               {"alone", task.alone},
               {"batched", task.batched},
               {"traits", task.batched ? traits_of(first.program) : Json::array()}};
      for (const Turn& turn : task.turns) job["turns"].push_back(turn_json(turn, request));
      request.json["jobs"].push_back(std::move(job));
    }
    const Message reply = connection_.ask(request);
    std::vector<std::vector<Snapshot>> all;
    for (const Json& job : reply.json.at("jobs")) {
      all.emplace_back();
      for (const Json& turn : job) all.back().push_back(snapshot_from(turn, reply));
    }
    return all;
  }

 private:
  int hub_fd_;
  std::string recipe_;
  Connection connection_;
  size_t served_ = 0;
};

}  // namespace

std::unique_ptr<Runner> make_python_runner(int hub_fd, const Target& target) {
  return std::make_unique<PythonRunner>(hub_fd, target);
}

}  // namespace stridefuzz
