// The draft model's place in a cluster: whole, on the root's machine and threads.
#pragma once

#include "engine/cluster/deployment.h"
#include "engine/cluster/membership/worker_group.h"
#include "engine/generate/draft/draft_model.h"
#include "engine/text/tokenizer/tokenizer.h"

namespace bramble {

// `large` is the model's. Throws ModelError, naming a token that differs; padding and added ones may.
void require_same_vocabulary(const ModelDescription& model, const Tokenizer& large,
                             const ModelDescription& draft);

struct DraftMemory {
  uint64_t loaded = 0;  // bytes, once it is loaded
  uint64_t later = 0;   // and as its context fills
};

// `context` is the large model's, or 0 if that is still to be chosen.
DraftMemory draft_memory(const ModelDescription& draft, size_t context);

class DraftDeployment {
 public:
  // `draft` and `host` must outlive it. The last two are the large model's.
  DraftDeployment(const ModelDescription& draft, const WorkerGroup& host, size_t vocab_size, size_t context);

  // Throws std::runtime_error.
  void load(const std::stop_token& stop);
  DraftModel& model() { return model_; }

 private:
  WorkerGroup group_;
  Deployment deployment_;
  DraftModel model_;
};

}  // namespace bramble
