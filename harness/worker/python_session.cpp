// Runs programs in Python: one call at a time, or a batch of plans in one message.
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

Json refs_json(std::span<const Ref> refs) {
  Json list = Json::array();
  for (const Ref ref : refs) list.push_back(ref_json(ref));
  return list;
}

class PythonSession final : public Session {
 public:
  PythonSession(const Setup& setup, Budget budget, std::shared_ptr<Connection> server)
      : recipe_(recipe_of(*setup.target, setup.device)), budget_(budget), server_(std::move(server)) {}

  bool has(const Op& op) override { return server_->has(op); }

  void rewind(size_t count) override {
    steps_ = std::min(steps_, count);
    kept_ = std::min(kept_, count);
    trace_ = std::exchange(next_trace_, nullptr);
    seen_.clear();
  }

  // It goes with the next request, which saves most of the round trips.
  void declare(const Call& call, std::span<const uint8_t> bytes) override {
    if (trace_ != nullptr) return skip();
    declarations_.push_back(placed(call.op == &storage_op() ? storage_request(call, bytes) : input_request(call)));
  }

  Reply run(const Call& call) override {
    return take_reply(trace_ != nullptr ? traced("at", steps_++) : ask(call_request(call)));
  }

  void skip() override { ++steps_; }
  const Raised& refusal() override { return raised_; }

  void will_observe(std::span<const Ref> refs) override {
    if (trace_ != nullptr) return take_tensors(traced("before", steps_));
    Json request{{"before", steps_}, {"of_the_load", calls_the_load_}, {"watch", refs_json(refs)}};
    if (plans_.empty()) return take_tensors(ask(std::move(request)));
    plans_.back().push_back(after_declarations(std::move(request)));
  }

  void observe(Ref ref, TensorState& tensor) override {
    if (!seen_.contains(ref)) will_observe({&ref, 1});
    tensor = seen_.at(ref);
  }

  bool begin_plan() override {
    plans_.push_back(Json::array());
    return true;
  }

  void plan(const Call& call, bool is_invalid) override {
    Json& request = plans_.back().emplace_back(after_declarations(call_request(call)));
    request["is_invalid"] = is_invalid;
    request["writes"] = call.op->written_param().has_value();
  }

  void run_plans(Monitor& monitor) override {
    traces_ = send({{"plans", std::exchange(plans_, Json::array())}});
    for (; traces_.json.contains("begins"); traces_ = server_->next()) monitor.begins_program(traces_.json["begins"]);
  }

  void replay(size_t plan) override {
    next_trace_ = &traces_.json.at("traces").at(plan);
    server_->note(traces_.json.at("lines_by_plan").at(plan));
  }

  void track_gradients(bool tracks) override { tracks_gradients_ = tracks; }
  void follow_settings(const Program& program) override {
    again_ = has_setting(program, setting::kAgain);
    is_far_ = has_setting(program, setting::kRows);
    calls_the_load_ = std::ranges::any_of(program.calls, [](const Call& call) { return is_of_the_load(*call.op); });
  }
  void set_conditions(CallConditions conditions) override { conditions_ = conditions; }

  Reply backward(int32_t forward, std::span<const Ref> incoming, std::span<const Ref> operands) override {
    const Json pass{{"forward", forward}, {"incoming", refs_json(incoming)}, {"operands", refs_json(operands)}};
    return take_reply(ask(placed({{"backward", pass}, {"watch", Json::array()}})));
  }

  std::optional<std::vector<double>> gradient(Ref result, Ref leaf, std::span<const double> upstream,
                                              bool reversed) override {
    const Message answer = send({{"result", ref_json(result)},
                                 {"leaf", ref_json(leaf)},
                                 {"upstream", std::vector(upstream.begin(), upstream.end())},
                                 {"reversed", reversed}});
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
  Message send(Json request) {
    request["session"] = number_;
    outgoing_.json = std::move(request);
    return server_->ask(std::exchange(outgoing_, {}));
  }

  Json after_declarations(Json request) {
    if (!declarations_.empty()) request["first"] = std::exchange(declarations_, Json::array());
    return request;
  }

  const Json& ask(Json request) {
    if (request.contains("at")) answers_.clear();
    return answers_.emplace_back(send(after_declarations(std::move(request)))).json;
  }

  // The answer to the call "at" this step, or to the look "before" it.
  const Json& traced(const char* key, size_t step) const {
    const auto found =
        std::ranges::find_if(*trace_, [&](const Json& each) { return each.value(key, SIZE_MAX) == step; });
    if (found == trace_->end()) throw std::logic_error("a program has left its plan");
    return *found;
  }

  Json placed(Json request) {
    request["at"] = steps_++;
    request["kept"] = std::exchange(kept_, steps_);
    return request;
  }

  Json storage_request(const Call& call, std::span<const uint8_t> bytes) {
    return {{"bytes", outgoing_.attach(bytes)},
            {"resizable", std::get<bool>(call.args[StorageArg::kResizable])},
            {"layout", layout_json({{{0}, {1}}, std::get<DType>(call.args[StorageArg::kDType])})}};
  }

  Json input_request(const Call& call) const {
    const auto* dtype = std::get_if<DType>(&call.args[InputArg::kDType]);
    Json layout = layout_json({input_layout(call), dtype != nullptr ? *dtype : DType{},
                               std::get<bool>(call.args[InputArg::kConj]), std::get<bool>(call.args[InputArg::kNeg])});
    if (dtype == nullptr) layout.erase("dtype");  // it has that of its storage
    return {{"over", ref_json(std::get<Ref>(call.args[InputArg::kStorage]))},
            {"layout", std::move(layout)},
            {"is_leaf", tracks_gradients_}};
  }

  // The answer describes the operands and the results, which is nearly all that will be asked for.
  Json call_request(const Call& call) {
    Names names;
    Refs operands;
    for_each_operand(call, [&](Ref ref) {
      names[ref] = fmt::format("t[{}][{}]", ref.call, ref.result);
      operands.push_back(ref);
    });
    Json request;
    request["code"] = python_call(call, names, {.recipe = recipe_, .again = again_});
    request["of_the_load"] = is_of_the_load(*call.op);
    request["watch"] = refs_json(operands);
    if (call.op->returns == Returns::Nothing) request["is_void"] = true;
    if (!call.op->has_rule())
      request["conditions"] = {{"seed", conditions_.seed},
                               {"fill", conditions_.fill},
                               {"threads", conditions_.threads},
                               {"twin", conditions_.role == CallRole::Twin},
                               {"stand_in", conditions_.role == CallRole::StandIn},
                               {"far", is_far_}};
    return placed(std::move(request));
  }

  Reply take_reply(const Json& answer) {
    seen_.clear();
    take_tensors(answer);
    if (!answer.contains("refusal"))
      return {.result_count = answer.value("count", 0), .answer = answer.value("answer", int64_t{0})};
    raised_ = raised_from(answer["refusal"]);
    return {.refused = true, .out_of_memory = answer["refusal"].at("unallocated") > static_cast<double>(budget_.bytes)};
  }

  void take_tensors(const Json& answer) {
    const Json& refs = answer.at("watch");
    for (size_t i = 0; i < refs.size(); ++i)
      seen_[{refs[i].at(0), refs[i].at(1)}] = tensor_from(answer, i, trace_ != nullptr ? traces_ : answers_.back());
  }

  std::string recipe_;
  Budget budget_;
  std::shared_ptr<Connection> server_;
  int number_ = server_->next_session();
  size_t steps_ = 0;
  size_t kept_ = 0;                    // steps that the server may keep
  Json declarations_ = Json::array();  // not sent yet
  Message outgoing_;                   // holds their bytes
  Json plans_ = Json::array();         // not sent yet; each is a list of requests
  Message traces_;                     // the answers to the last plans
  const Json* trace_ = nullptr;        // the one of these that the running program replays
  const Json* next_trace_ = nullptr;
  // Since the last step. The answers hold the bytes.
  std::map<Ref, TensorState> seen_;
  std::deque<Message> answers_;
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
