// Runs whole programs in Python.
#include <map>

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
               {"batched", task.batched}};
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
