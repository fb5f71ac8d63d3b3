#include "engine/cluster/pipeline.h"

#include <cstring>
#include <utility>

namespace bramble {
namespace {

// One for each stage, and one more so that none has to wait for the link.
size_t steps_to_fill(size_t stages) {
  return stages > 0 ? stages + 1 : 0;
}

}  // namespace

Pipeline::Pipeline(const Node& node, Transformer& transformer, Forward forward)
    : node_(node),
      transformer_(transformer),
      forward_(std::move(forward)),
      earlier_stages_(node.partition.stage_of(0).value_or(0)),
      later_stages_(node.partition.stages.size() - earlier_stages_ - (node.partition.stage_of(0) ? 1 : 0)),
      confirmer_(node.partition.stages.back().ranks[0]),
      own_embeddings_(node.config.batch_size * node.spec().embedding_columns() * sizeof(float)) {}

std::span<const float> Pipeline::lead(const Order& order, std::span<const float> embeddings) {
  const Step& step = order.step;
  const Batch batch = transformer_.admit(step);
  post(order, embeddings, true);
  if (step.output_rows == 0 && !step.is_guess()) {
    waiting_.push_back({order, batch, {embeddings.begin(), embeddings.end()}});
    advance(steps_to_fill(earlier_stages_), steps_to_fill(later_stages_));
    return {};
  }
  advance(0, SIZE_MAX);
  const std::span<const float> output = run_own_stage(order, batch, embeddings);
  drain();
  return later_stages_ > 0 && step.output_rows > 0 ? transformer_.receive_output(step) : output;
}

// Sends a step to the stages before the root's, or else to the other ranks. Those are told only when the
// root begins the step, since its exchanges and its residual follow on the same links.
void Pipeline::post(const Order& order, std::span<const float> embeddings, bool to_earlier_stages) {
  for (size_t rank = 1; rank < node_.mesh.size(); ++rank) {
    if ((node_.partition.stage_of(rank).value_or(SIZE_MAX) < earlier_stages_) != to_earlier_stages) continue;
    std::memcpy(node_.mesh.post(rank, sizeof order).data(), &order, sizeof order);
    const EmbeddingRows rows(node_.spec(), node_.partition.slices[rank], order.step);
    rows.pack(embeddings, node_.mesh.post(rank, rows.bytes()));
  }
  node_.mesh.flush();
}

std::span<std::byte> Pipeline::make_room_for(EmbeddingRows& rows) {
  rows.find_at(own_embeddings_.data<float>());
  return {own_embeddings_.data(), rows.bytes()};
}

std::span<const float> Pipeline::run_own_stage(const Order& order, const Batch& batch,
                                               std::span<const float> embeddings) {
  post(order, embeddings, false);
  EmbeddingRows rows(node_.spec(), node_.slice(), order.step);
  rows.pack(embeddings, make_room_for(rows));
  if (later_stages_ > 0 && order.step.output_rows == 0) ++unconfirmed_;
  return forward_(order.step, batch, rows);
}

void Pipeline::advance(size_t most_waiting, size_t most_unconfirmed) {
  for (; waiting_.size() > most_waiting; waiting_.pop_front()) {
    const auto& [order, batch, embeddings] = waiting_.front();
    run_own_stage(order, batch, embeddings);
  }
  for (; unconfirmed_ > most_unconfirmed; --unconfirmed_) {
    std::byte confirmation{};
    node_.mesh.collect(confirmer_, {&confirmation, 1});
    node_.profile.lap(Activity::exchange);
  }
}

void Pipeline::follow(const Step& step) {
  const Batch batch = transformer_.admit(step);
  EmbeddingRows rows(node_.spec(), node_.slice(), step);
  if (rows.bytes() > 0) node_.mesh.collect(0, make_room_for(rows));
  forward_(step, batch, rows);
  if (node_.mesh.rank() == confirmer_ && step.output_rows == 0) node_.mesh.post(0, 1);
  node_.mesh.flush();
}

}  // namespace bramble
