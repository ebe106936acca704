// Runs programs in Python, one call at a time.
#include <fmt/format.h>

#include <map>
#include <utility>

#include "harness/save/python_spelling.h"
#include "harness/targets/python/python.h"
#include "harness/targets/python/wire.h"

namespace stridefuzz {
namespace {

class PythonSession final : public Session {
 public:
  PythonSession(int hub_fd, const Target& target) : recipe_(recipe_of(target)), connection_(hub_fd, recipe_) {}

  bool has(const Op& op) override { return connection_.has(op); }

  void rewind(size_t count) override {
    if (count >= first_storages_.size()) return;
    keys_.resize(first_storages_[count]);
    first_storages_.resize(count);
    kept_ = std::min(kept_, count);
    seen_.clear();
  }

  void declare_storage(const Call& call, std::span<const uint8_t> bytes) override {
    Message request;
    request.json = {{"bytes", request.attach(bytes)},
                    {"resizable", std::get<bool>(call.args[StorageArg::kResizable])},
                    {"layout", layout_json({{{0}, {1}}, std::get<DType>(call.args[StorageArg::kDType])})}};
    if (step(call, std::move(request)).refused) throw TargetError("it cannot make a storage: " + raised_.message);
  }

  Reply run(const Call& call) override {
    if (call.op == &input_op()) return step(call, input_request(call));
    Names names;
    for_each_operand(call, [&](Ref ref) { names[ref] = fmt::format("t[{}][{}]", ref.call, ref.result); });
    return step(call, {{{"code", python_call(call, names, {.recipe = recipe_})}}});
  }

  void skip() override { first_storages_.push_back(keys_.size()); }

  Raised refusal() override { return raised_; }

  void observe(Ref ref, Observed& observed) override {
    if (!seen_.contains(ref)) take_in(connection_.ask({{{"watch", Json::array({{ref.call, ref.result}})}}}), {ref});
    observed = seen_.at(ref);
  }

  std::span<const uint8_t> storage_bytes(int storage) override { return storages_.at(storage).bytes; }
  int64_t storage_size(int storage) override { return storages_.at(storage).nbytes; }

 private:
  Message input_request(const Call& call) {
    const Ref over = std::get<Ref>(call.args[InputArg::kStorage]);
    Observed source;
    observe(over, source);
    const auto* dtype = std::get_if<DType>(&call.args[InputArg::kDType]);
    const Observed layout{input_layout(call), dtype != nullptr ? *dtype : source.dtype,
                          std::get<bool>(call.args[InputArg::kConj]), std::get<bool>(call.args[InputArg::kNeg])};
    return {{{"over", {over.call, over.result}}, {"layout", layout_json(layout)}}};
  }

  // The reply describes the operands and the results, which is nearly all that will be asked for.
  Reply step(const Call& call, Message request) {
    const auto position = static_cast<int32_t>(first_storages_.size());
    skip();
    std::vector<Ref> watched;
    request.json.update({{"at", position}, {"kept", std::exchange(kept_, position + 1)}, {"watch", Json::array()}});
    for_each_operand(call, [&](Ref ref) {
      watched.push_back(ref);
      request.json["watch"].push_back({ref.call, ref.result});
    });
    const Message answer = connection_.ask(request);
    Reply reply{.result_count = answer.json.value("count", 0), .answer = answer.json.value("answer", int64_t{0})};
    if (answer.json.contains("refusal")) {
      raised_ = raised_from(answer.json["refusal"]);
      reply = {.refused = true,
               .error = raised_.error,
               .out_of_memory = raised_.message.find("can't allocate memory") != std::string::npos};
    }
    for (int32_t i = 0; i < reply.result_count; ++i) watched.push_back({position, i});
    seen_.clear();
    take_in(answer, watched);
    return reply;
  }

  void take_in(const Message& answer, const std::vector<Ref>& refs) {
    for (size_t i = 0; i < refs.size(); ++i) {
      const Json& tensor = answer.json.at("tensors").at(i);
      const std::string key = tensor.at("storage");
      const auto storage = static_cast<int>(std::find(keys_.begin(), keys_.end(), key) - keys_.begin());
      if (std::cmp_equal(storage, keys_.size())) keys_.push_back(key);
      storages_.resize(keys_.size());
      const Json& described = answer.json.at("storages").at(key);
      storages_[storage] = {described.at("nbytes"), answer.bytes_at(described.at("bytes"))};
      seen_[refs[i]] = observed_from(tensor, storage);
    }
  }

  std::string recipe_;
  Connection connection_;
  size_t kept_ = 0;                     // steps that the server may keep
  std::vector<size_t> first_storages_;  // by step
  std::vector<std::string> keys_;       // the server's names for the storages, in the order seen
  std::vector<StorageCopy> storages_;
  std::map<Ref, Observed> seen_;  // since the last step
  Raised raised_;
};

}  // namespace

std::unique_ptr<Session> make_python_session(int hub_fd, const Target& target) {
  return std::make_unique<PythonSession>(hub_fd, target);
}

}  // namespace stridefuzz
