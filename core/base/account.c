#include "core/base/account.h"

#include <stdatomic.h>
#include <stddef.h>
#include <stdlib.h>

struct Account {
    alignas(64) _Atomic int64_t bytes[DEVICE_CUDA + 1]; // aligned against false sharing
    _Atomic int64_t reference_count;
    Account *parent;
};

Account *account_create(Account *parent) {
    Account *account = aligned_alloc(alignof(Account), sizeof *account);
    if (!account)
        return nullptr;
    *account = (Account){.reference_count = 1, .parent = parent};
    if (parent)
        parent->reference_count++;
    return account;
}

void account_unref(Account *account) {
    while (account && --account->reference_count == 0) {
        Account *parent = account->parent;
        free(account);
        account = parent;
    }
}

static void add_bytes(Account *account, Device device, int64_t bytes) {
    for (; account; account = account->parent)
        account->bytes[device] += bytes;
}

void account_charge(Account *account, Device device, int64_t bytes) {
    if (account)
        account->reference_count++;
    add_bytes(account, device, bytes);
}

void account_refund(Account *account, Device device, int64_t bytes) {
    add_bytes(account, device, -bytes);
    account_unref(account);
}

Account *account_get_parent(const Account *account) {
    return account->parent;
}

int64_t account_get_bytes(const Account *account, Device device) {
    return account->bytes[device];
}
