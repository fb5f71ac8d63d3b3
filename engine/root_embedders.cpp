#include "engine/root_embedders.h"

#include <spdlog/spdlog.h>

#include "engine/cluster/loading/model_reader.h"
#include "engine/cluster/membership/worker_group.h"
#include "engine/cluster/planning/memory_budget.h"
#include "engine/cpu/machine.h"
#include "engine/embed/decoder_embedder.h"
#include "engine/embed/encoder_embedder.h"

namespace bramble {
namespace {

// Passages are rarely longer, and memory is set aside for the whole context.
constexpr size_t default_embedding_context = 8192;

}  // namespace

DeploymentOptions options_for_embedding(const ModelDescription& model, DeploymentOptions options) {
  options.context =
      std::min(options.context > 0 ? options.context : default_embedding_context, model.spec.trained_context);
  options.prefix_cache_bytes = 0;
  options.kv_type = KvType::f16;  // vectors in users' indexes must stay comparable
  return options;
}

struct RootEmbedders::Guest {
  std::optional<WorkerGroup> group;  // these two are for a decoder
  std::optional<Deployment> deployment;
  std::unique_ptr<Embedder> embedder;
};

// The guests refer to descriptions, which the group outlives.
RootEmbedders::~RootEmbedders() {
  group_.compute().weights.trim(0);
}

uint64_t RootEmbedders::memory_of(const HostedModel& model) const {
  const ModelDescription& description = model.description;
  if (is_encoder(description)) return encoder_memory(description);
  const size_t context = options_for_embedding(description, options_).context;
  return memory_need(configure(description, {.context = context}), Slice()).with_context(context);
}

std::optional<std::vector<float>> RootEmbedders::embed(HostedModel& model, std::span<const Passage> passages,
                                                       uint64_t idle_room, const Embedder::GoOn& go_on,
                                                       const std::stop_token& stop) {
  const auto attempt = [&]() -> std::optional<std::vector<float>> {
    auto guest = std::static_pointer_cast<Guest>(group_.compute().weights.guest(model.slot));
    if (!guest) guest = load(model, idle_room, stop);
    return guest ? guest->embedder->embed(passages, go_on) : std::nullopt;
  };
  try {
    return attempt();
  } catch (const ReadError& error) {
    spdlog::warn("{}", error.what());
  } catch (const ModelUnavailable& error) {
    spdlog::warn("{}", error.what());
  }
  reopen(model);
  return attempt();
}

std::shared_ptr<RootEmbedders::Guest> RootEmbedders::load(HostedModel& model, uint64_t idle_room,
                                                          const std::stop_token& stop) {
  const auto reopened = reopened_.find(model.slot);
  const ModelDescription& description = reopened == reopened_.end() ? model.description : reopened->second;
  const uint64_t bytes = memory_of(model);
  make_room(bytes, idle_room);
  auto guest = std::make_shared<Guest>();
  if (is_encoder(description)) {
    guest->embedder = load_encoder(description, group_.compute(), options_.cache_dir, stop);
  } else {
    const DeploymentOptions own{
        .context = options_.context, .cache_dir = options_.cache_dir, .is_quiet = true};
    Deployment& deployment = guest->deployment.emplace(guest->group.emplace(&group_), description,
                                                       options_for_embedding(description, own));
    if (deployment.bring_up(stop)) guest->embedder = make_decoder_embedder(description, deployment);
  }
  if (!guest->embedder) return nullptr;
  model.context = guest->embedder->max_tokens();
  // A decoder touches its KV cache only as far as passages reach, so only its weights are sure to come free.
  const uint64_t resident =
      guest->deployment ? memory_need(configure(description, {}), Slice()).weights : bytes;
  group_.compute().weights.keep_guest(model.slot, guest, resident, bytes - resident);
  spdlog::info("loaded {} on the root, in at most {} MB", model.description.name, bytes / 1'000'000);
  return guest;
}

// The model on the nodes seldom fills the memory set aside for its context. So a guest may borrow that until
// the next chat, and only as a last resort does that model give way.
void RootEmbedders::make_room(uint64_t bytes, uint64_t idle_room) {
  HeldWeights& weights = group_.compute().weights;
  weights.trim(idle_room - std::min(idle_room, bytes));
  const uint64_t available = available_memory();
  if (available >= bytes) return;
  if (available + weights.bytes() < bytes) {
    throw DoesNotFit(fmt::format("it needs {} MB of the root's memory, and {} MB can be had",
                                 bytes / 1'000'000, (available + weights.bytes()) / 1'000'000));
  }
  while (weights.release_oldest()) {
    if (available_memory() >= bytes) return;
  }
  group_.end_session();
  weights.release();
}

void RootEmbedders::reopen(const HostedModel& model) {
  group_.compute().weights.release_idle(model.slot);
  ModelDescription again = model.description.reopen();
  if (!differs_only_in_weights(again, model.description)) {
    throw ModelError("its files now hold another model; restart the server to use that");
  }
  reopened_.insert_or_assign(model.slot, std::move(again));
}

}  // namespace bramble
