// Counters of allocated bytes. An account belongs to a Runtime, a call or one worker of a batch.
// Each allocation holds a reference to its account, so it can be freed on any thread at any time.
#pragma once

#include <stdint.h>

#include "core/base/device.h"

typedef struct Account Account;

// What is charged to the result is also charged to `parent`, which may be nullptr. Returns nullptr
// if the system has no memory.
[[nodiscard]] Account *account_create(Account *parent);
// The two functions below ignore nullptr. Charging adds a reference, and refunding drops it.
void account_charge(Account *account, Device device, int64_t bytes);
void account_refund(Account *account, Device device, int64_t bytes);
void account_unref(Account *account);

Account *account_get_parent(const Account *account);
int64_t account_get_bytes(const Account *account, Device device);
