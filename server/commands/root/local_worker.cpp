#include "server/commands/root/local_worker.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <future>
#include <optional>
#include <system_error>

#include "engine/cpu/sleep.h"
#include "server/commands/process/console.h"
#include "server/settings/settings.h"

namespace bramble {
namespace {

constexpr std::chrono::seconds restart_delay{1};

// The root's own settings, such as BRAMBLE_PORT, are not meant for its workers. BRAMBLE_ISA is.
std::vector<std::string> child_environment(const net::ClusterKey& key) {
  std::vector<std::string> entries;
  if (key) entries.push_back("BRAMBLE_CLUSTER_KEY=" + key.text());
  for (const auto& [name, value] : process_environment()) {
    if (!name.starts_with("BRAMBLE_") || name == "BRAMBLE_ISA") {
      entries.push_back(fmt::format("{}={}", name, value));
    }
  }
  return entries;
}

std::vector<char*> null_terminated(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  for (size_t i = 0; i < strings.size(); ++i) pointers[i] = strings[i].data();
  return pointers;
}

// Between fork and exec, where only async-signal-safe calls are allowed.
[[noreturn]] void become_child(pid_t parent, int output, char** arguments, char** environment) {
  // The kernel sends this when the thread that forked ends, even if the parent is killed.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  setpgid(0, 0);  // Ctrl-C reaches the root alone, which would otherwise report its workers as lost
  dup2(output, STDOUT_FILENO);
  close_range(STDERR_FILENO + 1, ~0U, 0);
  execve(arguments[0], arguments, environment);
  _exit(127);
}

// A child whose stdout is read through a pipe. Destroying it kills the child.
class Child {
 public:
  Child(std::vector<std::string> arguments, std::vector<std::string> environment) {
    std::vector<char*> argument_pointers = null_terminated(arguments);
    std::vector<char*> environment_pointers = null_terminated(environment);
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) fail(errno);
    const pid_t parent = getpid();
    pid_ = fork();
    if (pid_ == 0) become_child(parent, ends[1], argument_pointers.data(), environment_pointers.data());
    const int fork_error = errno;
    close(ends[1]);
    output_ = ends[0];
    if (pid_ < 0) {
      close(output_);
      fail(fork_error);
    }
  }

  Child(const Child&) = delete;

  ~Child() {
    kill();
    waitpid(pid_, nullptr, 0);
    close(output_);
  }

  void kill() const { ::kill(pid_, SIGKILL); }

  // None once the child has ended.
  std::optional<std::string> read_line() const {
    std::string line;
    for (char letter = 0; TEMP_FAILURE_RETRY(read(output_, &letter, 1)) == 1; line += letter) {
      if (letter == '\n') return line;
    }
    return std::nullopt;
  }

 private:
  [[noreturn]] static void fail(int error) {
    throw std::system_error(error, std::generic_category(), "cannot start a local worker");
  }

  pid_t pid_ = -1;
  int output_ = -1;
};

net::Address read_address(const Child& child) {
  constexpr std::string_view marker = "listening on ";
  while (const auto line = child.read_line()) {
    const size_t found = line->find(marker);
    if (found != std::string::npos) return net::parse_address(line->substr(found + marker.size()), 0);
  }
  throw std::runtime_error("a local worker ended before it could listen");
}

// Runs the worker until `stop`, on the port that it was first given.
void supervise(const std::stop_token& stop, std::vector<std::string> arguments,
               const std::vector<std::string>& environment, std::promise<net::Address> listening) {
  std::optional<net::Address> address;
  arguments.insert(arguments.end(), {"--port", "0"});
  while (!stop.stop_requested()) {
    try {
      const Child child(arguments, environment);
      const std::stop_callback on_stop(stop, [&] { child.kill(); });
      if (!address) {
        address = read_address(child);
        arguments.back() = std::to_string(address->port);
        listening.set_value(*address);
      }
      while (child.read_line()) continue;
    } catch (const std::exception& error) {
      if (!address) return listening.set_exception(std::current_exception());
      log_warning(error.what());
    }
    sleep_unless_stopped(restart_delay, stop);
    if (stop.stop_requested()) return;
    log_warning(fmt::format("local worker {} ended; starting it again", net::to_string(*address)));
  }
}

}  // namespace

LocalWorker::LocalWorker(std::vector<std::string> flags, const net::ClusterKey& key) {
  flags.insert(flags.begin(), {std::filesystem::read_symlink("/proc/self/exe").string(), "worker"});
  std::promise<net::Address> listening;
  std::future<net::Address> address = listening.get_future();
  supervisor_ = std::jthread(supervise, std::move(flags), child_environment(key), std::move(listening));
  address_ = address.get();
}

}  // namespace bramble
