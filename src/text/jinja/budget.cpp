#include "text/jinja/budget.h"

namespace nybble::text::jinja {
namespace {

// Work is counted in bytes copied, and the rest by how long it takes beside that.
constexpr std::size_t kStepWork = 256;
constexpr std::size_t kItemWork = 32;
constexpr std::size_t kCharacterWork = 16;

struct Accounts {
  std::size_t max_steps = 0;  // None outside a StepLimit.
  std::size_t work = 0;
  std::size_t held_bytes = 0;
};

Accounts& thread_accounts() {
  thread_local Accounts accounts;
  return accounts;
}

}  // namespace

void check_size(std::size_t bytes) {
  constexpr std::size_t kMaxMebibytes = 64;
  if (bytes > kMaxMebibytes << 20) {
    fail("a value or the output exceeds ", kMaxMebibytes, " MiB, with ", bytes, " bytes or more");
  }
}

StepLimit::StepLimit(std::size_t steps) {
  thread_accounts().max_steps = steps;
  thread_accounts().work = 0;
}

StepLimit::~StepLimit() { thread_accounts().max_steps = 0; }

void charge_bytes(std::size_t bytes) {
  Accounts& accounts = thread_accounts();
  accounts.work += bytes;
  if (accounts.max_steps > 0 && accounts.work / kStepWork > accounts.max_steps) {
    fail("the template takes more than ", accounts.max_steps, " steps");
  }
}

void charge_step(std::size_t bytes) { charge_bytes(kStepWork + bytes); }
void charge_items(std::size_t count) { charge_bytes(kItemWork * count); }
void charge_characters(std::string_view text) { charge_bytes(kCharacterWork * text.size()); }

HeldBytes::~HeldBytes() { thread_accounts().held_bytes -= bytes_; }

void HeldBytes::add(std::size_t bytes) {
  constexpr std::size_t kMaxMebibytes = 256;
  const std::size_t total = thread_accounts().held_bytes + bytes;
  if (total > kMaxMebibytes << 20) {
    fail("the values hold ", total, " bytes together; the limit is ", kMaxMebibytes, " MiB");
  }
  thread_accounts().held_bytes = total;
  bytes_ += bytes;
}

}  // namespace nybble::text::jinja
