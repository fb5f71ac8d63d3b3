#include "engine/model/residual/handoff.h"

#include <cstring>

namespace bramble {

Handoff::Handoff(const Node& node) : node_(node), parts_(node.mesh.size()) {
  const std::vector<Stage>& stages = node.partition.stages;
  const std::optional<size_t> own = node.partition.stage_of(node.mesh.rank());
  if (own && *own + 1 < stages.size()) receivers_ = stages[*own + 1].ranks;
  if (!own || *own == 0) return;
  senders_ = stages[*own - 1].ranks;
  received_.resize(node.config.batch_size * residual_columns(node.spec(), node.slice()).size());
}

// Where every rank holds the whole residual, each still sends only its slice of it.
Range Handoff::columns_between(size_t sender, size_t receiver) const {
  const std::vector<Slice>& slices = node_.partition.slices;
  return slices[sender]
      .of(node_.spec().width, strip_rows)
      .within(residual_columns(node_.spec(), slices[receiver]));
}

void Handoff::send(Residual& residual) {
  for (const size_t receiver : receivers_) {
    const Range columns = columns_between(node_.mesh.rank(), receiver);
    const size_t bytes = columns.size() * sizeof(float);
    const std::span<std::byte> message = node_.mesh.post(receiver, residual.tokens() * bytes);
    for (size_t token = 0; token < residual.tokens() && bytes > 0; ++token) {
      std::memcpy(&message[token * bytes], residual.at(token, columns.begin), bytes);
    }
  }
  node_.mesh.flush();
  node_.profile.lap(Activity::exchange);
}

void Handoff::receive(Residual& residual, ReadAhead& upcoming) {
  float* next = received_.data();
  for (const size_t sender : senders_) {
    const std::span part(next, residual.tokens() * columns_between(sender, node_.mesh.rank()).size());
    parts_[sender] = std::as_writable_bytes(part);
    next += part.size();
  }
  upcoming.add_from(nullptr);
  node_.mesh.collect(parts_, [&] { return upcoming.step(); });
  upcoming.clear();
  for (const size_t sender : senders_) {
    const Range columns = columns_between(sender, node_.mesh.rank());
    const size_t bytes = columns.size() * sizeof(float);
    for (size_t token = 0; token < residual.tokens() && bytes > 0; ++token) {
      std::memcpy(residual.at(token, columns.begin), &parts_[sender][token * bytes], bytes);
    }
  }
  node_.profile.lap(Activity::exchange);
}

}  // namespace bramble
