#include "engine/generate/generator.h"

#include <doctest/doctest.h>

#include <cmath>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "tests/generate/generator_fixture.h"

namespace bramble {
namespace {

TEST_CASE_FIXTURE(Fixture, "prefills in batches, then steps until the end token, which counts") {
  model.totals.bytes_sent = 77;
  const Outcome outcome = run(ask("0123456789"), "hi");
  CHECK(model.calls == Calls{"0+4", "4+4", "8+2!", "10+1!", "11+1!"});
  CHECK(model.cache() == byte_tokens("0123456789hi"));
  CHECK(outcome.text == "hi");
  CHECK(outcome.steps.back().is_end);
  const Finish finish = outcome.finish.value();
  CHECK(finish.reason == FinishReason::stop);
  CHECK(finish.prompt_tokens == 10);
  CHECK(finish.completion_tokens == 3);
  CHECK(finish.prefill.tokens == 10);
  CHECK(finish.prefill.totals.bytes_sent == 1000);
  CHECK(finish.decode.tokens == 2);
  CHECK(finish.decode.totals.bytes_sent == 200);
}

TEST_CASE_FIXTURE(Fixture, "max_tokens and the context each end a reply by length") {
  Request request = ask("abc");
  request.max_tokens = 2;
  Outcome outcome = run(request, "hello");
  CHECK(outcome.text == "he");
  CHECK(outcome.finish.value().reason == FinishReason::length);
  CHECK(model.calls.size() == 2);
  CHECK(run(request, "h").finish.value().reason == FinishReason::stop);

  request = ask(std::string(29, 'x'));
  request.max_tokens = std::numeric_limits<size_t>::max();
  outcome = run(request, "hello");
  CHECK(outcome.text == "hel");
  CHECK(outcome.finish.value().reason == FinishReason::length);
}

TEST_CASE_FIXTURE(Fixture, "ignore_eos bans the end token, and logprobs stay the model's own") {
  Request request = ask("a");
  request.ignore_eos = request.logprobs = true;
  request.top_logprobs = 1;
  request.max_tokens = 3;
  const Outcome outcome = run(request, "x");
  CHECK(outcome.text == "x??");
  const Logprobs logprobs = outcome.steps[1].logprobs.value();
  CHECK(logprobs.top.at(0).token == turn_end);
  CHECK(logprobs.chosen == doctest::Approx(5 - std::log(258 + std::exp(5.0) + std::exp(9.0))));
}

TEST_CASE_FIXTURE(Fixture, "each step's text is valid UTF-8") {
  const Outcome whole = run(ask("a"), "\xE2\x82\xAC");
  CHECK(whole.steps[0].text.empty());
  CHECK(whole.steps[2].text.content == "€");
  CHECK(run(ask("a"), "\xFFz\xE2\x82").text == "\uFFFDz\uFFFD");
  Request cut = ask("a");
  cut.max_tokens = 2;
  CHECK(run(cut, "\xE2\x82\xAC").text == "\uFFFD");
}

TEST_CASE_FIXTURE(Fixture, "control tokens and rows beyond the tokenizer have no text") {
  const Outcome outcome = run(ask("a"), Tokens{'x', turn_start, 259, 'y'});
  CHECK(outcome.text == "xy");
  CHECK(outcome.finish.value().completion_tokens == 5);
}

TEST_CASE("SentencePiece's leading space is dropped from a text of its own, not from a continuation") {
  Vocabulary vocabulary = byte_vocabulary();
  vocabulary.space_prefix = SpacePrefix::every_fragment;
  Fixture fixture{.tokenizer = Tokenizer(vocabulary)};
  Request request = ask("a");
  CHECK(fixture.run(request, " x y").text == " x y");
  request.starts_text = true;
  CHECK(fixture.run(request, " x y").text == "x y");
}

TEST_CASE_FIXTURE(Fixture, "a stop string ends the reply; a partial one comes out at the end") {
  Request request = ask("a");
  request.stop = {"END"};
  const Outcome outcome = run(request, "ENENDmore");
  CHECK(outcome.text == "EN");
  CHECK(outcome.steps.size() == 2);
  CHECK(outcome.finish.value().completion_tokens == 5);
  CHECK(run(request, "xEN").text == "xEN");
  request.max_tokens = 3;
  CHECK(run(request, "xEND").text == "xEN");
  CHECK(run(request, "END").finish.value().reason == FinishReason::stop);
}

TEST_CASE_FIXTURE(Fixture, "the cached prefix is reused") {
  CHECK(run(ask("012345"), "ab").finish.value().cached_tokens == 0);
  Request next;
  size_t cached = 0;
  SUBCASE("through the last reply") {
    next = ask("012345abcd");
    cached = 8;
  }
  SUBCASE("up to the first difference") {
    next = ask("012x45ab");
    cached = 3;
  }
  SUBCASE("but for the last token, whose logits are needed") {
    next = ask("012345");
    cached = 5;
  }
  SUBCASE("unless cache_prompt is off") {
    next = ask("012345");
    next.cache_prompt = false;
  }
  const Finish finish = run(next, "").finish.value();
  CHECK(finish.cached_tokens == cached);
  CHECK(finish.prefill.tokens == next.prompt.size() - cached);
  CHECK(model.cache() == next.prompt);
}

TEST_CASE_FIXTURE(Fixture, "cancelling stops a prefill after the running batch, and keeps its progress") {
  cancel_after(2);
  CHECK(run(ask("0123456789abcdef"), "x").failure.value().kind == FailureKind::cancelled);
  CHECK(model.calls == Calls{"0+4", "4+4"});
  model.after_call = nullptr;
  CHECK(run(ask("0123456789abcdef"), "x").finish.value().cached_tokens == 8);
}

TEST_CASE_FIXTURE(Fixture, "progress is reported on request, from the cached prefix on") {
  CHECK(run(ask("012"), "").processed.empty());
  Request request = ask("0123456789");
  request.reports_progress = true;
  CHECK(run(request, "x").processed == std::vector<size_t>{3, 7, 10});
}

TEST_CASE_FIXTURE(Fixture, "reasoning that reaches its limit is ended, and stop strings do not apply to it") {
  Request request = ask("a");
  request.format.reasoning = Reasoning::open;
  request.max_reasoning_tokens = 3;
  request.stop = {"m"};
  const Outcome outcome = run(request, "hmm123456789yes, ma'am");
  CHECK(outcome.text == "yes, ");
  CHECK(outcome.finish.value().reasoning_tokens == 12);
  CHECK(model.cache() == byte_tokens("ahmm\n</think>yes, "));
}

TEST_CASE_FIXTURE(Fixture,
                  "a grammar overrules the model, and fails the request if a bias leaves it no token") {
  GrammarBuilder builder;
  Request request = ask("a");
  request.grammar =
      builder.build(builder.repeat(builder.choice({builder.literal("x"), builder.literal("?")}), 3, 3));
  CHECK(run(request, "xyxx").text == "x?x");
  request.sampling.logit_bias = {{'x', banning_bias}, {'?', banning_bias}};
  CHECK(run(request, "x").failure.value().kind == FailureKind::invalid);
}

TEST_CASE_FIXTURE(Fixture, "an end of reasoning that the grammar forbids is not imposed") {
  GrammarBuilder builder;
  Request request = ask("a");
  request.format.reasoning = Reasoning::open;
  request.max_reasoning_tokens = 1;
  request.grammar = builder.build(builder.literal("xyz"));
  CHECK(run(request, "xyz").finish.value().completion_tokens == 4);
}

TEST_CASE_FIXTURE(Fixture, "cancelling stops decoding") {
  cancel_after(3);
  CHECK(run(ask("a"), "hello").text == "he");
  CHECK(model.calls.size() == 3);
}

TEST_CASE_FIXTURE(Fixture, "a logit that is not finite fails the request, and only that one") {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  for (const float value : {std::numeric_limits<float>::quiet_NaN(), infinity, -infinity}) {
    model.after_call = [&] { model.logits[17] = model.calls.size() == 2 ? value : 0; };
    const Failure failure = run(ask("abc"), "hello").failure.value();
    CHECK(failure.kind == FailureKind::internal);
    CHECK(failure.message.find(std::isnan(value) ? "a NaN logit for token 17 at position 4"
                                                 : "an infinite logit") != std::string::npos);
  }
  model.after_call = nullptr;
  CHECK(run(ask("abc"), "hello").text == "hello");
}

TEST_CASE_FIXTURE(Fixture,
                  "after a loss the prompt and the reply so far are replayed, and the reply goes on") {
  model.before_call = [this] {
    if (model.calls.size() == 3) throw ModelUnavailable("lost worker pi2:9999");
  };
  CHECK(run(ask("abc"), "wxyz").text == "wxyz");
  CHECK(model.calls == Calls{"0+3!", "3+1!", "4+1!", "recovered", "0+4", "4+2!", "6+1!"});
  CHECK(model.cache() == byte_tokens("abcwxyz"));
}

TEST_CASE_FIXTURE(Fixture,
                  "a request outlives any number of lost workers, and other losses while it advances") {
  model.positions = 64;
  size_t losses = 0;
  SUBCASE("workers") {
    model.before_call = [&] {
      if (losses == 12) return;
      ++losses;
      throw ModelUnavailable("lost worker pi2:9999", true);
    };
  }
  SUBCASE("others") {
    model.before_call = [&] {
      if (model.cache().size() != 4 * (losses + 1)) return;
      ++losses;
      throw ModelUnavailable("out of memory");
    };
  }
  CHECK(run(ask(std::string(50, 'a')), "x").text == "x");
  CHECK(losses == 12);
}

TEST_CASE_FIXTURE(
    Fixture,
    "a request fails if its step keeps failing with no worker to blame, or if the context shrinks below it") {
  model.before_call = [] { throw ModelUnavailable("lost worker pi2:9999"); };
  CHECK(run(ask("abc"), "x").failure.value().message == "lost worker pi2:9999");

  model.before_call = [this] {
    if (std::exchange(model.positions, 5) != 5) throw ModelUnavailable("lost");
  };
  const Outcome outcome = run(ask("abc"), "uvwxyz");
  CHECK(outcome.text == "uvw");
  CHECK(outcome.failure.value().kind == FailureKind::unavailable);
}

TEST_CASE_FIXTURE(Fixture, "nodes that were kept out are called in once the context is too short") {
  size_t calls = 0;
  call_reserves = [&] {
    model.positions = 64;
    return ++calls > 0;
  };
  model.before_call = [&] {
    if (calls == 0 && std::exchange(model.positions, 5) != 5) throw ModelUnavailable("lost");
  };
  CHECK(run(ask("abc"), "uvwxyz").text == "uvwxyz");
  CHECK(calls == 1);
}

TEST_CASE("a prompt must leave room for a reply, and hold the model's tokens") {
  CHECK_NOTHROW(validate(ask("abc"), 260, 4));
  CHECK_THROWS_AS(validate(ask("abcd"), 260, 4), ContextExceeded);
  CHECK_THROWS_AS(validate(ask(""), 260, 4), InvalidRequest);
  CHECK_THROWS_AS(validate({.prompt = {260}}, 260, 4), InvalidRequest);
  CHECK_THROWS_AS(validate({.prompt = {-1}}, 260, 4), InvalidRequest);
  CHECK_THROWS_AS(validate({.temperature = std::numeric_limits<float>::quiet_NaN()}), InvalidRequest);
}

}  // namespace
}  // namespace bramble
