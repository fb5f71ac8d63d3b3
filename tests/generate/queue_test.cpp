#include "engine/generate/queue.h"

#include <doctest/doctest.h>

#include <thread>

#include "engine/model/evaluator.h"

namespace bramble {
namespace {

constexpr std::chrono::milliseconds no_wait{0};
constexpr std::chrono::hours long_wait{1};

RequestSeries numbered(Token number) {
  return {{.prompt = {number}}};
}

Token finish_front(Queue& queue) {
  const std::shared_ptr<Job> job = queue.front(no_wait, {});
  job->send(Finish{});
  return job->requests().first.prompt[0];
}

TEST_CASE("jobs run in order of arrival, and the queue holds its depth behind the one that runs") {
  Queue queue(2);
  const Reply first = queue.submit(numbered(1));
  const Reply second = queue.submit(numbered(2));
  const Reply third = queue.submit(numbered(3));
  CHECK(queue.load().running == 1);
  CHECK(queue.load().waiting == 2);
  CHECK_THROWS_AS(queue.submit(numbered(4)), QueueFull);

  CHECK(queue.position_of(first) == 0);
  CHECK(queue.position_of(third) == 2);
  CHECK(finish_front(queue) == 1);
  CHECK(queue.position_of(third) == 1);
  const Reply fifth = queue.submit(numbered(5));
  CHECK(finish_front(queue) == 2);
  CHECK(finish_front(queue) == 3);
  CHECK(finish_front(queue) == 5);
  CHECK_FALSE(queue.front(no_wait, {}));
}

TEST_CASE("a job of several requests keeps its place until the last has finished") {
  Queue queue(1);
  const Reply first = queue.submit(RequestSeries{.first = {.prompt = {1}}, .choices_per_prompt = 2});
  const Reply second = queue.submit(numbered(2));
  CHECK(finish_front(queue) == 1);
  CHECK(finish_front(queue) == 1);
  CHECK(finish_front(queue) == 2);
}

TEST_CASE("a cancelled or dropped reply frees its place at once") {
  Queue queue(1);
  Reply running = queue.submit(numbered(1));
  const std::shared_ptr<Job> job = queue.front(no_wait, {});
  queue.submit(numbered(2));
  const Reply waiting = queue.submit(numbered(3));

  running.cancel();
  job->send(ReplyToken{});
  CHECK(job->ended());
  CHECK(std::get<Failure>(*running.next(no_wait)).kind == FailureKind::cancelled);
  CHECK_FALSE(running.next(no_wait));
  CHECK(finish_front(queue) == 3);
}

TEST_CASE("closing fails every job with the reason, and refuses new ones until opened") {
  Queue queue(4);
  Reply first = queue.submit(numbered(1));
  Reply second = queue.submit(numbered(2));
  queue.close("lost worker pi2:9999");
  for (Reply* reply : {&first, &second}) {
    const auto failure = std::get<Failure>(*reply->next(no_wait));
    CHECK(failure.kind == FailureKind::unavailable);
    CHECK(failure.message == "lost worker pi2:9999");
  }
  CHECK_THROWS_WITH_AS(queue.submit(numbered(3)), "lost worker pi2:9999", ModelUnavailable);
  queue.open();
  const Reply fourth = queue.submit(numbered(4));
  CHECK(finish_front(queue) == 4);
}

TEST_CASE("a submission, an event and a stop each wake the thread that waits") {
  Queue queue(0);
  const std::jthread server([&](const std::stop_token& stop) {
    while (const std::shared_ptr<Job> job = queue.front(long_wait, stop)) {
      job->send(Finish{.prompt_tokens = job->requests().first.prompt.size()});
    }
  });
  for (size_t size = 1; size < 50; ++size) {
    Reply reply = queue.submit(RequestSeries{{.prompt = std::vector<Token>(size)}});
    CHECK(std::get<Finish>(*reply.next(long_wait)).prompt_tokens == size);
  }
}

}  // namespace
}  // namespace bramble
