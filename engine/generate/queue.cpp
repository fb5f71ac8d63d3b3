#include "engine/generate/queue.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "engine/model/evaluator.h"

namespace bramble {

Request RequestSeries::at(size_t index) const {
  const size_t prompt = index / choices_per_prompt;
  const size_t choice = index % choices_per_prompt;
  Request request = first;
  if (prompt > 0) request.prompt = later_prompts.at(prompt - 1);
  if (request.sampling.seed) *request.sampling.seed += choice;
  if (choice > 0) {
    request.reports_progress = false;
    request.cache_prompt = true;
  }
  return request;
}

void Job::send(Event event) {
  const std::lock_guard lock(mutex_);
  if (ended_) return;
  if (std::holds_alternative<Finish>(event)) ++finished_;
  const auto* series = std::get_if<RequestSeries>(&work_);
  ended_ = std::holds_alternative<Failure>(event) || std::holds_alternative<Done>(event) ||
           (series != nullptr && finished_ == series->size());
  if (!std::holds_alternative<PrefillProgress>(event)) has_begun_ = true;
  events_.push_back(std::move(event));
  arrived_.notify_one();
}

std::optional<Event> Job::receive(std::chrono::milliseconds timeout) {
  std::unique_lock lock(mutex_);
  if (!arrived_.wait_for(lock, timeout, [&] { return !events_.empty(); })) return std::nullopt;
  Event event = std::move(events_.front());
  events_.pop_front();
  return event;
}

void Reply::cancel() {
  if (job_) job_->send(Failure{FailureKind::cancelled, "the request was cancelled"});
}

Reply Queue::submit(Work work, size_t slot) {
  const std::lock_guard lock(mutex_);
  if (closed_reason_ && closed_slot_.value_or(slot) == slot) throw ModelUnavailable(*closed_reason_);
  drop_ended_jobs();
  if (jobs_.size() > depth_) {
    throw QueueFull(
        fmt::format("the queue is full: one request is running and {} waiting; try again shortly", depth_));
  }
  jobs_.push_back(std::make_shared<Job>(std::move(work), slot));
  submitted_.notify_one();
  return Reply(jobs_.back());
}

size_t Queue::position_of(const Reply& reply) {
  const std::lock_guard lock(mutex_);
  drop_ended_jobs();
  const auto found = std::ranges::find(jobs_, reply.job_);
  return found == jobs_.end() ? 0 : found - jobs_.begin();
}

std::shared_ptr<Job> Queue::front(std::chrono::milliseconds timeout, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const bool found = submitted_.wait_for(lock, stop, timeout, [&] {
    drop_ended_jobs();
    return !jobs_.empty();
  });
  return found ? jobs_.front() : nullptr;
}

void Queue::close(const std::string& reason, std::optional<size_t> slot) {
  const std::lock_guard lock(mutex_);
  closed_reason_ = reason;
  closed_slot_ = slot;
  fail(slot, reason);
}

void Queue::fail_jobs_of(size_t slot, const std::string& reason) {
  const std::lock_guard lock(mutex_);
  fail(slot, reason);
}

void Queue::fail(std::optional<size_t> slot, const std::string& reason) {
  for (const auto& job : jobs_) {
    if (!slot || job->slot() == *slot) job->send(Failure{FailureKind::unavailable, reason});
  }
  drop_ended_jobs();
}

void Queue::open() {
  const std::lock_guard lock(mutex_);
  closed_reason_.reset();
}

void Queue::fail_begun(const std::string& reason) {
  const std::lock_guard lock(mutex_);
  for (const auto& job : jobs_) {
    if (job->has_begun()) job->send(Failure{FailureKind::unavailable, reason});
  }
}

QueueLoad Queue::load() {
  const std::lock_guard lock(mutex_);
  drop_ended_jobs();
  const size_t running = std::min<size_t>(jobs_.size(), 1);
  return {.running = running, .waiting = jobs_.size() - running};
}

void Queue::drop_ended_jobs() {
  std::erase_if(jobs_, [](const auto& job) { return job->ended(); });
}

}  // namespace bramble
