#include "core/base/secrets.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

namespace truewatt {
namespace {

using Arguments = std::vector<std::string>;

TEST(Secrets, AreMaskedInArguments) {
  const std::vector<std::pair<Arguments, Arguments>> cases{
      {{"x", "--api-key", "a b", "in.dat"}, {"x", "--api-key", "***", "in.dat"}},
      {{"x", "--password=a b&c", "-v"}, {"x", "--password=***", "-v"}},
      {{"x", "--hfToken", "-Xa9", "--token", "--verbose"}, {"x", "--hfToken", "***", "--token", "--verbose"}},
      {{"env", "PGPASSWORD=a", "SECRET_KEY_BASE=b", "AWS_SECRET_ACCESS_KEY=c", "x"},
       {"env", "PGPASSWORD=***", "SECRET_KEY_BASE=***", "AWS_SECRET_ACCESS_KEY=***", "x"}},
      {{"x", "logger.wandb.api_key=a"}, {"x", "logger.wandb.api_key=***"}},
      {{"curl", "-H", "Authorization: Basic YTpi", "-u", "me:pw"}, {"curl", "-H", "Authorization: ***", "-u", "***"}},
      {{"env", "HF_TOKEN_WRITE=a", "SSHPASS=b", "x", "aws_secret_access_key", "c"},
       {"env", "HF_TOKEN_WRITE=***", "SSHPASS=***", "x", "aws_secret_access_key", "***"}},
      {{"ssh", "node1", "HF_TOKEN=a python train.py"}, {"ssh", "node1", "HF_TOKEN=*** python train.py"}},
      {{"x", "--model_args", "a,token=b,dtype=auto"}, {"x", "--model_args", "a,token=***,dtype=auto"}},
      {{"wandb", "login", "0123abcd"}, {"wandb", "login", "***"}},
      {{"mysql", "-ppw", "runs"}, {"mysql", "-p***", "runs"}},
      {{"bash", "-lc", "HF_TOKEN=a python train.py"}, {"bash", "-lc", "HF_TOKEN=*** python train.py"}},
      {{"x", "", "--token", ""}, {"x", "", "--token", ""}},
  };
  for (const auto& [given, masked] : cases) EXPECT_EQ(mask_secrets(given), masked);
}

TEST(Secrets, AreMaskedInText) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"export TOKEN='a b'; x --key \"c\\\"d\" e", "export TOKEN='***'; x --key \"***\" e"},
      {R"({"api_keys": ["a", "b"]})", R"({"api_keys": [***]})"},
      {"echo a | docker login --password-stdin", "echo *** | docker login --password-stdin"},
      {"curl --user=me:a postgres://app:12/3@host/db", "curl --user=*** postgres://***@host/db"},
      {"x --secret a\\ b|y", "x --secret ***|y"},
      {"Client(api_key = 'a', model='m')", "Client(api_key = '***', model='m')"},
      {R"({"token": "a", "n": 1})", R"({"token": "***", "n": 1})"},
      {R"(run(["x", "--token", "a"]))", R"(run(["x", "--token", "***"]))"},
      {R"(curl -H "X-API-Key: a" host)", R"(curl -H "X-API-Key: ***" host)"},
      {"postgres://app:p@ss@db/runs https://tok@host/a redis://:a/b@host",
       "postgres://***@db/runs https://***@host/a redis://***@host"},
      {"me:pw@localhost:8000/v1?api_key=a&n=1", "***@localhost:8000/v1?api_key=***&n=1"},
      {"echo hf_" + std::string(30, 'Q') + " >f", "echo *** >f"},
  };
  for (const auto& [given, masked] : cases) {
    EXPECT_EQ(mask_secrets(given), masked);
    EXPECT_EQ(mask_secrets(masked), masked);
  }
}

TEST(Secrets, LeavePlainArgumentsAlone) {
  const Arguments plain{"python",
                        "keys.py",
                        "--max-tokens",
                        "256",
                        "--tokenizer",
                        "gpt2",
                        "--key-size=64",
                        "--eos-token",
                        "</s>",
                        "--password-file",
                        "/run/secret",
                        "--no-auth",
                        "input.dat",
                        "hf_models/Llama-3.1-8B-Instruct",
                        "git+https://host:8443/a/b@v1",
                        "image:1@sha256:ab",
                        "me@host:/data",
                        "login",
                        "-p",
                        "gpu",
                        "--json-key",
                        "text",
                        "http://[::1]:80/@a"};
  EXPECT_EQ(mask_secrets(plain), plain);
}

TEST(Secrets, WithBlanksAreFoundInALabelThatLostItsQuotes) {
  EXPECT_EQ(mask_secrets("x --passphrase open sesame -v", {"x", "--passphrase", "open sesame", "-v"}),
            "x --passphrase *** -v");
}

TEST(Secrets, NeverChangeTheNumberOfArguments) {
  const auto piece = rc::gen::element<std::string>("--token", "KEY=", "'", "\"", "\\", " ", ":", "://", "@", "a", "-c",
                                                   "$", "Bearer", "Cookie", "mysql", "-p");
  EXPECT_TRUE(rc::check([&] {
    Arguments arguments(1);
    for (const std::string& one : *rc::gen::container<Arguments>(piece))
      *rc::gen::arbitrary<bool>() ? arguments.push_back(one) : void(arguments.back() += one);
    RC_ASSERT(mask_secrets(arguments).size() == arguments.size());
  }));
}

}  // namespace
}  // namespace truewatt
