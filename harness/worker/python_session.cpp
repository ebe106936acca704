// Runs programs in Python, one call at a time.
#include <fmt/format.h>

#include <deque>
#include <map>
#include <utility>

#include "harness/program/op_table.h"
#include "harness/program/python_spelling.h"
#include "harness/program/usage.h"
#include "harness/worker/wire.h"
#include "harness/worker/worker.h"

namespace stridefuzz {
namespace {

Json ref_json(Ref ref) { return {ref.call, ref.result}; }

class PythonSession final : public Session {
 public:
  PythonSession(const Setup& setup, Budget budget, std::shared_ptr<Connection> server)
      : recipe_(recipe_of(*setup.target, setup.device)), budget_(budget), server_(std::move(server)) {}

  bool has(const Op& op) override { return server_->has(op); }

  void rewind(size_t count) override {
    steps_ = std::min(steps_, count);
    kept_ = std::min(kept_, count);
    dtypes_.erase(dtypes_.lower_bound(count), dtypes_.end());
    seen_.clear();
  }

  // It goes with the next request, which saves most of the round trips.
  void declare(const Call& call, std::span<const uint8_t> bytes) override {
    Json request = call.op == &storage_op() ? storage_request(call, bytes) : input_request(call);
    put_off_.json["first"].push_back(placed(std::move(request)));
  }

  Reply run(const Call& call) override {
    Names names;
    for_each_operand(call, [&](Ref ref) { names[ref] = fmt::format("t[{}][{}]", ref.call, ref.result); });
    Json request{{"code", python_call(call, names, {.recipe = recipe_, .again = again_})}};
    request["of_the_load"] = is_of_the_load(*call.op);
    if (call.op->returns == Returns::Nothing) request["is_void"] = true;
    if (!call.op->has_rule())
      request["conditions"] = {{"seed", conditions_.seed},
                               {"fill", conditions_.fill},
                               {"threads", conditions_.threads},
                               {"twin", conditions_.role == CallRole::Twin},
                               {"stand_in", conditions_.role == CallRole::StandIn},
                               {"far", is_far_}};
    return step(call, std::move(request));
  }

  void skip() override { ++steps_; }
  const Raised& refusal() override { return raised_; }

  void will_observe(std::span<const Ref> refs) override {
    Message request = std::exchange(put_off_, {});
    request.json["of_the_load"] = calls_the_load_;
    request.json["watch"] = Json::array();
    for (const Ref ref : refs) request.json["watch"].push_back(ref_json(ref));
    take_in(ask(std::move(request)), refs);
  }

  void observe(Ref ref, TensorState& tensor) override {
    if (!seen_.contains(ref)) will_observe({&ref, 1});
    tensor = seen_.at(ref);
  }

  void track_gradients(bool tracks) override { tracks_gradients_ = tracks; }
  void follow_settings(const Program& program) override {
    again_ = has_setting(program, setting::kAgain);
    is_far_ = has_setting(program, setting::kRows);
    calls_the_load_ = std::ranges::any_of(program.calls, [](const Call& call) { return is_of_the_load(*call.op); });
  }
  void set_conditions(CallConditions conditions) override { conditions_ = conditions; }

  Reply backward(int32_t forward, std::span<const Ref> incoming, std::span<const Ref> operands) override {
    Json request{{"forward", forward}, {"incoming", Json::array()}, {"operands", Json::array()}};
    for (const Ref ref : incoming) request["incoming"].push_back(ref_json(ref));
    for (const Ref ref : operands) request["operands"].push_back(ref_json(ref));
    return step({}, {{"backward", std::move(request)}});
  }

  std::optional<std::vector<double>> gradient(Ref result, Ref leaf, std::span<const double> upstream,
                                              bool reversed) override {
    const Message answer = ask({{{"result", ref_json(result)},
                                 {"leaf", ref_json(leaf)},
                                 {"upstream", std::vector(upstream.begin(), upstream.end())},
                                 {"reversed", reversed}}});
    if (answer.json.contains("refusal")) {
      raised_ = raised_from(answer.json["refusal"]);
      return std::nullopt;
    }
    const std::span<const uint8_t> bytes = answer.bytes_at(answer.json.at("gradient"));
    std::vector<double> numbers(bytes.size() / sizeof(double));
    std::ranges::copy(bytes, reinterpret_cast<uint8_t*>(numbers.data()));
    return numbers;
  }

 private:
  Message ask(Message request) const {
    request.json["session"] = number_;
    return server_->ask(request);
  }

  Json storage_request(const Call& call, std::span<const uint8_t> bytes) {
    dtypes_[steps_] = std::get<DType>(call.args[StorageArg::kDType]);
    return {{"bytes", put_off_.attach(bytes)},
            {"resizable", std::get<bool>(call.args[StorageArg::kResizable])},
            {"layout", layout_json({{{0}, {1}}, std::get<DType>(call.args[StorageArg::kDType])})}};
  }

  Json placed(Json request) {
    request["at"] = steps_++;
    request["kept"] = std::exchange(kept_, steps_);
    return request;
  }

  Json input_request(const Call& call) {
    const Ref over = std::get<Ref>(call.args[InputArg::kStorage]);
    const auto* dtype = std::get_if<DType>(&call.args[InputArg::kDType]);
    TensorState source;
    if (dtypes_.contains(over.call)) {
      source.dtype = dtypes_[over.call];
    } else if (dtype == nullptr) {
      observe(over, source);
    }
    const TensorState layout{input_layout(call), dtype != nullptr ? *dtype : source.dtype,
                             std::get<bool>(call.args[InputArg::kConj]), std::get<bool>(call.args[InputArg::kNeg])};
    return {{"over", ref_json(over)}, {"layout", layout_json(layout)}, {"is_leaf", tracks_gradients_}};
  }

  // The reply describes the operands and the results, which is nearly all that will be asked for.
  Reply step(const Call& call, Json own) {
    const auto position = static_cast<int32_t>(steps_);
    Message request = std::exchange(put_off_, {});
    std::vector<Ref> watched;
    request.json.update(placed(std::move(own)));
    request.json["watch"] = Json::array();
    for_each_operand(call, [&](Ref ref) {
      watched.push_back(ref);
      request.json["watch"].push_back(ref_json(ref));
    });
    Message answer = ask(std::move(request));
    Reply reply{.result_count = answer.json.value("count", 0), .answer = answer.json.value("answer", int64_t{0})};
    if (answer.json.contains("refusal")) {
      raised_ = raised_from(answer.json["refusal"]);
      reply = {.refused = true,
               .out_of_memory = answer.json["refusal"].at("unallocated") > static_cast<double>(budget_.bytes)};
    }
    for (int32_t i = 0; i < reply.result_count; ++i) watched.push_back({position, i});
    seen_.clear();
    answers_.clear();
    take_in(std::move(answer), watched);
    return reply;
  }

  void take_in(Message message, std::span<const Ref> refs) {
    const Message& answer = answers_.emplace_back(std::move(message));
    for (size_t i = 0; i < refs.size(); ++i) seen_[refs[i]] = tensor_from(answer.json, i, answer);
  }

  std::string recipe_;
  Budget budget_;
  std::shared_ptr<Connection> server_;
  int number_ = server_->next_session();
  size_t steps_ = 0;
  size_t kept_ = 0;                 // steps that the server may keep
  std::map<size_t, DType> dtypes_;  // of the storages, by step
  // Since the last step. The answers hold the bytes.
  std::map<Ref, TensorState> seen_;
  std::deque<Message> answers_;
  Message put_off_;
  Raised raised_;
  bool again_ = false;
  bool is_far_ = false;
  bool calls_the_load_ = false;
  bool tracks_gradients_ = false;
  CallConditions conditions_;
};

}  // namespace

std::unique_ptr<Session> make_python_session(const Setup& setup, Budget budget, std::shared_ptr<Connection> server) {
  return std::make_unique<PythonSession>(setup, budget, std::move(server));
}

}  // namespace stridefuzz
