#include "engine/cluster/loading/file_recovery.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "engine/cpu/sleep.h"

namespace bramble {
namespace {

using FileClock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds look_interval{250};
// So that a quick copy over the model costs no request.
constexpr std::chrono::seconds time_before_stuck{3};
constexpr size_t loads_before_stuck = 3;

// Says when to try the files that now have the model's paths: not while they are being written.
class PathWatch {
 public:
  bool is_due(const ModelReader::Files& files) {
    std::vector<File::Stamp> stamps;
    bool has_writer = false;
    for (const auto& [path, open_file] : files) {
      try {
        const File file(path);
        stamps.push_back(file.stamp());
        has_writer |= file.has_writer();
      } catch (const ModelError&) {
        stamps.emplace_back();
      }
    }
    const auto now = FileClock::now();
    if (std::exchange(stamps_, stamps) != stamps) {
      changed_ = now;
      next_try_ = now + least_quiet;
    }
    if (now < next_try_ || (has_writer && now - changed_ < most_quiet)) return false;
    next_try_ = now + std::min<FileClock::duration>(now - changed_, most_quiet);
    return true;
  }

 private:
  static constexpr std::chrono::seconds least_quiet{1};
  // A network file system may always claim that there is a writer.
  static constexpr std::chrono::seconds most_quiet{60};

  std::vector<File::Stamp> stamps_;
  FileClock::time_point changed_;
  FileClock::time_point next_try_;
};

std::string waiting_for_files(const std::string& cause) {
  return "waiting for the model's files: " + cause;
}

void wait_until_whole(ModelReader& model, net::Pulse& pulse, const std::stop_token& stop,
                      const std::function<void(const std::string&)>& on_stuck) {
  const auto start = FileClock::now();
  PathWatch watch;
  std::string refusal;
  for (; !stop.stop_requested(); sleep_unless_stopped(look_interval, stop)) {
    pulse.stir();
    const std::optional<std::string> damage = model.damage();
    if (!damage) return;
    try {
      if (watch.is_due(model.files())) return model.reopen(pulse, stop);
    } catch (const ModelError& error) {
      refusal = fmt::format("; {}", error.what());
    }
    if (FileClock::now() - start < time_before_stuck) continue;
    on_stuck(waiting_for_files(*damage + refusal));
  }
}

}  // namespace

bool load_when_whole(ModelReader& model, net::Pulse& pulse, const std::stop_token& stop,
                     const std::function<bool()>& load,
                     const std::function<void(const std::string&)>& on_stuck) {
  for (size_t loads = 1; !stop.stop_requested(); ++loads) {
    wait_until_whole(model, pulse, stop, on_stuck);
    if (stop.stop_requested()) break;
    try {
      return load();
    } catch (const ReadError& error) {
      if (loads < loads_before_stuck) {
        spdlog::warn("{}", error.what());
      } else {
        on_stuck(waiting_for_files(error.what()));
      }
    }
    sleep_unless_stopped(look_interval, stop);
  }
  return false;
}

}  // namespace bramble
