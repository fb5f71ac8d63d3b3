#include "net/channel.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace bramble::net {
namespace {

constexpr Milliseconds heartbeat_interval{500};
constexpr size_t max_unread_messages = 16;
constexpr size_t max_reason_bytes = 1000;

// A peer's words end up in logs and in replies to clients.
std::string printable(const Message& bytes) {
  std::string text;
  for (const std::byte byte : std::span(bytes).first(std::min(bytes.size(), max_reason_bytes))) {
    text += byte >= std::byte{' '} && byte <= std::byte{'~'} ? static_cast<char>(byte) : '?';
  }
  return text;
}

}  // namespace

Channel::Channel(Link link, std::stop_source alarm, Pulse* pulse)
    : link_(std::move(link)), alarm_(std::move(alarm)), pulse_(pulse), watcher_([this] { watch(); }) {}

Channel::~Channel() {
  link_.shut_down();
}

void Channel::send(const Message& message) {
  send_frame(Kind::message, message);
}

Message Channel::receive() {
  while (true) {
    if (std::optional<Message> message = receive_within(std::chrono::hours(1))) return std::move(*message);
  }
}

std::optional<Message> Channel::receive_within(Milliseconds timeout) {
  std::unique_lock lock(mutex_);
  if (!arrived_.wait_for(lock, alarm_.get_token(), timeout, [this] { return !inbox_.empty(); })) {
    if (!alarm_.stop_requested()) return std::nullopt;
    throw LinkError(failure_ ? failure_->message : fmt::format("stopped waiting for {}", peer()));
  }
  Message message = std::move(inbox_.front());
  inbox_.pop_front();
  return message;
}

void Channel::announce_failure(std::string_view reason) {
  try_send_frame(Kind::farewell, std::as_bytes(std::span(reason)));
}

std::optional<Channel::Failure> Channel::failure() const {
  const std::lock_guard lock(mutex_);
  return failure_;
}

void Channel::send_frame(Kind kind, std::span<const std::byte> payload) {
  const Header header{kind, static_cast<uint32_t>(payload.size())};
  Message frame(sizeof header + payload.size());
  std::ranges::copy(payload, std::ranges::copy(std::as_bytes(std::span(&header, 1)), frame.begin()).out);
  const std::lock_guard lock(send_mutex_);
  link_.send_all(frame);
}

void Channel::try_send_frame(Kind kind, std::span<const std::byte> payload) {
  try {
    send_frame(kind, payload);
  } catch (const LinkError&) {
    return;  // reading finds the cause, or the peer's farewell
  }
}

void Channel::read(std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    const auto now = Clock::now();
    if (now - next_heartbeat_ > silence_limit / 2) last_lapse_ = now;
    if (now >= next_heartbeat_) {
      const uint64_t progress = pulse_ != nullptr ? pulse_->progress() : 0;
      try_send_frame(Kind::heartbeat, std::as_bytes(std::span(&progress, 1)));
      next_heartbeat_ = now + heartbeat_interval;
    }
    if (const size_t count = link_.receive_some(bytes); count > 0) {
      bytes = bytes.subspan(count);
      last_heard_ = now;
    } else if (now - last_heard() > silence_limit) {
      link_.fail(fmt::format("no heartbeat for {} seconds", silence_limit.count() / 1000));
    } else {
      link_.wait_until_readable(std::chrono::ceil<Milliseconds>(next_heartbeat_ - now));
    }
  }
}

Channel::Failure Channel::read_frames() {
  Message last_heartbeat;
  while (true) {
    Header header{};
    read(std::as_writable_bytes(std::span(&header, 1)));
    if (header.kind < Kind::heartbeat || header.kind > Kind::farewell || header.size > max_message_bytes) {
      link_.fail("it does not speak Bramble's protocol");
    }
    Message payload(header.size);
    read(payload);
    if (header.kind == Kind::farewell) return {fmt::format("{} left: {}", peer(), printable(payload)), true};
    if (header.kind == Kind::heartbeat) {
      if (std::exchange(last_heartbeat, payload) != payload) last_progress_ = Clock::now();
      continue;
    }
    const std::lock_guard lock(mutex_);
    if (inbox_.size() == max_unread_messages) link_.fail("it sends messages out of turn");
    inbox_.push_back(std::move(payload));
    arrived_.notify_all();
  }
}

void Channel::watch() {
  Failure failure;
  try {
    failure = read_frames();
  } catch (const LinkError& error) {
    failure = {error.what(), false};
  }
  {
    const std::lock_guard lock(mutex_);
    failure_ = std::move(failure);
  }
  alarm_.request_stop();
}

}  // namespace bramble::net
