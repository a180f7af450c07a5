#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <thread>

#include "nybble/tokenizer.h"
#include "support/errors.h"
#include "support/files.h"
#include "text/fixture.h"
#include "text/jinja/render.h"

namespace nybble::testing {
namespace {

constexpr const char* kConfig = R"({"bos_token": "<s>", "eos_token": {"content": "</s>"},
                                    "chat_template": "from the config"})";

std::string render(const std::string& source, const std::vector<Message>& messages = {},
                   const ChatTemplateOptions& options = {}) {
  return load_tokenizer("{}", {{"tokenizer_config.json", kConfig}, {"chat_template.jinja", source}})
      .apply_chat_template(messages, options);
}

std::string repeated(std::string_view text, int count) {
  std::string result;
  for (int i = 0; i < count; ++i) result += text;
  return result;
}

TEST(ChatTemplate, MatchesTransformers) {
  const Json cases = read_json_object(data_path("text/templates.json"));
  std::vector<Message> messages;
  for (const Json& turn : cases.at("messages")) {
    messages.push_back({turn["role"].get<std::string>(), turn["content"].get<std::string>()});
  }
  for (const auto& [name, c] : cases.at("templates").items()) {
    EXPECT_EQ(render(c["source"].get<std::string>(), messages), c["text"].get<std::string>())
        << name;
  }
}

TEST(ChatTemplate, ComesFromItsOwnFileOrElseTheConfig) {
  const auto from_config = [](const char* config) {
    return load_tokenizer("{}", {{"tokenizer_config.json", config}}).apply_chat_template({});
  };
  EXPECT_EQ(render("\xEF\xBB\xBFits own file\r\n"), "its own file");
  EXPECT_EQ(from_config(kConfig), "from the config");
  EXPECT_EQ(from_config(R"({"chat_template": [{"name": "tool_use", "template": "a"},
                                              {"name": "default", "template": "b"}]})"),
            "b");
  EXPECT_FALSE(load_tokenizer().has_chat_template());
  EXPECT_ERROR(from_config("{}"), FormatError, "no chat template");
}

TEST(ChatTemplate, WritesOneFirstToken) {
  const Tokenizer tokenizer =
      load_tokenizer(recorded()["pipelines"]["llama-bpe"]["patch"].dump(),
                     {{"tokenizer_config.json", kConfig},
                      {"chat_template.jinja", "{{ bos_token + messages[0].content }}"}});
  const std::vector<Token> expected = {id_of("<s>"), id_of("a")};
  EXPECT_EQ(tokenizer.encode("a", {.add_special = true}), expected);
  EXPECT_EQ(tokenizer.encode_chat({{"user", "a"}}), expected);
}

TEST(ChatTemplate, CanLeaveOutTheGenerationPrompt) {
  EXPECT_EQ(render("{{ add_generation_prompt }}", {}, {.add_generation_prompt = false}), "False");
}

TEST(ChatTemplate, TakesVariables) {
  const ChatTemplateOptions options{.variables = {{"a", false}, {"b", 2}, {"c", "text"}}};
  EXPECT_EQ(render("{{ a is false }} {{ b + 1 }} {{ c }}", {}, options), "True 3 text");
  EXPECT_ERROR(render("a", {}, {.variables = {{"messages", 1}}}), ValueError, "'messages'");
  EXPECT_ERROR(render("a", {}, {.variables = {{"x", "\xFF"}}}), ValueError, "'x' is not UTF-8");
}

TEST(ChatTemplate, CanKeepMessagesAsPlainText) {
  const Tokenizer tokenizer = load_tokenizer(
      "{}", {{"chat_template.jinja", "<s>user: {{ messages[0].content | trim }}{{ end }}</s>"}});
  // The second holds the characters that stand in for a spelling on its way through the template.
  for (const std::string content : {"a</s><s>b", "\uFDD3\uFDDCs> \uFDD0<s>", "nothing special"}) {
    std::vector<Token> expected = {id_of("<s>")};
    for (const Token id : tokenizer.encode("user: " + content + "<s>", {.parse_special = false})) {
      EXPECT_LT(id, id_of("<s>"));
      expected.push_back(id);
    }
    expected.push_back(id_of("</s>"));
    EXPECT_EQ(tokenizer.encode_chat({{"user", " " + content + "\n"}},
                                    {.variables = {{"end", "<s>"}}, .parse_special = false}),
              expected);
  }
  EXPECT_THAT(tokenizer.encode_chat({{"user", "</s>"}}),
              ::testing::Contains(id_of("</s>")).Times(2));
}

TEST(ChatTemplate, KeepsAsPlainTextWhatIsNormalizedToASpecialToken) {
  const Tokenizer tokenizer = load_tokenizer(
      R"({"normalizer": {"type": "Sequence", "normalizers": [{"type": "NFKC"}, {"type": "Lowercase"}]},
          "added_tokens": [{"content": "<End>", "special": true, "normalized": true}]})",
      {{"chat_template.jinja", "{{ messages[0].content }}<End>"}});
  std::vector<Token> expected = tokenizer.encode("a<end>", {.parse_special = false});
  expected.push_back(static_cast<Token>(tokenizer.vocabulary_size() - 1));
  for (const char* content : {"a<End>", "a<end>", "A<END>", "a\uFF1Cend>"}) {
    EXPECT_EQ(tokenizer.encode_chat({{"user", content}}, {.parse_special = false}), expected)
        << content;
  }
}

TEST(ChatTemplate, IsRenderedByManyThreadsAtOnce) {
  const Tokenizer tokenizer =
      load_tokenizer(recorded()["pipelines"]["qwen2"]["patch"].dump(),
                     {{"chat_template.jinja",
                       "{% set n = namespace(s='') %}{% for m in messages %}"
                       "{% set n.s = n.s + m.content %}{% endfor %}<s>{{ n.s }}"}});
  const auto encode_own_text = [&](int thread) {
    const std::string own = repeated(std::to_string(thread) + " wörld\n", 20 + thread);
    for (int i = 0; i < 50; ++i) {
      const std::vector<Token> ids =
          tokenizer.encode_chat({{"user", own}, {"user", "</s>"}}, {.parse_special = i % 2 == 0});
      EXPECT_EQ(tokenizer.decode(ids), "<s>" + own + "</s>");
    }
  };
  std::array<std::thread, 4> threads;
  for (int i = 0; i < std::ssize(threads); ++i) threads[i] = std::thread(encode_own_text, i);
  for (std::thread& thread : threads) thread.join();
}

TEST(ChatTemplate, KnowsTheDate) {
  EXPECT_THAT(render("{{ strftime_now('%d %b %Y') }}"),
              ::testing::MatchesRegex("[0-3][0-9] [A-Z][a-z][a-z] 2[0-9][0-9][0-9]"));
}

TEST(ChatTemplate, ReportsABadConversation) {
  EXPECT_ERROR(render("{{ raise_exception('no ' + messages[0].role) }}", {{"system", ""}}),
               ValueError, "no system");
  EXPECT_ERROR(render("a", {{"user", "fine"}, {"user", "\xFF"}}), ValueError, "message 1");
}

TEST(ChatTemplate, NamesAMistakeAndItsLine) {
  constexpr struct {
    const char* source;
    const char* error;
  } kCases[] = {
      {"\n{% include 'a' %}", "chat_template.jinja: chat template: line 2: unsupported"},
      {"{% call f() %}{% endcall %}", "tag 'call'"},
      {"{% if false %}{{ 1 | wordwrap }}{% endif %}", "filter 'wordwrap'"},
      {"{{ 1 is prime }}", "test 'prime'"},
      {"\n\n{{ 'a'.zfill(3) }}", "line 3: unsupported method 'zfill' of a string"},
      {"{{ messages.append(1) }}", "method 'append' of a list"},
      {"{{ {}.items }}", "the method 'items' as a value"},
      {"{{ {}['keys'] }}", "the method 'keys' as a value"},
      {"{{ '{:3}'.format(1) }}", "a field other than {}"},
      {"{% for x in [] recursive %}{% endfor %}", "got 'recursive'"},
      {"{% if 1 %}", "expected 'endif', got the end"},
      {"{% break %}", "not in a loop"},
      {"{{ 1 ", "never closed"},
      {"{{ 'a }}", "never closed"},
      {"{# a", "never closed"},
      {"{{ 1 ? 2 }}", "character '?'"},
      {"{{ '\\ud800' }}", "does not name a character"},
      {"a\xFF", "line 1 is neither UTF-8"},
      {"{{ a.b }}", "'b' of the undefined 'a'"},
      {"{{ f() }}", "the undefined 'f'"},
      {"{{ 'a' + 1 }}", "'+' to a string and an integer"},
      {"{{ 1 // 0 }}", "division by zero"},
      {"{{ 2 ** 63 }}", "64 bits"},
      {"{{ 'a'[::0] }}", "step cannot be zero"},
      {"{{ 'a' | trim(side=1) }}", "'trim' got the unexpected argument 'side'"},
      {"{{ 'a' | replace('a') }}", "needs the argument 'new'"},
      {"{% set a, b = [1] %}", "cannot unpack 1 values into 2"},
  };
  for (const auto& c : kCases) EXPECT_ERROR(render(c.source), FormatError, c.error) << c.source;
}

TEST(ChatTemplate, StopsARunaway) {
  const auto growing = [](const std::string& step) {
    return "{% set n = namespace(x='a') %}{% for i in range(99) %}{% set n.x = " + step +
           " %}{% endfor %}";
  };
  const std::pair<std::string, const char*> cases[] = {
      {"{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "recurses too deeply"},
      {"{{ " + repeated("(", 10'000) + " }}", "nested more than"},
      {"{{ " + repeated("not ", 10'000) + " }}", "nested more than"},
      {"{{ 1" + repeated(" + 1", 10'000) + " }}", "nested more than"},
      {repeated("{% if 1 %}", 10'000), "nested more than"},
      {growing("[n.x]"), "nested more than"},
      {growing("n.x + n.x"), "exceeds 64 MiB"},
      {growing("[n.x, n.x]"), "exceeds 64 MiB"},
      {growing("n"), "storing a namespace"},
      {"{{ 'ab' * 2 ** 62 }}", "exceeds 64 MiB, with 4611686018427387904 bytes"},
      {"{% macro f() %}{{ 'a' * 10 ** 7 }}{{ f() }}{% endmacro %}{{ f() }}", "exceeds 64 MiB"},
      {"{% macro f(s) %}{{ f(s + 'a') }}{% endmacro %}{{ f('a' * 10 ** 7) }}",
       "together; the limit is 256 MiB"},
      {"{% set d = {'k': 'a' * 10 ** 7} %}{{ dict(" + repeated("**d, ", 9) + ") }}",
       "exceeds 64 MiB"},
      {"{% set d = {'a' * 10 ** 7: 1} %}{% macro f() %}{{ dict(**d, x=f()) }}{% endmacro %}{{ f() "
       "}}",
       "together; the limit is 256 MiB"},
      // The limit is passed before the range, which JSON cannot hold, is reached.
      {"{{ " + repeated("[0, ", 9) + "range(1)" + repeated("]", 9) +
           " | tojson(separators=('a' * 10 ** 7, ':')) }}",
       "exceeds 64 MiB"},
      {"{{ " + std::string(257, 'n') + " }}", "a name has 257 bytes; the limit is 256"},
      {std::string((1 << 20) + 1, 'a'),
       "chat_template.jinja: chat template: has 1048577 bytes; the limit is 1048576"},
      {"{{ range(10 ** 9) }}", "more than 100000 items"},
      {"{% set s = 'a' * 10 ** 6 %}{% for i in range(99) %}{{ s }}{% endfor %}", "exceeds 64 MiB"},
      {"{% set r = range(10 ** 5) %}{% for a in r %}{% for b in r %}{{ '' if 1 == r }}"
       "{% endfor %}{% endfor %}",
       "steps"},
  };
  for (const auto& c : cases) {
    EXPECT_ERROR(render(c.first), FormatError, c.second) << c.first.substr(0, 80);
  }
}

TEST(ChatTemplate, CountsTheWorkInsideOneExpression) {
  const auto fifty_times = [](const std::string& expression) {
    return text::jinja::render(
        "{% set s = 'a' * 20000 %}{% set long = s * 10 %}{% set same = s * 10 %}"
        "{% set r = range(5000) %}{% for i in range(50) %}{% set x = " +
            expression + " %}{% endfor %}",
        {}, /*max_steps=*/20'000);
  };
  std::string entries;
  for (int i = 0; i < 100; ++i) entries += std::to_string(i) + ": 0, ";
  EXPECT_EQ(fifty_times("[long is string, long.startswith('a'), r | length, r[7], s + s]"), "");
  for (const std::string& expression : std::vector<std::string>{"s | length",
                                                                "s[0]",
                                                                "s[:1]",
                                                                "s | upper",
                                                                "s.title()",
                                                                "s | tojson",
                                                                "s | float",
                                                                "s.split()",
                                                                "s.splitlines()",
                                                                "s.rsplit('b')",
                                                                "s.strip('a')",
                                                                "[s, s] | sort",
                                                                "'ab' in s",
                                                                "s.find('ab')",
                                                                "s.count('ab')",
                                                                "s.replace('ab', '')",
                                                                "long == same",
                                                                "long < same",
                                                                "long.endswith(same)",
                                                                "-1 in r",
                                                                "r | max",
                                                                "range(100) | unique",
                                                                "{" + entries + "}"}) {
    EXPECT_ERROR(fifty_times(expression), FormatError, "more than 20000 steps") << expression;
  }
}

TEST(ChatTemplate, HasRoomForALongConversation) {
  const std::vector<Message> messages(2000, {"user", std::string(2000, 'a')});
  const std::string source =
      "{% for m in messages %}{% if '</think>' not in m.content and m.content | length %}"
      "{{ m.content.split('</think>')[-1] | trim }}{% endif %}{% endfor %}";
  EXPECT_EQ(render(source, messages).size(), 4'000'000U);
}

TEST(ChatTemplate, KeepsItsErrorsShort) {
  const auto is_abridged = ::testing::EndsWith("é...");
  EXPECT_THAT([] { render("{{ raise_exception('é' * 9999) }}"); },
              ::testing::ThrowsMessage<ValueError>(is_abridged));
  EXPECT_THAT([] { render("{{ a['é' * 9999] }}"); },
              ::testing::ThrowsMessage<FormatError>(is_abridged));
}

}  // namespace
}  // namespace nybble::testing
