// Requests wait here for the engine, first in, first out, and their events travel back.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <variant>
#include <vector>

#include "engine/embed/passage.h"
#include "engine/generate/event.h"
#include "engine/generate/request.h"

namespace bramble {

class QueueFull : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Requests that share a place in the queue and run in turn: some choices for each prompt. They differ in
// little else, so each is made only when it is needed.
struct RequestSeries {
  Request first;
  std::vector<std::vector<Token>> later_prompts;
  size_t choices_per_prompt = 1;

  size_t size() const { return (1 + later_prompts.size()) * choices_per_prompt; }
  // A prompt's choices take seeds in turn, and find the prompt in the cache.
  Request at(size_t index) const;
};

// Text to generate, or passages to embed. With no passages, the model is only to be loaded.
using Work = std::variant<RequestSeries, std::vector<Passage>>;

// Work for the model in one slot, and the channel for its events. Thread-safe; sending never waits for the
// receiver.
class Job {
 public:
  explicit Job(Work work, size_t slot = 0) : work_(std::move(work)), slot_(slot) {}

  size_t slot() const { return slot_; }
  bool wants_text() const { return std::holds_alternative<RequestSeries>(work_); }
  const RequestSeries& requests() const { return std::get<RequestSeries>(work_); }
  const std::vector<Passage>& passages() const { return std::get<std::vector<Passage>>(work_); }

  // A Failure, a Done or the last request's Finish ends the job; whatever is sent later is dropped.
  void send(Event event);
  bool ended() const { return ended_; }
  // Whether any of a reply has been sent.
  bool has_begun() const { return has_begun_; }

  std::optional<Event> receive(std::chrono::milliseconds timeout);

 private:
  const Work work_;
  const size_t slot_;
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<Event> events_;
  size_t finished_ = 0;
  std::atomic<bool> ended_ = false;
  std::atomic<bool> has_begun_ = false;
};

// The submitter's end of a job. Dropping it cancels the job. It may outlive the queue.
class Reply {
 public:
  explicit Reply(std::shared_ptr<Job> job) : job_(std::move(job)) {}
  Reply(Reply&&) = default;
  Reply& operator=(Reply&&) = delete;
  ~Reply() { cancel(); }

  // The next event, or none within the timeout.
  std::optional<Event> next(std::chrono::milliseconds timeout) { return job_->receive(timeout); }

  // Frees the job's place at once; the model stops after the running batch. Safe from any thread.
  void cancel();

 private:
  friend class Queue;

  std::shared_ptr<Job> job_;
};

struct QueueLoad {
  size_t running = 0;
  size_t waiting = 0;
};

// Thread-safe. Starts open.
class Queue {
 public:
  // `depth` jobs may wait behind the one that runs.
  explicit Queue(size_t depth) : depth_(depth) {}

  // Throws QueueFull, or ModelUnavailable while closed.
  Reply submit(Work work, size_t slot = 0);
  // How many jobs are before this one.
  size_t position_of(const Reply& reply);

  // The oldest job, which keeps its place until it ends. Null after the timeout or a stop.
  std::shared_ptr<Job> front(std::chrono::milliseconds timeout, const std::stop_token& stop);

  // Fails the jobs of one slot or of all, and refuses new ones, with this reason until opened again.
  void close(const std::string& reason, std::optional<size_t> slot = {});
  void open();
  void fail_jobs_of(size_t slot, const std::string& reason);
  // Fails the running job if its reply has begun, since other weights must not go on with it.
  void fail_begun(const std::string& reason);

  QueueLoad load();

 private:
  void fail(std::optional<size_t> slot, const std::string& reason);
  void drop_ended_jobs();

  const size_t depth_;
  std::mutex mutex_;
  std::condition_variable_any submitted_;
  std::deque<std::shared_ptr<Job>> jobs_;
  std::optional<std::string> closed_reason_;
  std::optional<size_t> closed_slot_;  // none: all
};

}  // namespace bramble
