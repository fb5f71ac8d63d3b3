#include "server/settings/settings.h"

#include <doctest/doctest.h>
#include <unistd.h>

#include <fstream>
#include <regex>
#include <set>
#include <sstream>

#include "server/settings/table.h"
#include "server/settings/text_file.h"

namespace bramble {
namespace {

using Arguments = std::vector<std::string>;
using Addresses = std::vector<net::Address>;

class TextFile {
 public:
  explicit TextFile(const std::string& bytes) { std::ofstream(path, std::ios::binary) << bytes; }
  ~TextFile() { std::filesystem::remove(path); }

  const std::string path =
      std::filesystem::temp_directory_path() / ("bramble-settings-" + std::to_string(getpid()) + ".toml");
};

Settings read_words(const Arguments& arguments, const Environment& environment = {}) {
  return read_invocation(arguments, environment).settings;
}

std::string refusal(const Arguments& arguments, const Environment& environment = {}) {
  try {
    read_invocation(arguments, environment);
  } catch (const UsageError& error) {
    return error.what();
  }
  return "no refusal";
}

void check_refusal(const Arguments& arguments, const std::string& expected,
                   const Environment& environment = {}) {
  const std::string message = refusal(arguments, environment);
  CAPTURE(message);
  CAPTURE(expected);
  CHECK(message.find(expected) != std::string::npos);
}

using Words = std::set<std::string>;

// The first group of each match.
Words matches(const std::string& text, const char* pattern) {
  const std::regex expression(pattern);
  return {std::sregex_token_iterator(text.begin(), text.end(), expression, 1), std::sregex_token_iterator()};
}

std::string missing(const Words& wanted, const Words& present) {
  std::string text;
  for (const std::string& word : wanted) {
    if (!present.contains(word)) text += word + " ";
  }
  return text;
}

TEST_CASE("defaults depend on the command") {
  CHECK(read_words({"serve"}).listen == net::Address{"127.0.0.1", 8080});
  CHECK(read_words({"worker"}).listen == net::Address{"127.0.0.1", 9999});
  CHECK(read_words({"health"}).listen.port == 8080);
  CHECK(read_words({"health", "--worker"}).listen.port == 9999);
  CHECK(read_words({"pull"}, {{"HOME", "/h"}}).cache_dir == "/h/.cache/bramble");
  CHECK(read_words({"pull"}, {{"HOME", "/h"}, {"XDG_CACHE_HOME", "/x"}}).cache_dir == "/x/bramble");
  CHECK(read_words({"pull"}, {{"HOME", "/h"}, {"XDG_CACHE_HOME", ""}}).cache_dir == "/h/.cache/bramble");
}

TEST_CASE("a flag overrides a variable, which overrides the config file") {
  const TextFile config("port = 1\nnthreads = 1\nmax_seq_len = 1\nworkers = ['a:1', 'b']\n");
  const Environment environment{{"BRAMBLE_CONFIG", config.path},
                                {"BRAMBLE_PORT", "never read"},
                                {"BRAMBLE_NTHREADS", "2\r"},
                                {"BRAMBLE_MAX_SEQ_LEN", ""}};
  const Settings settings = read_words({"serve", "--port", "4", "--port=3"}, environment);
  CHECK(settings.listen.port == 3);
  CHECK(settings.nthreads == 2);
  CHECK(settings.max_seq_len == 1);
  CHECK(settings.workers == Addresses{{"a", 1}, {"b", 9999}});
  CHECK(read_words({"serve", "--port", "3", "--workers", ""}, environment).workers.empty());
  CHECK_FALSE(read_words({"inference", "--json=false"}, {{"BRAMBLE_JSON", "1"}}).json);
}

TEST_CASE("a worker listens beyond loopback only with a key or --insecure") {
  const Environment key{{"BRAMBLE_CLUSTER_KEY", "0123456789abcdef"}};
  CHECK(read_words({"worker"}, key).listen.host == "::");
  CHECK(read_words({"worker", "--insecure"}).listen.host == "::");
  CHECK(read_words({"worker", "--host", "127.0.0.1"}, key).listen.host == "127.0.0.1");
  CHECK(read_words({"serve"}, key).listen.host == "127.0.0.1");
  check_refusal({"worker", "--host", "0.0.0.0"}, "--insecure");
}

TEST_CASE("a key file is read as editors save it, and must agree with a key given beside it") {
  const TextFile file(
      "\xEF\xBB\xBF"
      "0123456789abcdef\r\n");
  CHECK(read_words({"serve", "--cluster-key-file", file.path}).cluster_key.text() == "0123456789abcdef");
  check_refusal({"serve", "--cluster-key-file", file.path}, "differs",
                {{"BRAMBLE_CLUSTER_KEY", "fedcba9876543210"}});
  check_refusal({"serve", "--cluster-key-file", file.path + "x"}, "--cluster-key-file: ");
  check_refusal({"serve"}, "at least 16 characters", {{"BRAMBLE_CLUSTER_KEY", "secret"}});
}

TEST_CASE("a key file of several words works, with a warning") {
  const TextFile file("correct horse battery staple\n");
  const Invocation worker = read_invocation({"worker", "--cluster-key-file", file.path}, {});
  CHECK(worker.settings.cluster_key.text() == "correct horse battery staple");
  REQUIRE(worker.warnings.size() == 1);
  CHECK(worker.warnings[0].find("horse") == std::string::npos);
}

TEST_CASE("an API key comes from a variable or a file, and is never empty") {
  const TextFile file("sesame\r\n");
  CHECK(read_words({"serve"}).api_key.empty());
  CHECK(read_words({"serve"}, {{"BRAMBLE_API_KEY", "sesame"}}).api_key == "sesame");
  CHECK(read_words({"serve", "--api-key-file", file.path}).api_key == "sesame");
  check_refusal({"serve", "--api-key-file", file.path, "--api-key", "other"}, "differs");
  check_refusal({"serve", "--api-key", ""}, "empty");
  check_refusal({"serve", "--api-key-file", "/dev/null"}, "empty");
  check_refusal({"serve", "--api-key-file", "/no/such"},
                "--api-key-file: cannot read the file: No such file");
}

TEST_CASE("only a flag for text takes the next flag for its value") {
  for (const CommandInfo& info : command_table()) {
    for (const Setting& setting : setting_table()) {
      if (setting.is_switch() || setting.value_name == "TEXT" || !setting.accepted_by(info.command)) continue;
      for (const char* next : {"--help", "-h", "--version", "--json", "--log-level=off"}) {
        check_refusal({std::string(info.name), setting.flag(), next}, setting.flag() + " lacks its value");
      }
    }
  }
  check_refusal({"keygen", "--output", "--hlep"}, "--output lacks its value");
  check_refusal({"keygen", "--output=", "--help"}, "--output lacks its value");
}

TEST_CASE("a value may begin with a dash") {
  for (const char* text : {"- item", "-", "-1", "--x", "---", "--help me", "--api-key is what?"}) {
    CHECK(read_words({"inference", "--prompt", text}).prompt == text);
  }
  CHECK(read_words({"inference", "--prompt=--json"}).prompt == "--json");
  CHECK(read_words({"inference", "--prompt-file", "-"}).prompt_file == "-");
  CHECK(read_words({"inference", "--gpu-index", "-1", "--json"}).json);
  CHECK(read_words({"serve", "--api-key", "--sesame"}).api_key == "--sesame");
  CHECK(read_words({"keygen", "--output", "--x.key"}).output == "--x.key");
  CHECK(read_words({"keygen", "--output=--help"}).output == "--help");
}

TEST_CASE("no mistake shows the API key") {
  const std::string key = "31415926535897932384626";
  const TextFile config("api_key = " + key);
  for (const Arguments& arguments : std::vector<Arguments>{{"serve", "--api-key", key + " 1"},
                                                           {"serve", "--api-key", key + "%41"},
                                                           {"serve", "--api-key", "two", key},
                                                           {"serve", "--api-key " + key},
                                                           {"serve", "--apikey=" + key},
                                                           {"serve", "--api-key-file", key},
                                                           {"serve", "--port", "--api-key", key},
                                                           {"serve", "--port", "--api-key=" + key},
                                                           {"serve", "BRAMBLE_API_KEY=" + key},
                                                           {"serve --api-key " + key},
                                                           {"worker", "--api-key", key},
                                                           {"serve", "--config", config.path}}) {
    const std::string message = refusal(arguments);
    CAPTURE(message);
    CHECK(message != "no refusal");
    CHECK(message.find("14159") == std::string::npos);
  }
}

TEST_CASE("a web origin with no host is accepted with a warning") {
  CHECK(read_invocation({"serve", "--cors-origins", "http://", "https://:3000"}, {}).warnings.size() == 2);
  CHECK(read_invocation({"serve", "--cors-origins", "file://", "http://[::1]", "*"}, {}).warnings.empty());
}

TEST_CASE("the help names every choice that a setting takes") {
  constexpr std::string_view lead = "expected one of ";
  size_t checked = 0;
  for (const Setting& setting : setting_table()) {
    if (!setting.commands.contains(Command::serve)) continue;
    const std::string message = refusal({"serve", setting.flag() + "=?"});
    const size_t start = message.find(lead);
    if (start == std::string::npos) continue;
    const Words choices = matches(message.substr(start + lead.size()), R"((\w+),)");
    CAPTURE(setting.flag());
    CHECK(missing(choices, matches(std::string(setting.help), R"((\w+))")) == "");
    ++checked;
  }
  CHECK(checked > 0);
}

TEST_CASE("origins and hosts are read as browsers send them") {
  CHECK(read_words({"serve", "--cors-origins", "HTTPS://A.example:443/", "http://[::1]:3000", "*"})
            .cors_origins == Arguments{"https://a.example", "http://[::1]:3000", "*"});
  for (const char* origin : {"a.example", "null", "http://a.example/chat", "https://*.example"}) {
    check_refusal({"serve", "--cors-origins", origin}, "expected an origin");
  }
  CHECK(read_words({"serve", "--allowed-hosts", "A.example.,*.b.example"}).allowed_hosts ==
        Arguments{"a.example", "*.b.example"});
  for (const char* host : {"a.example:80", "http://a.example", "*example.com"}) {
    check_refusal({"serve", "--allowed-hosts", host}, "expected a name");
  }
}

TEST_CASE("the prefix cache is sized, off, or left to fit") {
  CHECK(read_words({"serve", "--prefix-cache-size", "512MB"}).prefix_cache_bytes == 512'000'000);
  CHECK(read_words({"serve", "--prefix-cache-size", "off"}).prefix_cache_bytes == 0);
  CHECK_FALSE(read_words({"serve"}).prefix_cache_bytes.has_value());
}

TEST_CASE("sizes, shares and described nodes are read with their units") {
  CHECK(read_words({"worker", "--shard-cache-size", "1.5 GB"}).shard_cache_bytes == 1'500'000'000);
  CHECK(read_words({"worker", "--shard-cache-size", "off"}).shard_cache_bytes == 0);
  CHECK(read_words({"worker", "--shard-cache-size", "1e999gb"}).shard_cache_bytes == 1'000'000'000'000'000);
  CHECK(read_words({"worker", "--shard-cache-size", "1e-999gb"}).shard_cache_bytes == 0);
  CHECK(read_words({"worker", "--shard-cache-size=-1e999gb"}).shard_cache_bytes == 0);
  check_refusal({"worker", "--shard-cache-size", "8"}, "such as 500mb or 8gb");
  CHECK(read_words({"serve", "--shares", "2,0.5", "1"}).shares == std::vector<double>{2, 0.5, 1});
  check_refusal({"serve", "--shares", "0,0"}, "above 0");
  const auto nodes = read_words({"plan", "--nodes", "2xPi5:4gb", "20gbs/150gmacs"}).described_nodes;
  REQUIRE(nodes.size() == 3);
  CHECK(nodes[1].info.available_memory == 3'750'000'000);
  CHECK(nodes[2].speed.prefill == 150e9);
  check_refusal({"plan", "--nodes", "4xpi3"}, "pi5, pi4");
}

TEST_CASE("workers are separated by spaces or commas") {
  const Addresses expected{{"a", 1}, {"::1", 2}, {"c", 3}};
  CHECK(read_words({"serve", "--workers", "a:1", "[::1]:2", "c:3", "--port", "0"}).workers == expected);
  CHECK(read_words({"serve", "--workers", "a:1,[::1]:2", "--workers", "c:3"}).workers == expected);
  CHECK(read_words({"serve"}, {{"BRAMBLE_WORKERS", "a:1, [::1]:2 c:3"}}).workers == expected);
}

TEST_CASE("a command's name is an ordinary word after the command") {
  CHECK(read_words({"serve", "--workers", "a", "worker", "chat.lan"}).workers ==
        Addresses{{"a", 9999}, {"worker", 9999}, {"chat.lan", 9999}});
  CHECK(read_words({"--workers", "a", "serve"}).workers.size() == 2);
  CHECK(read_words({"pull", "chat"}).model == "chat");
  check_refusal({"serve", "worker"}, "unexpected argument 'worker'");
  check_refusal({"serve", "--", "worker"}, "unexpected argument");
  check_refusal({"please", "serve"}, "unknown command 'please'");
  check_refusal({"help", "serv"}, "did you mean 'serve'?");
}

TEST_CASE("help leaves out the flags that a command only ignores") {
  const std::string help = read_invocation({"help", "worker"}, {}).answer;
  CHECK(help.find("--insecure") != std::string::npos);
  CHECK(help.find("--model") == std::string::npos);
  CHECK(help == read_invocation({"worker", "--port", "1", "-h"}, {}).answer);
}

TEST_CASE("a prompt is taken as it is") {
  for (const char* prompt : {"", " a, b ", "[a,b]", "--help", "-1", "serve", "a=b\n", "\"a\""}) {
    CHECK(read_words({"inference", "--prompt", prompt}).prompt.value_or("unset") == prompt);
  }
}

TEST_CASE("a bad value names its source") {
  check_refusal({"serve", "--port", "65536"},
                "--port: expected a whole number from 0 to 65535, found '65536'");
  check_refusal({"serve"}, "BRAMBLE_PORT: expected", {{"BRAMBLE_PORT", "80x"}});
  check_refusal({"serve", "--nthreads", "-1"}, "--nthreads: expected");
  check_refusal({"serve", "--max-seq-len", "99999999999999999999999"}, "--max-seq-len: expected");
  check_refusal({"serve", "--quantize", "q3"}, "one of q8_0, q4_0, f16, none");
  check_refusal({"serve", "--host", "a:80"}, "with no port");
  check_refusal({"serve", "--workers", "a:1", "a:1"}, "a:1 is listed twice");
  check_refusal({"serve", "--workers", "a:0"}, "--workers: ");
  check_refusal({"serve", "--port"}, "--port");
  check_refusal({"inference", "--temperature", "nan"}, "--temperature: expected a number");

  const TextFile config("# comment\nport = 'http'\n");
  check_refusal({"serve", "--config", config.path}, config.path + ", line 2: port: expected");
}

TEST_CASE("an unknown name comes with the nearest known one") {
  check_refusal({"serv"}, "did you mean 'serve'?");
  check_refusal({"xyzzy"}, "the commands are serve, worker");
  check_refusal({"serve", "--modle", "m"}, "unknown flag '--modle'; did you mean --model?");
  check_refusal({"serve", "--threads=4"}, "did you mean --nthreads?");
  check_refusal({"serve", "-port", "4"}, "did you mean --port?");
  check_refusal({"serve", "--max_seq_len", "4"}, "did you mean --max-seq-len?");
  check_refusal({"serve", "--xyzzy"}, "see 'bramble serve --help'");
  check_refusal({"serve", "model.gguf"}, "unexpected argument 'model.gguf'");
  check_refusal({"worker", "--quantize", "q8_0"}, "'worker' does not take --quantize");
  check_refusal({"inference", "--temp", "1"}, "did you mean --temperature?");
  check_refusal({"serve", "--model-path", "m"}, "did you mean --model?");
  check_refusal({"serve", "--ctx-size", "1"}, "did you mean --max-seq-len?");
  check_refusal({"serve", "-m", "m"}, "did you mean --model?");
  check_refusal({"worker", "-c", "1"}, "see 'bramble worker --help'");

  const auto warnings =
      read_invocation(
          {"serve"},
          {{"BRAMBLE_PROT", "1"}, {"BRAMBLE_BUILD_DIR", "b"}, {"BRAMBLE_ISA", "x"}, {"BRAMBLE_host", "h"}})
          .warnings;
  CHECK(warnings == Arguments{"unknown variable 'BRAMBLE_BUILD_DIR'; it has no effect",
                              "unknown variable 'BRAMBLE_PROT'; did you mean BRAMBLE_PORT?",
                              "unknown variable 'BRAMBLE_host'; did you mean BRAMBLE_HOST?"});
}

TEST_CASE("a faulty config file is refused with its line") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"\nnthread = 2", "line 2: unknown key 'nthread'; did you mean 'nthreads'?"},
      {"BRAMBLE_NTHREADS = 2", "did you mean 'nthreads'?"},
      {"config = 'other.toml'", "unknown key 'config'"},
      {"\n\nhost = localhost", "line 3: not valid TOML"},
      {"[server]\nport = 1", "unknown section 'server'"},
      {"port = [1]", "port: expected one string, number or boolean"},
      {"max-queue = 1\nmax_queue = 2", "set twice"},
      {"\xFF\xFEp", "save it as UTF-8"}};
  for (const auto& [text, expected] : cases) {
    const TextFile config(text);
    check_refusal({"serve", "--config", config.path}, expected);
  }
  check_refusal({"serve", "--config", "/no/such.toml"}, "'/no/such.toml': No such file");
  check_refusal({"serve", "--config", "/"}, "Is a directory");
}

TEST_CASE("a config file may be shared between commands, and saved on Windows") {
  const TextFile config("\xEF\xBB\xBFnthreads = 3\r\nmodel = 'm'\r\ntemperature = 0.25\r\nchat = true\r\n");
  const Invocation worker = read_invocation({"worker", "--config", config.path}, {});
  CHECK(worker.settings.nthreads == 3);
  CHECK(worker.warnings.empty());
  const Settings inference = read_words({"inference", "--config", config.path});
  CHECK(inference.model == "m");
  CHECK(inference.sampling.at("temperature") == 0.25F);
  CHECK(inference.chat);
}

TEST_CASE("a text file loses only its byte-order mark and the CR of each CRLF") {
  const TextFile file("\xEF\xBB\xBFx\r\n\ry\n\r");
  CHECK(read_text_file(file.path, "the text") == "x\n\ry\n\r");
}

TEST_CASE("the example config files load") {
  const Settings root = read_words({"serve", "--config", BRAMBLE_SOURCE_DIR "/config/root.toml"});
  CHECK(root.quantize == WeightType::q8_0);
  CHECK_FALSE(root.model.empty());
  CHECK(read_words({"worker", "--config", BRAMBLE_SOURCE_DIR "/config/worker.toml"}).listen.port == 9999);
}

TEST_CASE("a chat with a running server names the flags that only the server could use") {
  const Arguments flags{"chat", "--model", "m", "--nthreads", "2", "--seed", "1", "--workers", "a"};
  CHECK(read_invocation(flags, {}).warnings.empty());
  const Invocation remote =
      read_invocation(flags, {{"BRAMBLE_URL", "http://a"}, {"BRAMBLE_QUANTIZE", "q8_0"}});
  REQUIRE(remote.warnings.size() == 1);
  CHECK(remote.warnings[0].ends_with(": --nthreads, --workers"));
}

TEST_CASE("distributed-llama's flags are used, or ignored with one warning") {
  const Invocation api = read_invocation(
      {"--model", "x.m", "--buffer-float-type", "q80", "--gpu-index", "0", "--net-turbo", "1"}, {});
  CHECK(api.command == Command::serve);
  CHECK(api.settings.model == "x.m");
  REQUIRE(api.warnings.size() == 1);
  CHECK(api.warnings[0].ends_with(": --buffer-float-type, --net-turbo, --gpu-index"));

  CHECK(read_invocation({"worker", "--model", "x.m"}, {}).warnings.size() == 1);
  CHECK(read_words({"inference", "--topp", "0.5"}, {{"BRAMBLE_TOP_P", "0.1"}}).sampling.at("top_p") == 0.5F);
  CHECK(read_words({"inference", "--topp", "0"}).sampling.at("top_p") == 1);
  CHECK(read_invocation({"chat", "--model", "x.m", "--buffer-float-type", "q80"}, {}).warnings.size() == 1);
}

TEST_CASE("pull takes its model without a flag") {
  CHECK(read_words({"pull", "a/b:Q4_0", "--cache-dir", "c"}, {{"BRAMBLE_MODEL", "d"}}).model == "a/b:Q4_0");
  check_refusal({"pull", "a/b", "c/d"}, "unexpected argument 'c/d'");
  check_refusal({"pull", "a/b", "--model", "c/d"}, "name the model once");
}

std::string manual() {
  return read_text_file(BRAMBLE_SOURCE_DIR "/docs/commands.md", "the manual");
}

// The text under the heading that has this word.
std::string manual_section(std::string_view word) {
  std::istringstream lines(manual());
  std::string text;
  bool is_inside = false;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("## ")) is_inside = matches(line, R"((\w+))").contains(std::string(word));
    if (is_inside) text += line + "\n";
  }
  return text;
}

Words flags_in(const std::string& text) {
  return matches(text, "[` ](--[a-z][a-z0-9-]*)");
}

TEST_CASE("the manual has every command and flag, and no others") {
  Words flags{"--help", "--version"};
  for (const Setting& setting : setting_table()) {
    CAPTURE(setting.flag());
    CHECK(flags.insert(setting.flag()).second);
  }
  CHECK(missing(flags, flags_in(manual())) == "");
  CHECK(missing(flags_in(manual()), flags) == "");

  Words commands;
  for (const CommandInfo& info : command_table()) commands.emplace(info.name);
  CHECK(matches(manual(), R"(\n\| \[`(\w+)`\])") == commands);
}

TEST_CASE("a command's section has its flags, apart from the shared ones, and its table has no others") {
  const std::string shared = manual_section("Settings");
  for (const CommandInfo& info : command_table()) {
    Words flags;
    for (const Setting& setting : setting_table()) {
      if (setting.commands.contains(info.command) && setting.has_help()) flags.insert(setting.flag());
    }
    const std::string section = manual_section(info.name);
    CAPTURE(std::string(info.name));
    CHECK(missing(flags, flags_in(shared + section)) == "");
    for (const std::string& cell : matches(section, R"(\n\| (`--[^|]*))")) {
      CHECK(missing(flags_in(cell), flags) == "");
    }
  }
}

}  // namespace
}  // namespace bramble
